package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/link"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/archive"
	"github.com/heliograph-kv/heliograph/cluster/internal/engine"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	mebibyte = 1 << 20
	// A witness stores no data, so it needs next to nothing.
	witnessLogBytes   = 2 * mebibyte
	witnessCacheBytes = mebibyte
)

// settings checks all that can be checked before a file or a port is touched, and
// fills in the defaults.
func (c *Config) settings() (engine.Settings, error) {
	timing, timingErr := c.Timing.resolve()
	s := engine.Settings{
		Settings: actors.Settings{
			Rules: election.Config{
				Witness: c.Role == RoleWitness, Version: Version(), Timing: timing,
				Founders: maps.Clone(c.Site.Founders), Join: slices.Clone(c.Site.Join),
				Priority: int32(c.Site.Priority), MinCopies: uint32(max(1, c.Site.MinCopies)),
				MaxLevel: cmp.Or(uint32(c.Site.MaxLevel), messages.MaxLevel),
				LogBytes: cmp.Or(c.Storage.LogBytes, 256*mebibyte),
			},
			Site: c.Site.Name, WantsVote: c.Role != RoleReplica,
			PendingBytes: cmp.Or(c.Storage.PendingBytes, 64*mebibyte),
			FeedBytes:    cmp.Or(c.Storage.FeedBytes, 256*mebibyte),
			HistoryAge:   min(max(0, cmp.Or(c.Storage.HistoryAge, 24*time.Hour)), model.MaxTTL),
			Logger:       cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
		},
		Restore:    archive.Source{Path: c.Site.RestoreFrom, At: c.Site.RestoreAt, Identities: slices.Clone(c.Site.RestoreIdentities)},
		CheckEvery: max(0, cmp.Or(c.Storage.CheckEvery, 24*time.Hour)), ClientAddress: c.Network.AdvertiseAPI,
		CacheBytes: cmp.Or(c.Storage.CacheBytes, 96*mebibyte), ReserveBytes: c.Storage.ReserveBytes, PinBytes: c.Storage.PinBytes,
	}
	err := cmp.Or(c.checkNode(), c.Site.check(), c.Network.check(), timingErr, c.Links.resolve(&s),
		atLeast("the feed size", s.FeedBytes, mebibyte),
		atLeast("the log size", s.Rules.LogBytes, mebibyte),
		atLeast("the cache size", s.CacheBytes, 4*mebibyte),
		atLeast("the cap on pending writes", s.PendingBytes, 8*mebibyte),
		atLeast("the pin size", s.PinBytes, 0),
		atLeast("the disk reserve", s.ReserveBytes, 0))
	if s.Rules.Witness {
		s.Rules.LogBytes, s.CacheBytes = min(s.Rules.LogBytes, witnessLogBytes), witnessCacheBytes
		s.ClientAddress = "" // Clients have no use for a witness.
	}
	return s, err
}

// fitToDisk shrinks the defaults, so that the log and the feed cannot fill a small disk by themselves.
func (c *StorageConfig) fitToDisk(s *engine.Settings, diskBytes uint64) {
	share := max(mebibyte, int64(diskBytes/8))
	if c.LogBytes == 0 {
		s.Rules.LogBytes = min(s.Rules.LogBytes, share)
	}
	if c.FeedBytes == 0 {
		s.FeedBytes = min(s.FeedBytes, share)
	}
}

func atLeast(what string, bytes, least int64) error {
	if bytes < least {
		return fmt.Errorf("%s is %d bytes, and must be at least %d MiB", what, bytes, least/mebibyte)
	}
	return nil
}

// checkAddress checks an address that other nodes will dial.
func checkAddress(what, address string) error {
	host, port, err := net.SplitHostPort(address)
	if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 {
		return fmt.Errorf("%s %q must be HOST:PORT, with a port from 1 to 65535", what, address)
	}
	if host == "" || len(address) > model.MaxAddressBytes || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("%s %.80q must name a host that others can dial", what, address)
	}
	return nil
}

// checkEndpoint checks an address that clients will be given.
func checkEndpoint(what, address string) error {
	if err := checkAddress(what, address); err != nil || model.IsEndpoint(address) {
		return err
	}
	return fmt.Errorf("%s %q must be HOST:PORT and nothing more", what, address)
}

func (c *Config) checkNode() error {
	switch {
	case c.Dir == "":
		return errors.New("a node needs a directory")
	case !slices.Contains([]Role{"", RoleData, RoleWitness, RoleReplica}, c.Role):
		return fmt.Errorf("the role %q must be data, witness or replica", c.Role)
	case c.Name != "":
		return model.ValidateName("the node's name", c.Name)
	}
	return nil
}

func (c *SiteConfig) check() error {
	if c.MinCopies < 0 || c.MinCopies > rules.MaxVoters {
		return fmt.Errorf("min-copies is %d, and must be from 1 to %d", c.MinCopies, rules.MaxVoters)
	}
	if c.MaxLevel < 0 || c.MaxLevel > int(messages.MaxLevel) {
		return fmt.Errorf("max-level is %d, and must be from 1 to %d", c.MaxLevel, messages.MaxLevel)
	}
	if c.Priority < math.MinInt32 || c.Priority > math.MaxInt32 {
		return fmt.Errorf("the priority %d must fit in 32 bits", c.Priority)
	}
	if c.RestoreFrom == "" && !c.RestoreAt.IsZero() {
		return errors.New("restore-at needs an archive to restore from")
	}
	var err error
	if c.Name != "" {
		err = model.ValidateName("the site's name", c.Name)
	}
	named := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Founders)) {
		address := c.Founders[name]
		err = cmp.Or(err, model.ValidateName("the founder's name", name), checkAddress("the address of founder "+name, address))
		if other, taken := named[address]; taken && err == nil {
			err = fmt.Errorf("founders %s and %s have the same address, %s", other, name, address)
		}
		named[address] = name
	}
	for _, address := range c.Join {
		err = cmp.Or(err, checkAddress("the address to join", address))
	}
	return err
}

func (c *NetworkConfig) check() (err error) {
	if c.Advertise != "" {
		err = checkAddress("the advertised address", c.Advertise)
	}
	if c.AdvertiseAPI != "" {
		err = cmp.Or(err, checkEndpoint("the advertised API address", c.AdvertiseAPI))
	}
	return err
}

func (c *TimingConfig) resolve() (election.Timing, error) {
	var t election.Timing
	switch c.Preset {
	case "", PresetDefault:
		t = election.Timing{Heartbeat: 100 * time.Millisecond, Timeout: 500 * time.Millisecond, Election: time.Second}
	case PresetLAN:
		t = election.Timing{Heartbeat: 50 * time.Millisecond, Timeout: 200 * time.Millisecond, Election: 500 * time.Millisecond}
	case PresetWAN:
		t = election.Timing{Heartbeat: 500 * time.Millisecond, Timeout: 2 * time.Second, Election: 5 * time.Second}
	default:
		return t, fmt.Errorf("the preset %q must be default, lan or wan", c.Preset)
	}
	t = election.Timing{
		Heartbeat:     cmp.Or(c.Heartbeat, t.Heartbeat),
		Timeout:       cmp.Or(c.HeartbeatTimeout, t.Timeout),
		Election:      cmp.Or(c.ElectionTimeout, t.Election),
		StandbyAfter:  cmp.Or(c.StandbyAfter, 30*time.Second),
		CatchUpWrites: uint64(cmp.Or(c.CatchUpWrites, 1000)),
	}
	switch {
	case t.Heartbeat < 5*time.Millisecond:
		return t, fmt.Errorf("the heartbeat is %v, and must be at least 5ms", t.Heartbeat)
	case t.Timeout < 3*t.Heartbeat:
		return t, fmt.Errorf("the heartbeat timeout is %v, and must be at least three heartbeats (%v)", t.Timeout, 3*t.Heartbeat)
	case t.Election < t.Timeout:
		return t, fmt.Errorf("the election timeout is %v, and must be at least the heartbeat timeout (%v)", t.Election, t.Timeout)
	case t.StandbyAfter < 0:
		return t, fmt.Errorf("the wait before a standby takes over is %v, and cannot be negative", t.StandbyAfter)
	case c.CatchUpWrites < 0:
		return t, fmt.Errorf("the catch-up threshold is %d writes, and cannot be negative", c.CatchUpWrites)
	}
	return t, nil
}

func (c *LinkConfig) resolve(s *engine.Settings) (err error) {
	s.TombstoneAge, s.Dictionaries = cmp.Or(c.TombstoneAge, 72*time.Hour), engine.NewDictionaries(c.Codec.Dictionaries)
	s.Links = link.Config{
		Versions: c.Codec.Versions, Compression: cmp.Or(c.Compression, codec.DefaultCompression),
		Encoder: c.Encoder, Train: c.TrainDictionaries, ClockBound: cmp.Or(c.ClockBound, time.Minute), Checks: model.PeerChecks{},
	}
	switch {
	case c.TombstoneAge < 0:
		return fmt.Errorf("the tombstone age is %v, and cannot be negative", c.TombstoneAge)
	case c.ClockBound < 0:
		return fmt.Errorf("the clock bound is %v, and cannot be negative", c.ClockBound)
	case c.Uncompressed && c.Compression != codec.CompressionNone:
		return fmt.Errorf("links cannot be both uncompressed and compressed with %v", c.Compression)
	case c.Uncompressed:
		s.Links.Compression = codec.CompressionNone
	case s.Links.Compression != codec.CompressionZstd && c.Codec.Compressors[c.Compression] == nil:
		return fmt.Errorf("links are to be compressed with %v, which is not among the host's compressors", c.Compression)
	}
	options := c.Codec
	options.Dictionaries = s.Dictionaries
	if s.Links.Codec, err = codec.New(options); err != nil {
		return fmt.Errorf("the links' settings: %w", err)
	}
	return nil
}
