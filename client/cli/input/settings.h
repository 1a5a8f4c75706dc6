#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"

namespace minrisk::cli {

// Sets one field of `settings` from "KEY=VALUE", or one map entry from "KEY.COLUMN=VALUE". Enum
// values are named as by FormatEnumName. InvalidArgument suggests the closest valid name.
absl::Status ApplySetting(absl::string_view assignment, google::protobuf::Message& settings);

}  // namespace minrisk::cli
