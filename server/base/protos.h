// Protobuf helpers shared by the services.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "core/base/errors.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/timestamp.pb.h"
#include "google/protobuf/util/time_util.h"
#include "minrisk/v1/error.pb.h"

namespace minrisk::server {

inline google::protobuf::Timestamp GetCurrentTimestamp() {
  return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(absl::Now()));
}

// Equal messages serialize to equal bytes, within one release of protobuf.
inline std::string SerializeDeterministically(const google::protobuf::MessageLite& message) {
  std::string bytes(message.ByteSizeLong(), '\0');
  google::protobuf::io::ArrayOutputStream array(bytes.data(), static_cast<int>(bytes.size()));
  google::protobuf::io::CodedOutputStream stream(&array);
  stream.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&stream);
  stream.Trim();
  return bytes;
}

inline v1::Error ToErrorProto(const absl::Status& status) {
  v1::Error error;
  error.set_code(status.raw_code());
  error.set_message(std::string(status.message()));
  for (const CellError& cell : GetCellErrors(status)) {
    v1::FieldViolation& violation = *error.add_field_violations();
    violation.set_field(cell.field);
    violation.set_description(cell.description);
  }
  return error;
}

}  // namespace minrisk::server
