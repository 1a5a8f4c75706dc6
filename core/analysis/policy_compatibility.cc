#include "core/analysis/policy_compatibility.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/base/errors.h"
#include "core/schema/cell.h"
#include "core/schema/levels.h"

namespace minrisk {
namespace {

std::vector<std::string> ListClasses(const v1::Model& model) {
  return {model.classes().begin(), model.classes().end()};
}

// A model's features, by name. Borrows the model.
class FeatureIndex {
 public:
  explicit FeatureIndex(const v1::Model& model) {
    for (const v1::Feature& feature : model.features()) {
      names_.push_back(feature.name());
      features_[feature.name()] = &feature;
    }
  }

  const std::vector<std::string>& names() const { return names_; }

  // Null if there is no such feature.
  const v1::Feature* FindFeature(absl::string_view name) const {
    const auto found = features_.find(name);
    return found == features_.end() ? nullptr : found->second;
  }

 private:
  std::vector<std::string> names_;
  absl::flat_hash_map<absl::string_view, const v1::Feature*> features_;
};

std::string FormatSuggestion(const std::string* name) {
  return name == nullptr ? "" : absl::StrCat(" (did you mean ", QuoteText(*name), "?)");
}

bool HasNumericValues(const v1::Feature& feature) {
  return !feature.has_text() &&
         std::ranges::all_of(feature.category().levels(), [](const std::string& level) {
           return ParseNumber(level).has_value();
         });
}

// A field or a source's feature that fails every request that uses it.
struct InputError {
  std::string input;  // Describes the input, independently of the model.
  std::string cause;
};

std::vector<InputError> FindInputErrors(const Policy& policy, const FeatureIndex& features) {
  std::vector<InputError> errors;
  for (const std::string& field : policy.fields()) {
    const v1::Feature* feature = features.FindFeature(field);
    if (feature == nullptr || HasNumericValues(*feature)) continue;
    errors.push_back({.input = "a loss depends on " + QuoteText(field), .cause = "not numeric"});
  }
  for (const v1::Source& source : policy.sources()) {
    for (const std::string& name : source.features()) {
      const v1::Feature* feature = features.FindFeature(name);
      if (feature != nullptr && !feature->has_text()) continue;
      errors.push_back({.input = absl::StrCat("the source ", QuoteText(source.name()), " lists ",
                                              QuoteText(name)),
                        .cause = feature == nullptr ? "not a feature" : "free text"});
      // One misspelt name gets a suggestion. The search is too slow for thousands.
      if (feature == nullptr && errors.size() == 1) {
        errors.back().cause += FormatSuggestion(FindNearestName(name, features.names()));
      }
    }
  }
  return errors;
}

// A clause for each of `errors` whose input is not among `existing_errors`.
std::vector<std::string> DescribeNewErrors(absl::string_view prefix,
                                           std::span<const InputError> existing_errors,
                                           std::span<const InputError> errors) {
  absl::flat_hash_set<absl::string_view> existing_inputs;
  for (const InputError& error : existing_errors) existing_inputs.insert(error.input);
  std::vector<std::string> clauses;
  for (const InputError& error : errors) {
    if (existing_inputs.contains(error.input)) continue;
    clauses.push_back(absl::StrCat(prefix, error.input, ", which is ", error.cause));
  }
  return clauses;
}

// Callers send the model's features and the current revision's fields. A first revision has no
// callers, so only a misspelt column name is a problem.
void CheckLossFields(const PolicyChange& change, const v1::Model& model,
                     const FeatureIndex& features, std::vector<std::string>& problems) {
  std::vector<std::string> columns = features.names();
  const auto& ignored = model.training().options().ignore();
  columns.append_range(ignored);
  if (change.current != nullptr) {
    columns.append_range(change.current->fields());
  }
  for (const std::string& field : change.candidate.fields()) {
    if (features.FindFeature(field) != nullptr) continue;
    const bool is_column = std::ranges::contains(columns, field);
    const std::string* suggestion = is_column ? nullptr : FindNearestName(field, columns);
    const bool is_problem = change.current == nullptr
                                ? suggestion != nullptr
                                : !std::ranges::contains(change.current->fields(), field);
    if (!is_problem) continue;
    problems.push_back(absl::StrCat("it needs the field ", QuoteText(field),
                                    ", which callers need not send", FormatSuggestion(suggestion)));
    return;  // As in FindInputErrors, the search for suggestions must stay short.
  }
}

// A policy may have wordings for features that a version lacks. A new name that nearly matches a
// feature with no wording is a misspelling, and that feature's reasons would have no code.
void CheckWordings(const PolicyChange& change, const FeatureIndex& features,
                   std::vector<std::string>& problems) {
  constexpr int kMaxSearchCount = 100;
  int search_count = 0;
  for (const std::string& name : change.candidate.ListUnmatchedWordings(features.names())) {
    if (change.current != nullptr && change.current->FindWording(name) != nullptr) continue;
    if (++search_count > kMaxSearchCount) return;
    const std::string* suggestion = FindNearestName(name, features.names());
    if (suggestion == nullptr || change.candidate.FindWording(*suggestion) != nullptr) continue;
    problems.push_back(absl::StrCat("it has a reason for ", QuoteText(name),
                                    ", which is not a feature", FormatSuggestion(suggestion)));
  }
}

const v1::Source* FindSource(const Policy& policy, const std::string& name) {
  const auto found = std::ranges::find(policy.sources(), name, &v1::Source::name);
  return found == policy.sources().end() ? nullptr : &*found;
}

// A caller that names a source in `unfetched` omits its features.
void CheckUnfetchedSource(const PolicyChange& change, const std::string& name,
                          const FeatureIndex& features, std::vector<std::string>& problems) {
  const v1::Source* old_source =
      change.current == nullptr ? nullptr : FindSource(*change.current, name);
  if (old_source == nullptr) return;
  const v1::Source* new_source = FindSource(change.candidate, name);
  if (new_source == nullptr) {
    problems.push_back(
        absl::StrCat("it lacks the source ", QuoteText(name), ", which callers name in unfetched"));
    return;
  }
  for (const std::string& feature : old_source->features()) {
    if (features.FindFeature(feature) == nullptr ||
        std::ranges::contains(new_source->features(), feature)) {
      continue;
    }
    problems.push_back(absl::StrCat("its source ", QuoteText(name), " lacks ", QuoteText(feature),
                                    ", which callers omit when they name it in unfetched"));
  }
}

}  // namespace

bool HasSameClasses(const Policy& policy, const v1::Model& model) {
  return policy.MatchClasses(ListClasses(model)).ok();
}

std::vector<std::string> FindBrokenPolicyInputs(const std::string& policy_name,
                                                const Policy& policy, const v1::Model& current,
                                                const v1::Model& candidate) {
  if (!HasSameClasses(policy, current) || !HasSameClasses(policy, candidate)) return {};
  return DescribeNewErrors(absl::StrCat("in the policy ", policy_name, ", "),
                           FindInputErrors(policy, FeatureIndex(current)),
                           FindInputErrors(policy, FeatureIndex(candidate)));
}

bool IsRelevantModel(const PolicyChange& change, const v1::Model& model) {
  if (change.current != nullptr) {
    if (HasSameClasses(*change.current, model)) return true;
    if (std::ranges::equal(change.current->classes(), change.candidate.classes())) return false;
  }
  const std::vector<std::string> classes = ListClasses(model);
  return std::ranges::any_of(change.candidate.classes(), [&](const std::string& name) {
    return MatchClass(name, classes).has_value();
  });
}

std::vector<std::string> FindPolicyIncompatibilities(
    const PolicyChange& change, const v1::Model& model,
    std::span<const std::string> unfetched_sources) {
  const FeatureIndex features(model);
  std::vector<InputError> existing_errors;
  if (change.current != nullptr) existing_errors = FindInputErrors(*change.current, features);
  std::vector<std::string> problems =
      DescribeNewErrors("", existing_errors, FindInputErrors(change.candidate, features));
  if (!HasSameClasses(change.candidate, model)) {
    problems.insert(problems.begin(),
                    absl::StrCat("its classes are ", QuoteTexts(change.candidate.classes()),
                                 " instead of ", QuoteTexts(ListClasses(model))));
  }
  CheckLossFields(change, model, features, problems);
  CheckWordings(change, features, problems);
  for (const std::string& name : unfetched_sources) {
    CheckUnfetchedSource(change, name, features, problems);
  }
  return problems;
}

}  // namespace minrisk
