package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/dustin/go-humanize"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/etcdapi"
)

// nodeFlags mirrors cluster.Config. A flag that is not given stays zero, so
// that the defaults and the checks live in one place: package cluster.
type nodeFlags struct {
	Dir  string       `group:"Node" default:"data" help:"The node's data directory. It is made if it is missing."`
	Name string       `group:"Node" help:"The node's name in its site. Default: the directory's own, or n0."`
	Role cluster.Role `group:"Node" enum:"data,witness,replica" default:"data" help:"What an empty node asks to be: ${enum}."`

	LogLevel    slog.Level     `group:"Logging" default:"info" help:"The least level to log: debug, info, warn or error."`
	LogFormat   string         `group:"Logging" enum:"text,json" default:"text" help:"How to write each line: ${enum}."`
	SlowRequest *time.Duration `group:"Logging" placeholder:"DURATION" help:"Log each read or write that takes this long; 0 logs none. Default: 1s."`

	Site            string   `group:"Site" placeholder:"NAME" help:"The site's name. Default: \"default\", or that of the site joined."`
	Founders        founders `group:"Site" placeholder:"NAME=HOST:PORT,..." help:"The first members and their peer addresses. Give every founder the same list."`
	Join            []string `group:"Site" placeholder:"HOST:PORT" help:"Peer addresses of a running site for an empty node to join."`
	Priority        int      `group:"Site" placeholder:"N" help:"A primary hands over to an in-sync mirror with a higher priority."`
	MinCopies       int      `group:"Site" placeholder:"N" help:"Refuse writes that fewer data nodes would hold. Default: 1."`
	RestoreFrom     string   `group:"Site" placeholder:"SOURCE" help:"A backup's file, or an archive's directory, that fills the site as it is founded."`
	RestoreAt       moment   `group:"Site" placeholder:"TIME" help:"The moment of that archive: RFC 3339, or an age such as 10m. Default: its latest."`
	RestoreIdentity string   `group:"Site" placeholder:"FILE" help:"The file of age's secret keys that decrypts it."`
	MaxLevel        int      `group:"Site" placeholder:"N" enum:"1,2" default:"2" help:"Hold the site at a level. At 1, its nodes can go back to release 1. Default: ${default}."`

	API          string `group:"Network" default:"${api}" placeholder:"HOST:PORT" help:"Where clients connect. Default: ${default}."`
	Listen       string `group:"Network" placeholder:"HOST:PORT" help:"Where other nodes connect. Default: the node's address in --founders, or nowhere."`
	Advertise    string `group:"Network" placeholder:"HOST:PORT" help:"The peer address that other nodes dial, if it is another."`
	AdvertiseAPI string `group:"Network" placeholder:"HOST:PORT" help:"Where clients that discover the site's nodes reach this one. Default: it is not discovered."`

	Preset           cluster.Preset `group:"Timing" enum:"default,lan,wan" default:"default" help:"Timings for a kind of network: ${enum}."`
	Heartbeat        time.Duration  `group:"Timing" placeholder:"DURATION" help:"How often a node says that it lives. Default: the preset's."`
	HeartbeatTimeout time.Duration  `group:"Timing" placeholder:"DURATION" help:"The silence after which a node is suspected. Default: the preset's."`
	ElectionTimeout  time.Duration  `group:"Timing" placeholder:"DURATION" help:"The least wait after a split vote. Default: the preset's."`
	StandbyAfter     time.Duration  `group:"Timing" placeholder:"DURATION" help:"How long a witness must have failed before a standby takes its vote. Default: 30s."`
	CatchUpWrites    int            `group:"Timing" placeholder:"N" help:"How many writes a member may lack before it is shown as recovering. Default: 1000."`

	LogSize     size           `group:"Storage" placeholder:"SIZE" help:"The bound on the replicated log. Default: 256MiB, or an eighth of a small disk."`
	FeedSize    size           `group:"Storage" placeholder:"SIZE" help:"The bound on the recent changes that are kept for watches and links. Default: 256MiB, or an eighth of a small disk."`
	CacheSize   size           `group:"Storage" placeholder:"SIZE" help:"Memory for recently used keys. Default: 96MiB."`
	PendingSize size           `group:"Storage" placeholder:"SIZE" help:"The cap on writes that wait on this node. Default: 64MiB."`
	ReserveSize size           `group:"Storage" placeholder:"SIZE" help:"The free disk space below which only deletes are taken. Default: 512MiB, or a quarter of a small disk."`
	PinSize     size           `group:"Storage" placeholder:"SIZE" help:"The bound on old data that slow scans and backups keep on disk. Default: a quarter more than the data, and at least 256MiB."`
	HistoryAge  *time.Duration `group:"Storage" placeholder:"DURATION" help:"How long history trees keep their past; 0 leaves compaction to clients. Default: 24h."`
	CheckEvery  *time.Duration `group:"Storage" placeholder:"DURATION" help:"How often the data nodes read through their copies and compare them; 0 leaves it to \"heliograph verify\". Default: 24h."`

	SecretFile     string   `group:"Security" placeholder:"FILE" help:"The site's secrets, one on each line. \"heliograph secret\" makes one."`
	LinkSecretFile string   `group:"Security" placeholder:"FILE" help:"The secrets shared with linked sites, one on each line. They must differ from the site's. One that is followed by site=NAME is for that site alone."`
	TokenFile      string   `group:"Security" placeholder:"FILE" help:"The API's tokens, one on each line after read, write, admin or backup. A line may go on with name=NAME and trees=GLOB,GLOB."`
	TLSCert        string   `group:"Security" placeholder:"FILE" and:"tls" help:"The API's certificate, in PEM."`
	TLSKey         string   `group:"Security" placeholder:"FILE" and:"tls" help:"The certificate's key, in PEM."`
	TLSClientCA    string   `group:"Security" name:"tls-client-ca" placeholder:"FILE" help:"Take client certificates that these authorities signed, as the token file's \"cert COMMON-NAME\" lines say. With no token file, each is an admin."`
	AuditTrees     []string `group:"Security" placeholder:"GLOB" help:"Log the key of each write to the trees that match, and who made it."`
	Insecure       bool     `group:"Security" help:"Listen beyond loopback with no secret, or no tokens."`

	Links linkFlags `embed:""`
}

func (f *nodeFlags) config() (cluster.Config, error) {
	links, err := f.Links.config()
	identities, identitiesErr := f.restoreIdentities()
	return cluster.Config{
		Dir: f.Dir, Name: f.Name, Role: f.Role, SlowRequest: neverIfZero(f.SlowRequest),
		Site: cluster.SiteConfig{
			Name: f.Site, Founders: f.Founders, Join: f.Join,
			Priority: f.Priority, MinCopies: f.MinCopies, MaxLevel: f.MaxLevel,
			RestoreFrom: f.RestoreFrom, RestoreAt: f.RestoreAt.byOwnClock(), RestoreIdentities: identities,
		},
		Network: cluster.NetworkConfig{Listen: f.Listen, Advertise: f.Advertise, API: f.API, AdvertiseAPI: f.AdvertiseAPI},
		Timing: cluster.TimingConfig{
			Preset: f.Preset, Heartbeat: f.Heartbeat, HeartbeatTimeout: f.HeartbeatTimeout,
			ElectionTimeout: f.ElectionTimeout, StandbyAfter: f.StandbyAfter, CatchUpWrites: f.CatchUpWrites,
		},
		Storage: cluster.StorageConfig{
			LogBytes: int64(f.LogSize), FeedBytes: int64(f.FeedSize), CacheBytes: int64(f.CacheSize),
			PendingBytes: int64(f.PendingSize), ReserveBytes: int64(f.ReserveSize), PinBytes: int64(f.PinSize),
			HistoryAge: neverIfZero(f.HistoryAge), CheckEvery: neverIfZero(f.CheckEvery),
		},
		Security: cluster.SecurityConfig{
			SecretFile: f.SecretFile, LinkSecretFile: f.LinkSecretFile, TokenFile: f.TokenFile,
			TLSCertFile: f.TLSCert, TLSKeyFile: f.TLSKey, TLSClientCAFile: f.TLSClientCA, AuditTrees: trimmed(f.AuditTrees), Insecure: f.Insecure,
		},
		Links: links,
	}, cmp.Or(err, identitiesErr)
}

// neverIfZero turns a flag's 0, which is never, into the config's.
func neverIfZero(flag *time.Duration) time.Duration {
	if flag == nil {
		return 0
	}
	return cmp.Or(*flag, -1)
}

// restoreIdentities lets the key be taken off the machine once the site is founded.
func (f *nodeFlags) restoreIdentities() ([]age.Identity, error) {
	identities, err := readIdentities("--restore-identity", f.RestoreIdentity)
	if errors.Is(err, fs.ErrNotExist) {
		slog.Info("there is no such file of identities, so nothing encrypted can be restored", "file", f.RestoreIdentity)
		return nil, nil
	}
	return identities, err
}

// etcdFlags mirror etcdapi.Config.
type etcdFlags struct {
	Etcd                 string        `group:"etcd's protocol" placeholder:"HOST:PORT" help:"Where etcd's clients connect, with the API's TLS and tokens. Default: nowhere."`
	EtcdTree             string        `group:"etcd's protocol" placeholder:"NAME" help:"The history tree that they see. Default: etcd."`
	EtcdAdvertise        string        `group:"etcd's protocol" placeholder:"HOST:PORT" help:"The address that the list of members gives them. Default: that of --etcd."`
	EtcdProgressInterval time.Duration `group:"etcd's protocol" placeholder:"DURATION" help:"How often a quiet watch is told the revision. Default: 5s."`
}

func (f etcdFlags) config() etcdapi.Config {
	return etcdapi.Config{Listen: f.Etcd, Advertise: f.EtcdAdvertise, Tree: f.EtcdTree, ProgressInterval: f.EtcdProgressInterval}
}

// size is a number of bytes, written like 256MiB.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// ParseBytes drops commas, and would read 1,5GiB as 15 GiB.
	if err != nil || n > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 256MiB", text)
	}
	*s = size(n)
	return nil
}

// founders is written like n0=HOST:PORT,n1=HOST:PORT. Unlike kong's own maps,
// it refuses a name that comes twice.
type founders map[string]string

func (f *founders) UnmarshalText(text []byte) error {
	*f = founders{}
	for item := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' }) {
		name, address, found := strings.Cut(strings.TrimSpace(item), "=")
		if !found {
			return fmt.Errorf("%q is not NAME=HOST:PORT", item)
		}
		if _, taken := (*f)[name]; taken {
			return fmt.Errorf("%q is listed twice", name)
		}
		(*f)[name] = address
	}
	return nil
}
