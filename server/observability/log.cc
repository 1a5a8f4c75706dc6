#include "server/observability/log.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "server/base/json_text.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_sinks.h"

namespace minrisk::server {
namespace {

spdlog::logger MakeLogger() {
  spdlog::logger logger("minrisk", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})",
                     spdlog::pattern_time_type::utc);
  return logger;
}

void WriteLogRecord(spdlog::level::level_enum level, absl::string_view event,
                    std::initializer_list<LogField> fields) {
  static spdlog::logger logger = MakeLogger();
  std::string members = LogField("event", event).json();
  for (const LogField& field : fields) absl::StrAppend(&members, ",", field.json());
  logger.log(level, spdlog::string_view_t(members));
}

}  // namespace

LogField::LogField(absl::string_view key, absl::string_view text)
    : json_(absl::StrCat(QuoteJsonString(key), ":", QuoteJsonString(text))) {}

LogField::LogField(absl::string_view key, int64_t number)
    : json_(absl::StrCat(QuoteJsonString(key), ":", number)) {}

void LogInfo(absl::string_view event, std::initializer_list<LogField> fields) {
  WriteLogRecord(spdlog::level::info, event, fields);
}

void LogError(absl::string_view event, std::initializer_list<LogField> fields) {
  WriteLogRecord(spdlog::level::err, event, fields);
}

}  // namespace minrisk::server
