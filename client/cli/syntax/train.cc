#include "client/cli/syntax/grammar.h"

namespace minrisk::cli {

void AddTrainCommand(const CommandGroup& root) {
  auto& arguments = root.MakeArgument<TrainArguments>();
  CLI::App* train = root.AddCommand(
      "train", "Train a new version of a model from a file",
      "train credit loans.csv --label outcome --family gmm --set covariance=diagonal",
      RunTrainCommand, arguments);
  train->add_option("MODEL", arguments.model, kModelHelp)->required();
  AddFileArgument(train, arguments.file);
  CLI::Option* label =
      train->add_option("--label", arguments.label, "The column of classes")->type_name("COLUMN");
  train->add_flag("--no-label", arguments.no_label, "Learn one density, for clusters and outliers")
      ->excludes(label);
  train->parse_complete_callback([&arguments, label] {
    if (label->empty() && !arguments.no_label) throw CLI::RequiredError("--label or --no-label");
  });
  train->add_option("--family", arguments.family,
                    "scorecard (the default), naive_bayes (that with --text), lda, qda, gmm "
                    "(that with --no-label), parzen, knn, logistic or auto");
  AddPolicyOption(train, arguments.policy)
      ->description("For auto: compare by the cost of a stored policy or a JSON file");
  train->add_option("--weight", arguments.weight, "A column of row weights")->type_name("COLUMN");
  AddRepeatableOption(train, "--ignore", arguments.ignore, "COLUMN",
                      "A column to exclude from training");
  AddRepeatableOption(train, "--categorical", arguments.categorical, "COLUMN",
                      "A categorical column; each distinct raw value is a level");
  AddRepeatableOption(train, "--text", arguments.text, "COLUMN",
                      "A column of free text, read as words");
  AddRepeatableOption(train, "--audit", arguments.audit, "COLUMN",
                      "A column to exclude from training and group evaluation metrics by");
  AddRepeatableOption(train, "--set", arguments.settings, "KEY=VALUE",
                      "A setting of the family, such as monotone.income=increasing");
  train->add_flag("--textbook", arguments.textbook, "Plain maximum likelihood, with no smoothing");
  train->add_flag("--promote", arguments.promote, "Serve the new version at once");
}

}  // namespace minrisk::cli
