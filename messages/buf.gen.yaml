version: v2
plugins:
  - local: [go, tool, -modfile=../.ci/gen.mod, protoc-gen-go]
    out: .
    opt: module=github.com/heliograph-kv/heliograph/messages
  - local: [go, tool, -modfile=../.ci/gen.mod, protoc-gen-go-vtproto]
    out: .
    opt:
      - module=github.com/heliograph-kv/heliograph/messages
      - features=marshal+unmarshal+unmarshal_unsafe+size
