# Run by `npm install` and `npm pack`.
version: v2
clean: true
inputs:
  - directory: ../..
    paths: [../../proto/minrisk, ../../proto/google/rpc]
managed:
  enabled: true
  override:
    # 64-bit integers are strings, as in protobuf's JSON: lossless, and JSON.stringify accepts them.
    - field_option: jstype
      value: JS_STRING
plugins:
  - local: protoc-gen-es
    out: src/gen
    opt: [target=ts, import_extension=js, json_types=true]
