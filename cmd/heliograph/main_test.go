package main

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/alecthomas/kong"
	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/codec"
)

// TestMain puts the test binary on the PATH as heliograph, so under -race every
// node is checked too.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"heliograph": main}) }

func parse(t *testing.T, args ...string) *commandLine {
	t.Helper()
	var line commandLine
	if _, err := newParser(&line).Parse(args); err != nil {
		t.Fatal(err)
	}
	return &line
}

func TestServeFlagsFillTheWholeConfig(t *testing.T) {
	t.Setenv("HELIOGRAPH_LOG_SIZE", "256MiB")
	t.Setenv("HELIOGRAPH_TLS_CERT", "cert")
	t.Setenv("HELIOGRAPH_TLS_KEY", "key")
	t.Setenv("HELIOGRAPH_FOUNDERS", "a=h:1, b=h:2")
	t.Setenv("HELIOGRAPH_NAME", "overridden")
	dictionary := filepath.Join(t.TempDir(), "dictionary")
	if err := os.WriteFile(dictionary, []byte("some common words"), 0o600); err != nil {
		t.Fatal(err)
	}
	identity, err := age.GenerateX25519Identity()
	identities := filepath.Join(t.TempDir(), "identities")
	check(t, errors.Join(err, os.WriteFile(identities, []byte(identity.String()), 0o600)))
	t.Setenv("HELIOGRAPH_RESTORE_IDENTITY", identities)
	t.Setenv("HELIOGRAPH_DICTIONARY", "7="+dictionary)
	got, err := parse(t, strings.Fields(`serve --dir d --name a --role replica --site east --join h:3,h:4 --priority 5
		--min-copies 2 --restore-from backup --listen h:5 --advertise h:6 --api h:7 --preset wan --heartbeat 1s
		--heartbeat-timeout 2s --election-timeout 3s --standby-after 4s --catch-up-writes 6 --cache-size 1.5GiB
		--pending-size 10MB --pin-size 1GiB --reserve-size 4096 --secret-file secrets --token-file tokens --insecure
		--history-age 2h --check-every 3h --restore-at 2026-05-04T09:30:00Z --tls-client-ca authority --audit-trees orders,stock-*
		--feed-size 2MiB --link-secret-file link-secrets --tombstone-age 5s --clock-bound 6s --wire-version 5 --wire-floor 4
		--wire-minimum 3 --no-wire-negotiation --encoder json --compression none --compression-level 9 --min-compress-size 100
		--min-dictionary-compress-size 10 --max-inflated-size 8MiB --train-dictionaries --max-level 1 --advertise-api h:8
		--slow-request 7s`)...).Serve.Node.config()
	if err != nil || got.Links.Codec.Dictionaries.Lookup(7) == nil {
		t.Fatalf("the dictionary is not loaded: %v", err)
	}

	want := cluster.Config{
		Dir: "d", Name: "a", Role: cluster.RoleReplica, SlowRequest: 7 * time.Second,
		Site: cluster.SiteConfig{
			Name: "east", Founders: map[string]string{"a": "h:1", "b": "h:2"}, Join: []string{"h:3", "h:4"},
			Priority: 5, MinCopies: 2, RestoreFrom: "backup", MaxLevel: 1,
			RestoreAt: time.Date(2026, 5, 4, 9, 30, 0, 0, time.UTC), RestoreIdentities: got.Site.RestoreIdentities,
		},
		Network: cluster.NetworkConfig{Listen: "h:5", Advertise: "h:6", API: "h:7", AdvertiseAPI: "h:8"},
		Timing: cluster.TimingConfig{
			Preset: cluster.PresetWAN, Heartbeat: time.Second, HeartbeatTimeout: 2 * time.Second,
			ElectionTimeout: 3 * time.Second, StandbyAfter: 4 * time.Second, CatchUpWrites: 6,
		},
		Storage: cluster.StorageConfig{LogBytes: 256 << 20, FeedBytes: 2 << 20, CacheBytes: 3 << 29, PendingBytes: 10_000_000, PinBytes: 1 << 30, ReserveBytes: 4096, HistoryAge: 2 * time.Hour, CheckEvery: 3 * time.Hour},
		Security: cluster.SecurityConfig{
			SecretFile: "secrets", LinkSecretFile: "link-secrets", TokenFile: "tokens", TLSCertFile: "cert", TLSKeyFile: "key", Insecure: true,
			TLSClientCAFile: "authority", AuditTrees: []string{"orders", "stock-*"},
		},
		Links: cluster.LinkConfig{
			TombstoneAge: 5 * time.Second, ClockBound: 6 * time.Second, Uncompressed: true, Encoder: codec.JSON{}, TrainDictionaries: true,
			Codec: codec.Options{
				Versions:  codec.VersionPolicy{Current: 5, Floor: 4, Minimum: 3, DisableNegotiation: true},
				ZstdLevel: 9, MinCompressBytes: 100, MinDictionaryCompressBytes: 10, MaxInflatedBytes: 8 << 20,
				Dictionaries: got.Links.Codec.Dictionaries,
			},
		},
	}
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b *codec.Dictionary) bool { return a == b }), cmp.Comparer(func(a, b *age.X25519Identity) bool { return a == b })); diff != "" {
		t.Error(diff)
	}

	onlyInGo := []string{"Listener", "APIListener", "Secrets", "LinkSecrets", "BoundLinkSecrets", "Tokens", "Grants", "TLS", "Compressors", "Compression", "Logger", "Registerer"}
	if unset := zeroFields(reflect.ValueOf(got)); !slices.Equal(unset, onlyInGo) {
		t.Errorf("the fields with no flag are %v, want %v", unset, onlyInGo)
	}
}

func zeroFields(config reflect.Value) (names []string) {
	for field, value := range config.Fields() {
		switch {
		case !field.IsExported():
		case value.Kind() == reflect.Struct:
			names = append(names, zeroFields(value)...)
		case value.IsZero():
			names = append(names, field.Name)
		}
	}
	return names
}

func TestEveryFlagHasItsVariable(t *testing.T) {
	for _, command := range newParser(&commandLine{}).Model.Leaves(true) {
		for _, flag := range slices.DeleteFunc(slices.Clone(command.Flags), func(f *kong.Flag) bool { return f.Hidden }) {
			want := "HELIOGRAPH_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			// These share a name with another command's flag that means something else.
			excepted := (flag.Name == "ttl" && command.Name != "put") || (flag.Name == "etcd" && command.Name == "local")
			if !slices.Equal(flag.Envs, []string{want}) && !excepted {
				t.Errorf("%s --%s has %v, want %s", command.Name, flag.Name, flag.Envs, want)
			}
		}
	}
}

func TestClientsDefaultToWhereServersListen(t *testing.T) {
	api, endpoints, port := parse(t, "serve").Serve.Node.API, parse(t, "status").Status.Site.Endpoints, parse(t, "local").Local.Port
	if api != "127.0.0.1:7400" || !slices.Equal(endpoints, []string{api}) || port != 7400 {
		t.Errorf("--api %s, --endpoints %s, --port %d", api, endpoints, port)
	}
}

func TestArgumentsKeepTheirBytes(t *testing.T) {
	if put := parse(t, "put", "t", "--", "-\xff", "").Put; put.Key != "-\xff" || put.Value != "" {
		t.Errorf("the key is %q and the value %q", put.Key, put.Value)
	}
	members := []string{"a,b", "\xff", `c\,`}
	if got := parse(t, append([]string{"sets", "add", "t", "k"}, members...)...).Sets.Add.Members; !slices.Equal(got, members) {
		t.Errorf("the members are %q", got)
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	commands := newParser(&commandLine{}).Model.Leaves(true)
	if len(examples) != len(commands) {
		t.Errorf("%d commands have examples, of %d", len(examples), len(commands))
	}
	invocation := regexp.MustCompile(`heliograph ([^|<>)]+)`)
	for _, command := range commands {
		name := commandName(command)
		for _, line := range examples[name] {
			var selected []string
			for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(line, "\\\n", ""), -1) {
				parsed, err := newParser(&commandLine{}).Parse(allowNegativeAmount(strings.Fields(match[1])))
				if err != nil {
					t.Fatalf("%s: %v", line, err)
				}
				selected = append(selected, commandName(parsed.Selected()))
			}
			if !slices.Contains(selected, name) {
				t.Errorf("%q is no example of %s", line, name)
			}
		}
		if !strings.Contains(command.Detail, "Examples:") {
			t.Errorf("%s has no example", name)
		}
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": "é\n"}`: `{"a": "é\n"}`,
		"a\tb\n":       `"a\tb\n"`,
		"\x1b[2J":      `"\x1b[2J"`,
		"\xff":         `"\xff"`,
		`"a"`:          `"\"a\""`,
	} {
		if got := printable(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
