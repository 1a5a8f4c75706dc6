#include "server/grpc/parsed_size.h"

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format.h"
#include "google/protobuf/wire_format_lite.h"
#include "grpcpp/support/proto_buffer_reader.h"

namespace minrisk::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormat;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr size_t kShortMessageBytes = 4 << 10;

// Each estimate includes the old arrays that an arena retains when a repeated field grows.
constexpr int64_t kBytesPerMessage = 128;
constexpr int64_t kBytesPerString = 72;
constexpr int64_t kBytesPerScalar = 32;
constexpr int64_t kBytesPerPayloadByte = 3;
constexpr int64_t kBytesPerVarintByte = 12;

bool IsVarintField(const FieldDescriptor* field) {
  return field != nullptr &&
         WireFormat::WireTypeForFieldType(field->type()) == WireFormatLite::WIRETYPE_VARINT;
}

// Adds the field sizes, up to the limit of `input`, to `total_bytes`. Returns false if malformed.
// NOLINTNEXTLINE(misc-no-recursion): the input limits the depth.
bool AddFieldSizes(CodedInputStream& input, const Descriptor& type, int64_t& total_bytes) {
  while (const uint32_t tag = input.ReadTag()) {
    const WireFormatLite::WireType wire_type = WireFormatLite::GetTagWireType(tag);
    if (wire_type != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (wire_type == WireFormatLite::WIRETYPE_START_GROUP) return false;  // Not in proto3.
      if (!WireFormatLite::SkipField(&input, tag)) return false;
      total_bytes += kBytesPerScalar;
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length)) return false;
    const FieldDescriptor* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    if (field == nullptr || field->message_type() == nullptr) {
      if (!input.Skip(length)) return false;
      total_bytes += kBytesPerString +
                     length * (IsVarintField(field) ? kBytesPerVarintByte : kBytesPerPayloadByte);
      continue;
    }
    const auto [outer_limit, remaining_depth] = input.IncrementRecursionDepthAndPushLimit(length);
    if (remaining_depth < 0 || !AddFieldSizes(input, *field->message_type(), total_bytes))
      return false;
    if (!input.DecrementRecursionDepthAndPopLimit(outer_limit)) return false;
    total_bytes += kBytesPerMessage;
  }
  return input.ConsumedEntireMessage();
}

}  // namespace

std::optional<int64_t> EstimateParsedBytes(grpc::ByteBuffer& bytes, const Descriptor& type) {
  if (bytes.Length() < kShortMessageBytes) return 0;
  auto total_bytes = static_cast<int64_t>(bytes.Length());
  grpc::ProtoBufferReader reader(&bytes);
  CodedInputStream input(&reader);
  return AddFieldSizes(input, type, total_bytes) ? std::optional(total_bytes) : std::nullopt;
}

}  // namespace minrisk::server
