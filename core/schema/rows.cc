#include "core/schema/rows.h"

#include <cmath>
#include <numeric>

namespace minrisk {
namespace {

template <typename T>
Columns<T> GatherColumns(const Columns<T>& from, std::span<const size_t> indices) {
  auto to = Columns<T>::CreateUninitialized(from.count(), indices.size());
  for (size_t j = 0; j < from.count(); ++j) {
    std::ranges::transform(indices, to[j], [cells = from[j]](size_t i) { return cells[i]; });
  }
  return to;
}

}  // namespace

std::vector<std::string> FeatureLayout::ListFeatureNames() const {
  std::vector<std::string> names(features.size());
  std::ranges::transform(features, names.begin(), &Feature::name);
  return names;
}

const std::string& FeatureLayout::GetNumericColumnName(size_t column) const {
  return std::ranges::find(features, static_cast<int>(column), &Feature::numeric_index)->name;
}

TextColumn RowBlock::CopyTextColumn(size_t column) const {
  const auto block_texts = std::span(texts[column].texts).subspan(first, size());
  return {texts[column].corpus, {block_texts.begin(), block_texts.end()}};
}

EncodedRows EncodedRows::GatherRows(std::span<const size_t> indices) const {
  EncodedRows gathered;
  gathered.numbers = GatherColumns(numbers, indices);
  gathered.categories = GatherColumns(categories, indices);
  for (const TextColumn& from : texts) {
    TextColumn& to =
        gathered.texts.emplace_back(TextColumn{from.corpus, std::vector<int32_t>(indices.size())});
    std::ranges::transform(indices, to.texts.begin(), [&](size_t i) { return from.texts[i]; });
  }
  return gathered;
}

void EncodedRows::MarkMissing(const FeatureLayout::Feature& feature) {
  if (feature.text_index != FeatureLayout::kNone)
    texts[feature.text_index].texts.assign(size(), kUnknownLevel);
  if (feature.numeric_index != FeatureLayout::kNone)
    std::fill_n(numbers[feature.numeric_index], size(), kUnknownNumber);
  if (feature.categorical_index != FeatureLayout::kNone) {
    std::fill_n(categories[feature.categorical_index], size(), kUnknownLevel);
  }
}

void EncodedRows::CopyFeature(const FeatureLayout::Feature& feature, const RowBlock& other) {
  if (feature.text_index != FeatureLayout::kNone)
    texts[feature.text_index] = other.CopyTextColumn(feature.text_index);
  if (feature.numeric_index != FeatureLayout::kNone) {
    std::copy_n(other.numbers[feature.numeric_index], size(), numbers[feature.numeric_index]);
  }
  if (feature.categorical_index != FeatureLayout::kNone) {
    std::copy_n(other.categories[feature.categorical_index], size(),
                categories[feature.categorical_index]);
  }
}

bool EncodedRows::AreRowsEqual(size_t a, size_t b) const {
  for (size_t j = 0; j < numbers.count(); ++j) {
    const double* x = numbers[j];
    if (x[a] != x[b] && !(std::isnan(x[a]) && std::isnan(x[b]))) return false;
  }
  for (size_t j = 0; j < categories.count(); ++j) {
    if (categories[j][a] != categories[j][b]) return false;
  }
  return std::ranges::all_of(
      texts, [&](const auto& column) { return column.texts[a] == column.texts[b]; });
}

double WeightedRows::total_weight() const {
  return std::accumulate(weights.begin(), weights.end(), 0.0);
}

}  // namespace minrisk
