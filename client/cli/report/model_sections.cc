// The report's summary, and the section on model metadata and training options.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/base/json.h"
#include "client/cli/base/text.h"
#include "client/cli/output/rounding.h"
#include "client/cli/report/sections.h"
#include "core/base/errors.h"

namespace minrisk::cli::report {
namespace {

// Returns empty HTML if `value` is empty.
Html RenderProperty(const Html& name, const Html& value) {
  return value.empty() ? Html() : MakeTag("dt", name) + MakeTag("dd", value);
}

std::string FormatClassPriors(const v1::Model& model) {
  std::vector<std::string> classes;
  classes.reserve(model.classes_size());
  for (int c = 0; c < model.classes_size(); ++c) {
    classes.push_back(absl::StrCat(model.classes(c), " (", FormatPercent(model.priors(c)), ")"));
  }
  return absl::StrJoin(classes, ", ");
}

std::string FormatSettings(const v1::Settings& settings) {
  return settings.ByteSizeLong() == 0 ? "the family's defaults" : FormatJson(settings);
}

Html RenderTrainingProperties(const v1::TrainingSummary& training) {
  const v1::TrainOptions& options = training.options();
  return RenderProperty("Rows", FormatSignificant(training.rows())) +
         RenderProperty("Label", options.label()) + RenderProperty("Weight", options.weight()) +
         RenderProperty("Ignored", absl::StrJoin(options.ignore(), ", ")) +
         RenderProperty("Audit only", absl::StrJoin(options.audit(), ", ")) +
         RenderProperty("Exact levels", absl::StrJoin(options.categorical(), ", ")) +
         RenderProperty("Textbook", options.textbook() ? "yes: plain maximum likelihood" : "") +
         RenderProperty("Settings", FormatSettings(options.settings())) +
         RenderProperty("Data SHA-256", training.data_hash());
}

}  // namespace

Html RenderSummary(const ReportData& report_data) {
  const v1::Model& model = report_data.model();
  std::string text = absl::StrCat(
      model.family().empty() ? "A model" : absl::StrCat("A model of the family ", model.family()),
      " with ", FormatCount(model.features_size(), "feature"), ", ",
      model.has_training()
          ? absl::StrCat("trained on ", FormatSignificant(model.training().rows()), " rows.")
          : "imported with no record of its training.");
  if (!HasLabel(model)) {
    return text + " It has no label: it returns densities, clusters and outliers, not decisions.";
  }
  const std::string bad =
      model.classes_size() == 2 ? QuoteText(report_data.feature_effects.bad_class) : "any other";
  if (model.good_class() != "good" || bad != QuoteText("bad")) {
    absl::StrAppend(&text, " Below, good means the class ", QuoteText(model.good_class()),
                    ", and bad means ", bad, ".");
  }
  return text;
}

Html RenderModelSection(const ReportData& report_data) {
  const v1::Version& version = report_data.version;
  const v1::Model& model = report_data.model();
  const std::string features = absl::StrJoin(
      model.features(), ", ",
      [](std::string* out, const v1::Feature& feature) { out->append(feature.name()); });
  Html properties = RenderProperty("Version", absl::StrCat(version.number())) +
                    RenderProperty("Aliases", absl::StrJoin(version.aliases(), ", ")) +
                    RenderProperty("Stored", FormatTime(version.create_time())) +
                    RenderProperty("Family", model.family()) +
                    RenderProperty("Classes", HasLabel(model) ? FormatClassPriors(model) : "") +
                    RenderProperty("Features", features);
  if (model.has_training()) properties += RenderTrainingProperties(model.training());
  properties += RenderProperty("Model SHA-256", version.checksum());
  properties += RenderProperty("Contains rows",
                               version.contains_rows()
                                   ? MakeTag("strong", "yes: an export discloses its training rows")
                                   : "no");
  Html warnings;
  for (const std::string& warning : model.training().notes()) warnings += MakeTag("div", warning);
  return MakeSection(
      "model", "The model",
      MakeTag("dl", {{"class", "facts"}}, properties + RenderProperty("Warnings", warnings)));
}

}  // namespace minrisk::cli::report
