// JSON parsing and printing of protobuf messages, with the proto field names.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace minrisk::cli {

// An unknown field is an error. Error messages start with `source`.
absl::Status ParseJson(const std::string& json, const std::string& source,
                       google::protobuf::Message& message);
absl::Status ReadJson(const std::string& path, google::protobuf::Message& message);

// Returns `message` as single-line JSON.
std::string FormatJson(const google::protobuf::Message& message);
// Prints `message` to standard output as indented JSON.
absl::Status PrintJson(const google::protobuf::Message& message);

// Streams the pages of a list as one merged JSON object, formatted as by PrintJson. A page must
// have only one field set, which is repeated.
class JsonPagePrinter {
 public:
  absl::Status PrintPage(const google::protobuf::Message& page);
  // Call after the last page.
  void FinishOutput() const;

 private:
  std::string suffix_;  // JSON after the last element. Empty until one is printed.
};

}  // namespace minrisk::cli
