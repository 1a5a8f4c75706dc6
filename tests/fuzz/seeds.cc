#include "tests/fuzz/seeds.h"

#include <array>
#include <limits>

#include "core/training/train.h"
#include "tests/fuzz/target.h"

namespace minrisk::fuzz {
namespace {

constexpr double kMaxFinite = std::numeric_limits<double>::max();
constexpr double kMissingCell = std::numeric_limits<double>::quiet_NaN();
constexpr std::array kNumbers = {40.0,   0.0,   3e4,         -1.0,      kMissingCell,
                                 5e-324, 1e160, -kMaxFinite, kMaxFinite};

constexpr std::array kOptions = {
    R"("label": "y", "family": "scorecard")",
    R"("label": "band", "family": "scorecard", "settings": {"pairs": 1})",
    R"("label": "y", "family": "logistic")",
    R"("label": "y", "family": "lda", "settings": {"transform": true})",
    R"("label": "band", "family": "qda", "textbook": true)",
    R"("label": "y", "family": "gmm", "settings": {"components": 2, "starts": 1})",
    R"("no_label": true, "settings": {"components": 2, "covariance": "COVARIANCE_DIAGONAL"})",
    R"("label": "y", "family": "parzen")",
    R"("label": "y", "family": "parzen", "textbook": true,
       "settings": {"width": 9, "kernel": "KERNEL_QUARTIC", "radial": true})",
    R"("label": "band", "family": "knn", "settings": {"k": 3})",
    R"("label": "y", "family": "naive_bayes", "text": ["note"], "settings": {"distribution":
       {"age": "DISTRIBUTION_HISTOGRAM", "income": "DISTRIBUTION_PARZEN"}})",
    R"("label": "y", "family": "naive_bayes", "text": ["note"], "textbook": true,
       "settings": {"distribution": {"note": "DISTRIBUTION_BERNOULLI"}})",
};

// Two features with missing_is_evidence, and a pair table, which training on so few rows would not
// select.
constexpr const char* kScorecardWithAPair = R"({
  "format_version": 1, "classes": ["bad", "good"], "priors": [0.3, 0.7],
  "features": [{"name": "age", "number": {}, "missing_is_evidence": true},
               {"name": "home", "category": {"levels": ["own", "1"]}, "missing_is_evidence": true}],
  "scorecard": {"intercept": [1],
    "tables": [{"edges": [30, 50], "shares": [0.2, 0.4, 0.3, 0.1], "log_odds": [-1, 0, 1, -1]},
               {"shares": [0.5, 0.25, 0.25], "log_odds": [1, -1, -1]}],
    "pairs": [{"rows": {"feature": "age", "groups": [0, 1, 1, 0]},
               "columns": {"feature": "home", "groups": [0, 1, 1]},
               "log_odds": [0.5, -0.5, -0.5, 0.5]}]}})";

}  // namespace

StringTable MakeSeedRows(int rows) {
  StringTable dataset = MakeApplicants(rows, 1);
  dataset[0].insert(dataset[0].end(), {"band", "note"});
  for (int i = 1; i <= rows; ++i) {
    dataset[i].emplace_back(std::array{"low", "middle", "high"}[i / 2 % 3]);
    dataset[i].emplace_back(std::array{"new car", "old debt, old car", "$ for a café", ""}[i % 4]);
  }
  return dataset;
}

std::vector<v1::TrainOptions> MakeSeedOptions() {
  std::vector<v1::TrainOptions> seed_options;
  for (const char* options : kOptions) {
    auto& parsed =
        seed_options.emplace_back(FromJson<v1::TrainOptions>(absl::StrCat("{", options, "}")));
    if (parsed.text().empty()) parsed.add_ignore("note");
  }
  return seed_options;
}

std::vector<v1::Model> MakeSeedModels() {
  const Frame table = BuildFrame(ToTable(MakeSeedRows(48)));
  std::vector<v1::Model> models = {FromJson<v1::Model>(kScorecardWithAPair)};
  for (const v1::TrainOptions& options : MakeSeedOptions()) {
    models.push_back(UnwrapResult(TrainModel(table, options)));
  }
  return models;
}

v1::Table MakeRowsForModel(const Model& model) {
  v1::Table table;
  bool has_amount = false;
  for (const v1::Feature& feature : model.metadata().features()) {
    has_amount |= feature.name() == "amount";
    const size_t stride = table.columns_size() % 2 + 1;
    v1::Column& column = *table.add_columns();
    column.set_name(feature.name());
    if (feature.has_number()) {
      for (size_t i = 0; i < kNumbers.size(); ++i) {
        column.mutable_numbers()->add_values(kNumbers[i * stride % kNumbers.size()]);
      }
      continue;
    }
    v1::Texts& texts = *column.mutable_texts();
    *texts.mutable_dictionary() = feature.category().levels();
    texts.add_dictionary("an old car, not new");
    for (int i = 1; i <= std::ssize(kNumbers); ++i) {
      texts.add_codes(i % (texts.dictionary_size() + 1) - 1);
    }
  }
  if (has_amount) return table;
  v1::Column& amounts = *table.add_columns();
  amounts.set_name("amount");
  amounts.mutable_numbers()->mutable_values()->Resize(kNumbers.size(), 1000);
  return table;
}

google::protobuf::Struct ExtractFirstRow(const v1::Table& rows) {
  google::protobuf::Struct row;
  for (const v1::Column& column : rows.columns()) {
    google::protobuf::Value& cell = (*row.mutable_fields())[column.name()];
    if (column.has_numbers()) {
      cell.set_number_value(column.numbers().values(0));
    } else {
      cell.set_string_value(column.texts().dictionary(0));
    }
  }
  return row;
}

v1::Policy MakePolicyForModel(const Model& model) {
  static const auto kPolicyTemplate = FromJson<v1::Policy>(R"({
    "actions": [{"name": "approve"}, {"name": "reject"}, {"name": "refer"}], "unsure": "refer",
    "reasons": {"age": {"code": "R1", "text": "Age"}}})");
  static const auto kLossOnDefault =
      FromJson<google::protobuf::Value>(R"({"fixed": 10, "per_unit": 0.6, "field": "amount"})");
  v1::Policy policy = kPolicyTemplate;
  for (const std::string& name : model.classes()) {
    const auto get_loss = [&](int action) -> auto& {
      return (*policy.mutable_actions(action)->mutable_loss())[name];
    };
    const bool is_good = name == model.classes()[model.good_class()];
    is_good ? get_loss(0).set_number_value(-200) : get_loss(0).CopyFrom(kLossOnDefault);
    get_loss(1).set_number_value(is_good ? 50 : 0);
    get_loss(2).set_number_value(30);
  }
  if (model.metadata().features().empty()) return policy;
  v1::Source& source = *policy.add_sources();
  source.set_name("bureau");
  source.set_price(1);
  source.add_features(model.metadata().features(0).name());
  return policy;
}

}  // namespace minrisk::fuzz
