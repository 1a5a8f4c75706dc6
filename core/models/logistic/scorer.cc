#include "core/models/logistic/scorer.h"

#include <vector>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/kernels/elementwise.h"
#include "core/kernels/quadratic.h"

namespace minrisk {
namespace {

class LinearScorer final : public Scorer {
 public:
  explicit LinearScorer(v1::Linear serialized) : serialized_(std::move(serialized)) {}

  void AddLogScores(const RowBlock& rows, ColumnsView<double> scores) const override {
    std::vector<LinearForm> forms;
    forms.reserve(scores.count);
    for (size_t c = 0; const v1::LinearScore& score : serialized_.classes()) {
      double* const out = scores[c++];
      RescaleValues({out, rows.size()}, 1, score.intercept());
      for (int j = 0; j < score.levels_size(); ++j) AddLevels(score, rows, j, out);
      // Skips all-zero coefficients, such as those of the reference class.
      if (HasValueOutside(AsSpan(score.coefficients()), 0, 0)) {
        forms.push_back({score.coefficients().data(), out});
      }
    }
    AddLinearForms(rows.numbers, serialized_.means().data(), forms);
  }

  Columns<double> ComputeContributions(const RowBlock& rows, const FeatureLayout& layout,
                                       size_t classes) const override {
    Columns<double> contributions(layout.features.size() * classes, rows.size());
    for (size_t column = 0; const FeatureLayout::Feature& feature : layout.features) {
      for (const v1::LinearScore& score : serialized_.classes()) {
        double* const out = contributions[column++];
        if (feature.categorical_index != FeatureLayout::kNone)
          AddLevels(score, rows, feature.categorical_index, out);
        if (const int j = feature.numeric_index; j != FeatureLayout::kNone) {
          const LinearForm form{&AsSpan(score.coefficients())[j], out};
          AddLinearForms({rows.numbers[j], 0, 1, rows.size()}, &AsSpan(serialized_.means()) [j],
                         { &form, 1 });
        }
      }
    }
    return contributions;
  }

 private:
  static void AddLevels(const v1::LinearScore& score, const RowBlock& rows, int column,
                        double* out) {
    const double* entries = score.levels(column).values().data();
    const int32_t* levels = rows.categories[column];
    for (size_t i = 0; i < rows.size(); ++i) {
      if (levels[i] != kUnknownLevel) out[i] += entries[levels[i]];
    }
  }

  v1::Linear serialized_;
};

// The bounds on `values` keep every sum of products finite.
absl::Status CheckTerms(absl::string_view field, std::span<const double> values, size_t count) {
  RETURN_IF_ERROR(CheckFinite(field, values, count));
  if (!HasValueOutside(values, -1e150, 1e150)) return absl::OkStatus();
  return InvalidArgumentError(field, " must be within 1e150 of 0.");
}

absl::Status CheckScore(const v1::LinearScore& score, const FeatureLayout& layout) {
  const double intercept = score.intercept();
  RETURN_IF_ERROR(CheckTerms("intercept", {&intercept, 1}, 1));
  RETURN_IF_ERROR(CheckTerms("coefficients", AsSpan(score.coefficients()), layout.numeric_count));
  RETURN_IF_ERROR(CheckCount("levels", score.levels().size(), layout.level_counts.size()));
  for (int j = 0; j < score.levels_size(); ++j) {
    RETURN_IF_ERROR(CheckTerms(absl::StrCat("levels[", j, "]"), AsSpan(score.levels(j).values()),
                               layout.level_counts[j]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<const Scorer>> LoadLinearScorer(const v1::Linear& serialized,
                                                               size_t classes,
                                                               const FeatureLayout& layout) {
  RETURN_IF_ERROR(CheckTerms("means", AsSpan(serialized.means()), layout.numeric_count));
  RETURN_IF_ERROR(CheckCount("linear.classes", serialized.classes().size(), classes));
  for (int c = 0; c < serialized.classes_size(); ++c) {
    RETURN_IF_ERROR(PrependLocation(absl::StrCat("linear.classes[", c, "]"),
                                    CheckScore(serialized.classes(c), layout)));
  }
  return std::make_unique<const LinearScorer>(serialized);
}

}  // namespace minrisk
