#include "core/models/naive_bayes/product.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/kernels/elementwise.h"

namespace minrisk {
namespace {

using Indices = google::protobuf::RepeatedField<int32_t>;

// Whether the factors' `list` fields contain each of `count` column indices exactly once.
bool CoversEachColumnOnce(const v1::Product& serialized, const Indices& (v1::Factor::*list)() const,
                          size_t count) {
  std::vector<int32_t> named;
  for (const v1::Factor& factor : serialized.factors()) {
    named.insert(named.end(), (factor.*list)().begin(), (factor.*list)().end());
  }
  std::ranges::sort(named);
  std::vector<int32_t> all(count);
  std::ranges::iota(all, 0);
  return named == all;
}

template <typename T>
Columns<T> PickColumns(const Indices& indices, ColumnsView<const T> from) {
  Columns<T> picked(indices.size(), from.rows);
  for (int j = 0; j < indices.size(); ++j) std::copy_n(from[indices[j]], from.rows, picked[j]);
  return picked;
}

template <typename T>
void ScatterValues(const Indices& indices, std::vector<T>& from, std::vector<T>& to) {
  for (int j = 0; j < indices.size(); ++j) to[indices[j]] = std::move(from[j]);
}

}  // namespace

FeatureLayout MakeFactorLayout(const v1::Factor& factor, const FeatureLayout& layout) {
  FeatureLayout subset;
  for (const int32_t j : factor.numbers()) {
    subset.features.push_back({.name = layout.GetNumericColumnName(j),
                               .numeric_index = static_cast<int>(subset.numeric_count++)});
  }
  for (const int32_t j : factor.categories()) subset.level_counts.push_back(layout.level_counts[j]);
  for (const int32_t j : factor.texts())
    subset.vocabulary_sizes.push_back(layout.vocabulary_sizes[j]);
  return subset;
}

EncodedRows SelectFactorColumns(const v1::Factor& factor, const RowBlock& rows) {
  EncodedRows subset;
  subset.numbers = PickColumns(factor.numbers(), rows.numbers);
  subset.categories = PickColumns(factor.categories(), rows.categories);
  for (const int32_t j : factor.texts()) subset.texts.push_back(rows.CopyTextColumn(j));
  return subset;
}

absl::StatusOr<ProductDensity> ProductDensity::LoadFromProto(const v1::Product& serialized,
                                                             const FeatureLayout& layout) {
  if (!CoversEachColumnOnce(serialized, &v1::Factor::numbers, layout.numeric_count) ||
      !CoversEachColumnOnce(serialized, &v1::Factor::categories, layout.level_counts.size()) ||
      !CoversEachColumnOnce(serialized, &v1::Factor::texts, layout.vocabulary_sizes.size())) {
    return InvalidArgumentError("the factors must name each column once: ", layout.numeric_count,
                                " of numbers, ", layout.level_counts.size(), " of categories and ",
                                layout.vocabulary_sizes.size(), " of text.");
  }
  ProductDensity product;
  for (const v1::Factor& factor_proto : serialized.factors()) {
    const std::string location = absl::StrCat("factors[", product.factors_.size(), "]");
    if (factor_proto.density().has_product())
      return InvalidArgumentError(location, " is a product. List its factors here.");
    auto density = LoadDensity(factor_proto.density(), MakeFactorLayout(factor_proto, layout));
    RETURN_IF_ERROR(PrependLocation(location, density.status()));
    Factor& factor = product.factors_.emplace_back();
    *factor.columns.mutable_numbers() = factor_proto.numbers();
    *factor.columns.mutable_categories() = factor_proto.categories();
    *factor.columns.mutable_texts() = factor_proto.texts();
    factor.density = *std::move(density);
  }
  product.AssignFeaturesToFactors(layout);
  product.empty_row_.numbers.resize(layout.numeric_count);
  product.empty_row_.levels.resize(layout.level_counts.size());
  product.empty_row_.texts.resize(layout.vocabulary_sizes.size());
  return product;
}

void ProductDensity::AssignFeaturesToFactors(const FeatureLayout& layout) {
  absl::flat_hash_map<int, size_t> feature_by_number;
  absl::flat_hash_map<int, size_t> feature_by_category;
  absl::flat_hash_map<int, size_t> feature_by_text;
  for (size_t f = 0; const FeatureLayout::Feature& feature : layout.features) {
    feature_by_number[feature.numeric_index] = feature_by_category[feature.categorical_index] =
        feature_by_text[feature.text_index] = f++;
  }
  for (Factor& factor : factors_) {
    std::map<size_t, FeatureLayout::Feature> subset;
    for (int i = 0; const int j : factor.columns.numbers())
      subset[feature_by_number[j]].numeric_index = i++;
    for (int i = 0; const int j : factor.columns.categories())
      subset[feature_by_category[j]].categorical_index = i++;
    for (int i = 0; const int j : factor.columns.texts())
      subset[feature_by_text[j]].text_index = i++;
    for (const auto& [f, columns] : subset) {
      factor.features.push_back(f);
      factor.layout.features.push_back(columns);
    }
  }
}

void ProductDensity::AddLogDensity(const RowBlock& rows, double* out) const {
  for (const Factor& factor : factors_) {
    factor.density->AddLogDensity(SelectFactorColumns(factor.columns, rows).block(0), out);
  }
}

bool ProductDensity::AddLogConditionals(const RowBlock& rows, const FeatureLayout& /*layout*/,
                                        ColumnsView<double> out) const {
  for (const Factor& factor : factors_) {
    const EncodedRows subset = SelectFactorColumns(factor.columns, rows);
    Columns<double> logs(factor.features.size(), rows.size());
    if (logs.count() == 1) {
      factor.density->AddLogDensity(subset.block(0), logs[0]);
      // If one factor has zero density, the other factors' conditionals are undefined.
      if (!AreAllValuesFinite({logs[0], rows.size()})) return false;
    } else if (!factor.density->AddLogConditionals(subset.block(0), factor.layout, logs.view())) {
      return false;
    }
    for (size_t j = 0; const size_t f : factor.features) {
      std::transform(out[f], out[f] + rows.size(), logs[j++], out[f], std::plus());
    }
  }
  return true;
}

void ProductDensity::DrawRow(Random& random, DrawnRow& row) const {
  row = empty_row_;
  for (const Factor& factor : factors_) {
    const v1::Factor& columns = factor.columns;
    DrawnRow factor_row;
    factor.density->DrawRow(random, factor_row);
    ScatterValues(columns.numbers(), factor_row.numbers, row.numbers);
    ScatterValues(columns.categories(), factor_row.levels, row.levels);
    ScatterValues(columns.texts(), factor_row.texts, row.texts);
  }
}

bool ProductDensity::contains_rows() const {
  return std::ranges::any_of(factors_,
                             [](const Factor& factor) { return factor.density->contains_rows(); });
}

}  // namespace minrisk
