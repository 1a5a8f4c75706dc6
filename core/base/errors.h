// Helpers that build and format error messages.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace minrisk {

// Returns an InvalidArgument error whose message is the concatenation of `parts`.
template <typename... Parts>
absl::Status InvalidArgumentError(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Returns `status` with its message prefixed by "`location`: ". An OK status is unchanged.
absl::Status PrependLocation(absl::string_view location, const absl::Status& status);

// Returns `status` with `suffix` appended to its message. An OK status is unchanged.
absl::Status AppendMessage(const absl::Status& status, absl::string_view suffix);

// Returns `text` in double quotes, with control characters escaped, and truncated if it is long.
std::string QuoteText(absl::string_view text);

// Returns the first 12 `texts`, quoted and separated by commas.
std::string QuoteTexts(std::span<const std::string> texts);

// Returns the entry of `candidates` nearest to `name` by edit distance, or null if none is near.
const std::string* FindNearestName(absl::string_view name, std::span<const std::string> candidates);

// Returns a sentence, with a leading space, that suggests the result of FindNearestName: ` Did you
// mean "income"?`. Empty if that is null.
std::string FormatSpellingHint(absl::string_view name, std::span<const std::string> candidates);

// The type URL of the google.rpc.BadRequest payload of an error about cells.
inline constexpr absl::string_view kBadRequestUrl = "type.googleapis.com/google.rpc.BadRequest";

// One entry of that payload.
struct CellError {
  // Returns the 1-based row number, if `field` contains one.
  std::optional<int64_t> GetRowNumber() const;

  std::string field;        // A path such as "rows[16].income", "income" or "row".
  std::string description;  // One line of the status's message.
};

// Empty if `status` has no such payload.
std::vector<CellError> GetCellErrors(const absl::Status& status);

// Collects the first 5 errors in a table's cells into one status.
class CellErrorCollector {
 public:
  // `row` is 1-based, and is absent for a single row or a whole column. `column` is empty for a
  // whole row. `problem` is one or more sentences.
  void AddError(std::optional<int64_t> row, absl::string_view column, absl::string_view problem);

  bool empty() const { return errors_.empty(); }

  // Whether further errors would be discarded.
  bool full() const;

  // OK, or InvalidArgument with a line per error and a google.rpc.BadRequest payload, keyed by its
  // type URL.
  absl::Status status() const;

 private:
  std::vector<CellError> errors_;
};

}  // namespace minrisk
