version: v2
modules:
  - path: proto
lint:
  use: [STANDARD, COMMENTS]
  # Other projects' protocols, whose names are not ours to choose.
  ignore: [proto/google, proto/grpc, proto/inference]
breaking:
  use: [FILE]
