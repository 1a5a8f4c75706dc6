#pragma once

#include <cstdint>
#include <optional>

#include "google/protobuf/descriptor.h"
#include "grpcpp/support/byte_buffer.h"

namespace minrisk::server {

// Estimates the peak memory for `bytes` and their parsed form as `type`, without parsing. Two bytes
// can expand to a 100-byte object, so length alone is a poor estimate. Returns 0 for a message
// under 4 KiB, and nullopt if `bytes` is malformed.
std::optional<int64_t> EstimateParsedBytes(grpc::ByteBuffer& bytes,
                                           const google::protobuf::Descriptor& type);

}  // namespace minrisk::server
