// Tokenizes free text into words.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace minrisk {

// Returns the case-folded runs of letters and digits in `text`, and its currency signs.
std::vector<std::string> SplitWords(absl::string_view text);

// Texts, each as the ascending indices of its words in a vocabulary, repeats included.
class Corpus {
 public:
  void AddDocument(std::vector<int32_t> words);

  std::span<const int32_t> operator[](size_t text) const {
    return std::span(words_).subspan(starts_[text], starts_[text + 1] - starts_[text]);
  }

 private:
  std::vector<int32_t> words_;
  std::vector<size_t> starts_ = {0};
};

class Vocabulary {
 public:
  explicit Vocabulary(std::span<const std::string> words);

  // Returns the indices of the words of `text`, omitting out-of-vocabulary words.
  std::vector<int32_t> EncodeText(absl::string_view text) const;

  const std::string& word(size_t index) const { return words_[index]; }

 private:
  std::vector<std::string> words_;
  absl::flat_hash_map<std::string, int32_t> indices_by_word_;
};

}  // namespace minrisk
