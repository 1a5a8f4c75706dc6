#include "core/models/generative/density.h"

#include "core/base/errors.h"
#include "core/models/gaussian/mixture.h"
#include "core/models/naive_bayes/bag_of_words.h"
#include "core/models/naive_bayes/histogram.h"
#include "core/models/naive_bayes/product.h"
#include "core/models/parzen/density.h"

namespace minrisk {
namespace {

template <typename Form>
absl::StatusOr<std::unique_ptr<const Density>> WrapDensity(absl::string_view field,
                                                           absl::StatusOr<Form> loaded) {
  if (!loaded.ok()) return PrependLocation(field, loaded.status());
  return std::make_unique<const Form>(*std::move(loaded));
}

}  // namespace

absl::StatusOr<std::unique_ptr<const Density>> LoadDensity(const v1::Density& serialized,
                                                           const FeatureLayout& layout) {
  if (!layout.vocabulary_sizes.empty() && !serialized.has_product() && !serialized.has_words()) {
    return InvalidArgumentError(
        R"(a text column needs the form "words", alone or in a "product".)");
  }
  switch (serialized.form_case()) {
    case v1::Density::kMixture:
      return WrapDensity("mixture", Mixture::LoadFromProto(serialized.mixture(), layout));
    case v1::Density::kParzen:
      return WrapDensity("parzen", ParzenDensity::LoadFromProto(serialized.parzen(), layout));
    case v1::Density::kProduct:
      return WrapDensity("product", ProductDensity::LoadFromProto(serialized.product(), layout));
    case v1::Density::kHistogram:
      return WrapDensity("histogram",
                         HistogramDensity::LoadFromProto(serialized.histogram(), layout));
    case v1::Density::kWords:
      return WrapDensity("words", BagOfWords::LoadFromProto(serialized.words(), layout));
    case v1::Density::FORM_NOT_SET:
      break;
  }
  return InvalidArgumentError("it is empty. Set a form, such as \"mixture\".");
}

}  // namespace minrisk
