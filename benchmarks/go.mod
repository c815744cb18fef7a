module github.com/heliograph-kv/heliograph/benchmarks

go 1.26.0

require (
	github.com/alecthomas/kong v1.17.0
	github.com/heliograph-kv/heliograph v0.0.0
)

require (
	github.com/planetscale/vtprotobuf v0.6.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/heliograph-kv/heliograph => ../
