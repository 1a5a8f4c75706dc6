#include "core/models/families.h"

#include <span>

#include "core/base/errors.h"

namespace minrisk {
namespace {

std::span<const Family> GetFamilies() {
  static const std::vector<Family> kFamilies = ListFamilies();
  return kFamilies;
}

}  // namespace

std::vector<std::string> ListFamilyNames() {
  std::vector<std::string> names;
  for (const Family& family : GetFamilies()) names.push_back(family.name);
  return names;
}

absl::StatusOr<const Family*> FindFamily(absl::string_view name) {
  for (const Family& family : GetFamilies()) {
    if (name == family.name) return &family;
  }
  std::vector<std::string> names = ListFamilyNames();
  names.emplace_back(kAutoFamily);
  return InvalidArgumentError("there is no family ", QuoteText(name), ".",
                              FormatSpellingHint(name, names), " The families are ",
                              QuoteTexts(names), ".");
}

}  // namespace minrisk
