#include "core/schema/identifiers.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace minrisk {

std::vector<std::string> SplitColumnName(absl::string_view name) {
  std::string spaced;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && absl::ascii_islower(name[i - 1]) && absl::ascii_isupper(name[i])) spaced += ' ';
    spaced += absl::ascii_tolower(name[i]);
  }
  return absl::StrSplit(spaced, absl::ByAnyChar(" _-.:()"), absl::SkipEmpty());
}

bool IsIdentifierName(absl::string_view name) {
  static constexpr std::array kKeywords = {"id", "uuid", "guid", "identifier", "ssn", "iban"};
  static constexpr std::array kSuffixes = {"no", "nr", "number", "key", "ref", "reference"};
  static constexpr std::array kDurationPrefixes = {"days", "months",
                                                   "years"};  // As in days_since_id_change.
  static constexpr std::array kExactNames = {
      "index", "idx", "row",    "rownames", "unnamed 0", "#",         "serial",      "seq",
      "sno",   "obs", "record", "case",     "account",   "applicant", "application", "customer"};
  const std::vector<std::string> words = SplitColumnName(name);
  if (words.empty() || std::ranges::contains(kDurationPrefixes, words.front())) return false;
  return absl::c_find_first_of(words, kKeywords) != words.end() ||
         std::ranges::contains(kSuffixes, words.back()) ||
         std::ranges::contains(kExactNames, absl::StrJoin(words, " "));
}

}  // namespace minrisk
