#include <optional>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/models/scorer.h"
#include "core/schema/encoder.h"
#include "core/wire/inference.h"

namespace minrisk {
namespace {

// Presence models can make a text of any length, so its total is limited here and not by the count.
constexpr size_t kMaxTextBytes = size_t{48} << 20U;

// Appends feature `f` of `row` to `column`, in original units. Returns the bytes of text added.
size_t DecodeFeature(const Model& model, size_t f, const DrawnRow& row, v1::Column& column) {
  const FeatureLayout::Feature& feature = model.layout().features[f];
  if (feature.text_index != FeatureLayout::kNone) {
    const Vocabulary& vocabulary = model.encoder().vocabulary(f);
    v1::Texts& texts = *column.mutable_texts();
    texts.add_codes(texts.dictionary_size());
    texts.add_dictionary(
        absl::StrJoin(row.texts[feature.text_index], " ",
                      [&](std::string* out, int32_t word) { out->append(vocabulary.word(word)); }));
    return texts.dictionary().rbegin()->size();
  }
  const bool missing =
      feature.missing_is_evidence && row.levels[feature.categorical_index] ==
                                         model.layout().level_counts[feature.categorical_index] - 1;
  if (feature.numeric_index == FeatureLayout::kNone) {
    column.mutable_texts()->add_codes(missing ? -1 : row.levels[feature.categorical_index]);
  } else {
    column.mutable_numbers()->add_values(
        missing ? kUnknownNumber
                : model.encoder().map(f).DecodeValue(row.numbers[feature.numeric_index]));
  }
  return 0;
}

}  // namespace

absl::Status DrawSample(const Model& model, const v1::SampleRequest& request,
                        v1::SampleResponse& response, const Progress& progress) {
  const auto densities = model.scorer().densities();
  if (densities.empty()) {
    return absl::FailedPreconditionError(
        "this family has no normalised density to draw from. Train a generative one, such as gmm "
        "or parzen.");
  }
  if (request.count() < 1 || request.row_offset() < 0) {
    return InvalidArgumentError("count must be 1 or more, and row_offset 0 or more.");
  }
  const std::optional<size_t> only_class = MatchClass(request.class_name(), model.classes());
  if (!only_class && !request.class_name().empty()) {
    return InvalidArgumentError("the model has no class ", QuoteText(request.class_name()),
                                ". Its classes are ", QuoteTexts(model.classes()), ".");
  }

  v1::Table& table = *response.mutable_rows();
  table.set_row_offset(request.row_offset());
  for (const v1::Feature& feature : model.metadata().features()) {
    v1::Column& column = *table.add_columns();
    column.set_name(feature.name());
    if (feature.has_category())
      *column.mutable_texts()->mutable_dictionary() = feature.category().levels();
  }
  *response.mutable_classes()->mutable_dictionary() = model.metadata().classes();

  const WeightedSampler priors(AsSpan(model.metadata().priors()));
  size_t text_bytes = 0;
  for (int i = 0; i < request.count(); ++i) {
    if (i % kBlockRows == 0) RETURN_IF_ERROR(progress.ReportFraction(1.0 * i / request.count()));
    Random random(request.seed(), static_cast<uint64_t>(request.row_offset()) + i);
    const size_t label = only_class ? *only_class : priors.DrawIndex(random);
    response.mutable_classes()->add_codes(static_cast<int32_t>(label));
    DrawnRow row;
    densities[label]->DrawRow(random, row);
    for (int f = 0; f < table.columns_size(); ++f)
      text_bytes += DecodeFeature(model, f, row, *table.mutable_columns(f));
    if (text_bytes > kMaxTextBytes) {
      return absl::ResourceExhaustedError(absl::StrCat("the sample's text exceeds ",
                                                       kMaxTextBytes >> 20U, " MiB at row ", i + 1,
                                                       ". Request fewer rows at a time."));
    }
  }
  return absl::OkStatus();
}

}  // namespace minrisk
