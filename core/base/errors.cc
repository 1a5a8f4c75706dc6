#include "core/base/errors.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "google/rpc/error_details.pb.h"

namespace minrisk {
namespace {

// These keep an error well within gRPC's default limit of 8 KiB for trailers.
constexpr size_t kMaxQuotedBytes = 60;
constexpr size_t kMaxListedTexts = 12;
constexpr size_t kMaxCellErrors = 5;

// Returns the number of edits (insert, delete, replace, transpose) that turn `a` into `b`.
size_t ComputeEditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> before_previous(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> current(b.size() + 1);
  std::ranges::iota(previous, 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    current[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      current[j] = std::min({replace, previous[j] + 1, current[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], before_previous[j - 2] + 1);
      }
    }
    before_previous.swap(previous);
    previous.swap(current);
  }
  return previous.back();
}

// Returns at most kMaxQuotedBytes of `text`, truncated at a UTF-8 character boundary.
absl::string_view TruncateForMessage(absl::string_view text) {
  size_t end = std::min(text.size(), kMaxQuotedBytes);
  while (end > 0 && end < text.size() && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) {
    --end;
  }
  return text.substr(0, end);
}

absl::Status ReplaceMessage(const absl::Status& status, absl::string_view message) {
  absl::Status result(status.code(), message);
  status.ForEachPayload(
      [&](absl::string_view url, const absl::Cord& payload) { result.SetPayload(url, payload); });
  return result;
}

}  // namespace

absl::Status PrependLocation(absl::string_view location, const absl::Status& status) {
  return status.ok() ? status
                     : ReplaceMessage(status, absl::StrCat(location, ": ", status.message()));
}

absl::Status AppendMessage(const absl::Status& status, absl::string_view suffix) {
  return status.ok() ? status : ReplaceMessage(status, absl::StrCat(status.message(), suffix));
}

std::string QuoteText(absl::string_view text) {
  const absl::string_view prefix = TruncateForMessage(text);
  return absl::StrCat("\"", absl::Utf8SafeCEscape(prefix), prefix == text ? "" : "...", "\"");
}

std::string QuoteTexts(std::span<const std::string> texts) {
  const auto prefix = texts.first(std::min(texts.size(), kMaxListedTexts));
  std::string list = absl::StrJoin(prefix, ", ", [](std::string* out, const std::string& text) {
    out->append(QuoteText(text));
  });
  if (prefix.size() < texts.size()) {
    absl::StrAppend(&list, " and ", texts.size() - prefix.size(), " more");
  }
  return list;
}

const std::string* FindNearestName(absl::string_view name,
                                   std::span<const std::string> candidates) {
  const std::string normalized = absl::AsciiStrToLower(TruncateForMessage(name));
  const std::string* nearest = nullptr;
  size_t min_distance = std::max<size_t>(1, normalized.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance =
        ComputeEditDistance(normalized, absl::AsciiStrToLower(TruncateForMessage(candidate)));
    if (distance < min_distance ||
        (distance == min_distance && nearest != nullptr && candidate < *nearest)) {
      min_distance = distance;
      nearest = &candidate;
    }
  }
  return nearest;
}

std::string FormatSpellingHint(absl::string_view name, std::span<const std::string> candidates) {
  const std::string* nearest = FindNearestName(name, candidates);
  return nearest == nullptr ? "" : absl::StrCat(" Did you mean ", QuoteText(*nearest), "?");
}

std::optional<int64_t> CellError::GetRowNumber() const {
  absl::string_view path = field;
  int64_t index = 0;
  const bool has_row = absl::ConsumePrefix(&path, "rows[") &&
                       absl::SimpleAtoi(path.substr(0, path.find(']')), &index);
  return has_row ? std::optional(index + 1) : std::nullopt;
}

std::vector<CellError> GetCellErrors(const absl::Status& status) {
  std::vector<CellError> errors;
  google::rpc::BadRequest details;
  const auto payload = status.GetPayload(kBadRequestUrl);
  if (!payload || !details.ParseFromString(std::string(*payload))) return errors;
  for (const auto& violation : details.field_violations()) {
    errors.push_back({violation.field(), violation.description()});
  }
  return errors;
}

void CellErrorCollector::AddError(std::optional<int64_t> row, absl::string_view column,
                                  absl::string_view problem) {
  if (full()) return;
  std::vector<std::string> path;
  std::vector<std::string> location;
  if (row) {
    path.push_back(absl::StrCat("rows[", *row - 1, "]"));
    location.push_back(absl::StrCat("row ", *row));
  }
  if (!column.empty()) {
    path.emplace_back(TruncateForMessage(column));
    location.push_back("column " + QuoteText(column));
  }
  CellError error{
      .field = path.empty() ? "row" : absl::StrJoin(path, "."),
      .description =
          absl::StrCat(absl::StrJoin(location, ", "), location.empty() ? "" : ": ", problem),
  };
  // A field is read twice if it is a feature and a loss depends on it.
  if (std::ranges::contains(errors_, error.description, &CellError::description)) return;
  errors_.push_back(std::move(error));
}

bool CellErrorCollector::full() const { return errors_.size() == kMaxCellErrors; }

absl::Status CellErrorCollector::status() const {
  if (errors_.empty()) return absl::OkStatus();
  google::rpc::BadRequest details;
  std::string message;
  for (const CellError& error : errors_) {
    auto& violation = *details.add_field_violations();
    violation.set_field(error.field);
    violation.set_description(error.description);
    absl::StrAppend(&message, message.empty() ? "" : "\n", error.description);
  }
  absl::Status status = absl::InvalidArgumentError(message);
  // Clang 18 and later cannot link to GCC's build of the constructor that takes a std::string.
  status.SetPayload(kBadRequestUrl, absl::Cord(absl::string_view(details.SerializeAsString())));
  return status;
}

}  // namespace minrisk
