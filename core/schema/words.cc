#include "core/schema/words.h"

#include <algorithm>

#include "core/schema/cell.h"
#include "utf8proc.h"

namespace minrisk {

std::vector<std::string> SplitWords(absl::string_view text) {
  const std::string folded = FoldCase(text);
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(folded.data());
  std::vector<std::string> words;
  bool in_word = false;
  for (size_t offset = 0; offset < folded.size();) {
    utf8proc_int32_t character = 0;
    const auto length = std::max<utf8proc_ssize_t>(
        1, utf8proc_iterate(bytes + offset, std::ssize(folded) - static_cast<ptrdiff_t>(offset),
                            &character));
    const utf8proc_category_t category = utf8proc_category(character);
    // Letters, combining marks and digits are contiguous in the enumeration.
    const bool is_word_character =
        category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
    if (is_word_character || category == UTF8PROC_CATEGORY_SC) {
      if (!is_word_character || !in_word) words.emplace_back();
      words.back().append(folded, offset, length);
    }
    in_word = is_word_character;
    offset += length;
  }
  return words;
}

void Corpus::AddDocument(std::vector<int32_t> words) {
  std::ranges::sort(words);
  words_.append_range(words);
  starts_.push_back(words_.size());
}

Vocabulary::Vocabulary(std::span<const std::string> words) : words_(words.begin(), words.end()) {
  indices_by_word_.reserve(words.size());
  for (int32_t index = 0; const std::string& word : words) indices_by_word_.emplace(word, index++);
}

std::vector<int32_t> Vocabulary::EncodeText(absl::string_view text) const {
  std::vector<int32_t> indices;
  for (const std::string& word : SplitWords(text)) {
    if (const auto found = indices_by_word_.find(word); found != indices_by_word_.end()) {
      indices.push_back(found->second);
    }
  }
  return indices;
}

}  // namespace minrisk
