#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "absl/strings/string_view.h"

namespace minrisk::server {

// One field of a log record. Never pass a cell of a user's table, or an error that may quote one.
class LogField {
 public:
  LogField(absl::string_view key, absl::string_view text);
  LogField(absl::string_view key, int64_t number);

  const std::string& json() const { return json_; }

 private:
  std::string json_;
};

// Each writes one line of JSON to standard error: time, level, event, then `fields`.
void LogInfo(absl::string_view event, std::initializer_list<LogField> fields = {});
void LogError(absl::string_view event, std::initializer_list<LogField> fields = {});

}  // namespace minrisk::server
