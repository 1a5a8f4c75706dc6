#include "server/base/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "server/base/errors.h"

namespace minrisk::server {

absl::Status CheckName(absl::string_view kind, absl::string_view name) {
  constexpr size_t kMaxLength = 128;
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (!name.empty() && name.size() <= kMaxLength && std::ranges::all_of(name, is_allowed)) {
    return absl::OkStatus();
  }
  return InvalidArgumentError("the ", kind, " name ", QuoteText(name), " is not allowed. Use 1 to ",
                              kMaxLength, " letters, digits, '_', '-' and '.'.");
}

absl::Status CheckAlias(absl::string_view alias) {
  RETURN_IF_ERROR(CheckName("alias", alias));
  if (absl::ascii_isalpha(alias.front())) return absl::OkStatus();
  return InvalidArgumentError("the alias name ", QuoteText(alias),
                              " is not allowed. Start it with a letter.");
}

absl::Status UnknownNameError(absl::string_view kind, absl::string_view name,
                              std::vector<std::string> existing_names) {
  std::ranges::sort(existing_names);
  std::string hint = FormatSpellingHint(name, existing_names);
  if (hint.empty()) {
    hint = existing_names.empty() ? " None is stored yet."
                                  : absl::StrCat(" Known: ", QuoteTexts(existing_names), ".");
  }
  if (name.empty()) return InvalidArgumentError("the request names no ", kind, ".", hint);
  return NotFoundError("there is no ", kind, " ", QuoteText(name), ".", hint);
}

absl::Status UnknownVersionError(absl::string_view model, int64_t number) {
  return NotFoundError("model ", QuoteText(model), " has no version ", number, ".");
}

VersionReference VersionReference::ParseReference(absl::string_view text) {
  const size_t separator_index = text.find('@');
  VersionReference reference{.name = text.substr(0, separator_index), .tag = {}, .number = {}};
  if (separator_index == absl::string_view::npos) return reference;
  reference.tag = text.substr(separator_index + 1);
  if (int64_t number = 0; absl::SimpleAtoi(*reference.tag, &number)) reference.number = number;
  return reference;
}

}  // namespace minrisk::server
