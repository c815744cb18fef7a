version: v2
plugins:
  - local: [go, tool, -modfile=../.ci/gen.mod, protoc-gen-go]
    out: .
    opt: paths=source_relative
  - local: [go, tool, -modfile=../.ci/gen.mod, protoc-gen-go-vtproto]
    out: .
    opt:
      - paths=source_relative
      - features=marshal+unmarshal+unmarshal_unsafe+size
