version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: .
    opt: paths=source_relative
  - local: [go, run, google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2]
    out: .
    opt: paths=source_relative
  # The same messages without reflection, which our own two ends use.
  - local: [go, run, github.com/aperturerobotics/protobuf-go-lite/cmd/protoc-gen-go-lite@v0.17.0]
    out: ..
    opt:
      - features=marshal+unmarshal+size
      - module=github.com/linalgd/linalgd
      - Mlinalg/v1/linalg.proto=github.com/linalgd/linalgd/internal/wire/internal/msg;msg
