package cluster

import (
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	"filippo.io/age"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/heliograph-kv/heliograph/codec"
)

// Config describes a node. Only Dir is needed: with nothing else, the node is a
// site of one that opens no port. The same Config works on every later start.
type Config struct {
	// Dir holds the node's data. It is made if it is missing, and must
	// otherwise be empty or a node's own.
	Dir string
	// Name is the node's name within its site: 1 to 64 of A-Za-z0-9._-.
	// The default is the directory's own, or "n0" for a new one.
	Name string
	// Role is what an empty node asks to be. A directory is a witness's or a
	// data node's for good; who votes is later up to the site's membership.
	Role Role

	Site     SiteConfig
	Network  NetworkConfig
	Timing   TimingConfig
	Storage  StorageConfig
	Security SecurityConfig
	Links    LinkConfig

	// Logger gets the node's log. The default discards it.
	Logger *slog.Logger
	// SlowRequest is how long a read or a write may take before the log gets a line for it. The
	// default is a second, and a negative one logs none.
	SlowRequest time.Duration
	// Registerer, if set, gets the node's metrics as well as /metrics does.
	Registerer prometheus.Registerer
}

// Role is what an empty node asks to be.
type Role string

const (
	// RoleData holds a copy and votes. It is the default.
	RoleData Role = "data"
	// RoleWitness votes, and never sees a key or a value.
	RoleWitness Role = "witness"
	// RoleReplica holds a copy and serves reads, but has no vote.
	RoleReplica Role = "replica"
)

// SiteConfig says which site a node belongs to, and its part there.
type SiteConfig struct {
	// Name is the site's name. A founder's default is "default"; a node that
	// joins takes the site's.
	Name string
	// Founders maps the name of each first member to its peer address. The site
	// is founded when all of them are present and empty. After that it only
	// supplies addresses. A node that is not listed joins through them.
	Founders map[string]string
	// Join lists peer addresses of a running site for an empty node to join.
	// A node that has it never founds a site.
	Join []string
	// Priority says which data node should be primary: a primary hands over to
	// an in-sync mirror with a higher one.
	Priority int
	// MinCopies is the fewest data nodes that must hold a write before it is
	// acknowledged. The default, 1, lets a primary and a witness go on alone;
	// 2 refuses writes instead. The primary's setting counts.
	MinCopies int
	// RestoreFrom names a backup's file, or an archive's directory, that fills the site as
	// it is founded. It is ignored by a witness, and once the node belongs to a site.
	RestoreFrom string
	// RestoreAt is the moment of the archive to restore. The default is its latest.
	RestoreAt time.Time
	// RestoreIdentities decrypt a backup or an archive that is encrypted.
	RestoreIdentities []age.Identity
	// MaxLevel holds the site at a level. At 1 it offers nothing that release 1
	// lacks, and its nodes can go back to that release. The default is this
	// release's highest, 2. A site that has risen never goes back.
	MaxLevel int
}

// NetworkConfig says where a node listens. Without a secret, or without tokens,
// the peer port or the API is refused anywhere but on loopback.
type NetworkConfig struct {
	// Listen is the HOST:PORT for the site's other nodes. The default is the
	// node's address among the founders, or else no port.
	Listen string
	// Listener is used in place of Listen. The node closes it.
	Listener net.Listener
	// Advertise is the HOST:PORT that the others dial, if it is not the node's
	// address among the founders or the one that it listens on.
	Advertise string
	// API is the HOST:PORT of the HTTP API, which kv.Dial uses too. The default
	// is no port; see also Node.Handler.
	API string
	// APIListener is used in place of API. The node closes it.
	APIListener net.Listener
	// AdvertiseAPI is the HOST:PORT at which clients reach this node's API. A client
	// with kv.ClientConfig.Discover learns it from any member. There is no default:
	// a node without it is not discovered.
	AdvertiseAPI string
}

// Preset is a set of timings that suit a kind of network.
type Preset string

const (
	// PresetDefault has a 100 ms heartbeat, a 500 ms timeout and a 1 s election timeout.
	PresetDefault Preset = "default"
	// PresetLAN has a 50 ms heartbeat, a 200 ms timeout and a 500 ms election timeout.
	PresetLAN Preset = "lan"
	// PresetWAN has a 500 ms heartbeat, a 2 s timeout and a 5 s election timeout.
	PresetWAN Preset = "wan"
)

// TimingConfig says how soon trouble is noticed. Shorter timings buy a quicker
// failover from a frozen primary at the price of needless elections on a busy
// machine; no write's safety depends on them. Give all nodes the same.
type TimingConfig struct {
	// Preset supplies the three timings below, where they are zero.
	Preset Preset
	// Heartbeat is how often a node tells each other that it lives.
	Heartbeat time.Duration
	// HeartbeatTimeout is the silence after which a node is suspected.
	HeartbeatTimeout time.Duration
	// ElectionTimeout is the least wait after a split vote; the most is twice that.
	ElectionTimeout time.Duration

	// StandbyAfter is how long a witness must have failed before a standby
	// takes its vote. The default is 30 s.
	StandbyAfter time.Duration
	// CatchUpWrites is how many writes an out-of-sync member may lack before it
	// is shown as recovering. The default is 1,000.
	CatchUpWrites int
}

// StorageConfig bounds a node's use of disk and memory.
type StorageConfig struct {
	// LogBytes bounds the log. A larger one lets a member stay away longer and
	// still catch up without a snapshot. The default is 256 MiB, or an eighth of
	// the disk if that is less. The least is 1 MiB.
	LogBytes int64
	// FeedBytes bounds the feed of changes, for all trees together. A larger one
	// lets a watch or a linked site fall further behind and still go on from where
	// it was. The primary's setting counts. The default and the least are the log's.
	FeedBytes int64
	// CacheBytes is the memory for recently read and written keys. The default
	// is 96 MiB, the least 4 MiB.
	CacheBytes int64
	// PendingBytes caps the writes that wait on this node; beyond it they get
	// kv.ErrOverloaded. The default is 64 MiB, the least 8 MiB.
	PendingBytes int64
	// ReserveBytes is the free space below which the site refuses all writes
	// but deletes, with kv.ErrNoSpace. The default is 512 MiB, or a quarter of
	// the disk if that is less. It is raised to what the next compaction needs.
	ReserveBytes int64
	// PinBytes bounds the old data that slow scans, backups and initial states of
	// watches keep on disk. Beyond it the oldest fails. The default is a quarter more
	// than the node held when that one began, and at least 256 MiB.
	PinBytes int64
	// HistoryAge is how long history trees keep their past, unless a client compacts it sooner. The
	// default is 24 hours, and a negative one leaves it all to clients. The primary's setting counts.
	HistoryAge time.Duration
	// CheckEvery is how often the data nodes read through their copies in the background, and compare
	// them. The default is 24 hours, and a negative one leaves it to [Node.Verify]. The primary's setting counts.
	CheckEvery time.Duration
}

// LinkConfig says how a node ships to linked sites and receives from them, while
// it is primary. The links themselves are the site's: see [Node.AddLink].
type LinkConfig struct {
	// TombstoneAge is the least time for which a linked tree remembers a delete.
	// Sites that are linked only through others must hear of each other within
	// it. The default is 72 hours.
	TombstoneAge time.Duration
	// ClockBound is how far in the future another site's write may be. A later one
	// waits. The default is a minute.
	ClockBound time.Duration

	// Codec has the wire versions, the limits and level of compression, and the
	// host's dictionaries and compressors. Of its dictionaries, the one with the
	// highest id is sent with.
	Codec codec.Options
	// Compression is the tag of one of Codec.Compressors to send with. The default is zstd.
	Compression codec.Compression
	// Uncompressed sends frames as they are.
	Uncompressed bool
	// Encoder, if set, sends envelopes in place of frames. The other site must
	// have it too, unless it is built in.
	Encoder codec.Encoder
	// TrainDictionaries gives each busy tree a zstd dictionary made from its own
	// records, which both sites then keep.
	TrainDictionaries bool
}

// SecurityConfig says whom a node trusts. Files are read again when they change.
type SecurityConfig struct {
	// SecretFile holds the site's secrets, one on each line. Peers prove one
	// before anything else is read from them. The first is used; all are accepted.
	SecretFile string
	// Secrets is used in place of SecretFile.
	Secrets [][]byte
	// LinkSecretFile is the same for linked sites, which it lets do nothing but
	// ship their trees. A node with a site secret makes no link without one.
	// A line that ends with "site=NAME" is for that site alone, which can then use no other.
	LinkSecretFile string
	// LinkSecrets, and BoundLinkSecrets by the other site's name, are used in place of LinkSecretFile.
	LinkSecrets      [][]byte
	BoundLinkSecrets map[string][][]byte
	// TokenFile holds the API's bearer tokens, one on each line after its [Access], such as
	// "write TOKEN name=billing trees=orders,stock-*". The fields are a [Grant]'s, and optional.
	// "cert COMMON-NAME" may stand in place of a token.
	TokenFile string
	// Tokens and Grants are used, together, in place of TokenFile.
	Tokens map[string]Access
	Grants []Grant
	// TLSCertFile and TLSKeyFile, both PEM, put the API behind TLS.
	TLSCertFile, TLSKeyFile string
	// TLS is used in place of the two files.
	TLS *tls.Config
	// TLSClientCAFile holds, in PEM, the authorities whose client certificates stand in for
	// tokens. If no token or grant is given, each such certificate is an admin.
	TLSClientCAFile string
	// AuditTrees are globs. The log gets a line with the key of each write to those trees.
	AuditTrees []string
	// Insecure lets a node with no secret, or no tokens, listen beyond loopback.
	Insecure bool
}

// Grant gives rights to a token, or to the client certificates with a common name.
type Grant struct {
	Token, CommonName string
	Access            Access
	// Name is the holder's in the audit, and owns its leases. The default is the CommonName.
	Name string
	// Trees are globs as in [path.Match], for read or write access. The holder then sees no
	// other tree, cannot drop one, and cannot use another name's lease.
	Trees []string
}

// Access is what a token allows. Each of the first three includes those before it.
type Access string

const (
	// AccessRead allows reads, the status and metrics.
	AccessRead Access = "read"
	// AccessWrite allows writes too.
	AccessWrite Access = "write"
	// AccessAdmin allows failovers, backups, and changes to members and links too.
	AccessAdmin Access = "admin"
	// AccessBackup allows backups, and nothing else.
	AccessBackup Access = "backup"
)
