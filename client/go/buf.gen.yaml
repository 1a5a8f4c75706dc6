# Run by `./dev generate`. Go has no build step, so these stubs are committed.
version: v2
inputs:
  - directory: ../..
    paths: [../../proto/minrisk]
managed:
  enabled: true
  override:
    - file_option: go_package
      path: minrisk
      value: minrisk.invalid/minrisk/minriskv1
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12]
    out: .
    opt: module=minrisk.invalid/minrisk
  - local: [go, run, google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2]
    out: .
    opt: module=minrisk.invalid/minrisk
