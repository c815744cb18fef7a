package rpcwire

const (
	// Prefix begins the path of each method.
	Prefix = "/v1/rpc/"
	// ContentType is that of requests and replies.
	ContentType = "application/x-heliograph"
)

// Method names a kind of request.
type Method string

// The methods, each with its request's message.
const (
	Identify Method = "identify" // none, and no token; release 1 lacks it
	Hello    Method = "hello"    // HelloRequest
	Status   Method = "status"   // none
	Write    Method = "write"    // Batch
	Read     Method = "read"     // ReadRequest
	Lookup   Method = "lookup"   // LookupRequest; release 1 lacks it
	Scan     Method = "scan"     // ScanRequest
	Trees    Method = "trees"    // none
	Backup   Method = "backup"   // BackupRequest
	Failover Method = "failover" // Failover
	Member   Method = "member"   // MemberChange
	Watch    Method = "watch"    // WatchRequest
	Link     Method = "link"     // LinkChange
	Links    Method = "links"    // none
	Verify   Method = "verify"   // none; release 1 lacks it
)
