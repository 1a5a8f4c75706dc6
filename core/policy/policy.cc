#include "core/policy/policy.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk {
namespace {

using google::protobuf::Value;

constexpr int kMaxActions = 1000;

absl::StatusOr<double> ReadAmount(const Value& value) {
  if (value.has_number_value() && std::abs(value.number_value()) <= kMaxLoss) {
    return value.number_value();
  }
  return InvalidArgumentError(
      "the loss must be a finite number, such as 500 or -20, without quotes.");
}

std::vector<std::string> ListActionClasses(const v1::Action& action) {
  std::vector<std::string> classes;
  for (const auto& [name, loss] : action.loss()) classes.push_back(name);
  std::ranges::sort(classes);
  return classes;
}

absl::Status CheckSources(std::span<const v1::Source> sources) {
  std::vector<std::string> names;
  std::vector<std::string> features;
  for (const v1::Source& source : sources) {
    if (!std::isfinite(source.price()) || source.price() < 0 || source.features().empty()) {
      return InvalidArgumentError("source ", QuoteText(source.name()),
                                  " needs a finite price of 0 or more, and at least one feature.");
    }
    names.push_back(source.name());
    features.append_range(source.features());
  }
  RETURN_IF_ERROR(CheckNames("sources", names));
  return CheckNames("the list of all sources' features", features);
}

}  // namespace

absl::StatusOr<Policy> Policy::Load(const v1::Policy& serialized) {
  Policy policy;
  RETURN_IF_ERROR(serialized.class_weights().empty() ? policy.LoadActions(serialized)
                                                     : policy.LoadClassWeights(serialized));
  ASSIGN_OR_RETURN(policy.unsure_action_, policy.FindAction("unsure", serialized.unsure()));
  ASSIGN_OR_RETURN(policy.favorable_action_,
                   policy.FindAction("favourable", serialized.favourable()));
  for (const auto& [feature, wording] : serialized.reasons()) {
    if (wording.code().size() + wording.text().size() > kMaxNameBytes) {
      return InvalidArgumentError("the reason for ", QuoteText(feature), " is over ", kMaxNameBytes,
                                  " bytes long. Shorten it.");
    }
    policy.wordings_[feature] = wording;
  }
  policy.sources_.assign(serialized.sources().begin(), serialized.sources().end());
  RETURN_IF_ERROR(CheckSources(policy.sources_));
  return policy;
}

void Policy::SetClassesAsActions(std::span<const std::string> classes) {
  actions_.assign(classes.begin(), classes.end());
  classes_ = actions_;
  std::ranges::sort(classes_);
  for (const std::string& action : actions_) {
    class_of_action_.push_back(std::ranges::lower_bound(classes_, action) - classes_.begin());
    losses_.emplace_back().fixed = 1;
  }
  losses_.emplace_back();
}

absl::Status Policy::LoadClassWeights(const v1::Policy& serialized) {
  const auto& weights = serialized.class_weights();
  if (!serialized.actions().empty() || weights.size() < 2 || weights.size() > kMaxActions) {
    return InvalidArgumentError("specify actions, or class_weights for 2 to ", kMaxActions,
                                " classes: not both.");
  }
  std::vector<std::string> classes;
  for (const auto& [name, weight] : weights) classes.push_back(name);
  std::ranges::sort(classes);
  SetClassesAsActions(classes);
  for (size_t c = 0; c < classes.size(); ++c) {
    const double weight = weights.at(classes[c]);
    if (std::isnan(weight) || weight < 0 || weight > kMaxLoss) {
      return InvalidArgumentError("the weight of class ", QuoteText(classes[c]),
                                  " must be a finite number, 0 or more, and at most ", kMaxLoss,
                                  ".");
    }
    losses_[c].fixed = weight;
  }
  return CheckNames("class_weights", classes);
}

absl::Status Policy::LoadActions(const v1::Policy& serialized) {
  if (serialized.actions().empty() || serialized.actions_size() > kMaxActions) {
    return InvalidArgumentError("the policy has ", serialized.actions_size(),
                                " actions, and needs 1 to ", kMaxActions, ".");
  }
  classes_ = ListActionClasses(serialized.actions(0));
  FieldIndices field_indices;
  for (const v1::Action& action : serialized.actions()) {
    const absl::Status added = AddAction(action, field_indices);
    if (!added.ok()) return PrependLocation("action " + QuoteText(action.name()), added);
  }
  return CheckNames("actions", actions_);
}

absl::StatusOr<std::optional<size_t>> Policy::FindAction(absl::string_view role,
                                                         const std::string& name) const {
  if (name.empty()) return std::nullopt;
  const auto found = std::ranges::find(actions_, name);
  if (found != actions_.end()) return found - actions_.begin();
  return InvalidArgumentError(role, " is ", QuoteText(name), ", which is not one of the actions ",
                              QuoteTexts(actions_), ".", FormatSpellingHint(name, actions_));
}

const v1::Wording* Policy::FindWording(const std::string& feature) const {
  const auto found = wordings_.find(feature);
  return found == wordings_.end() ? nullptr : &found->second;
}

std::vector<std::string> Policy::ListUnmatchedWordings(
    std::span<const std::string> features) const {
  std::vector<std::string> unmatched;
  for (const auto& [name, unused] : wordings_) {
    if (!std::ranges::contains(features, name)) unmatched.push_back(name);
  }
  std::ranges::sort(unmatched);
  return unmatched;
}

absl::Status Policy::AddAction(const v1::Action& action, FieldIndices& field_indices) {
  const std::vector<std::string> classes = ListActionClasses(action);
  if (classes.size() < 2)
    return InvalidArgumentError("specify a loss for each class, two or more.");
  if (classes != classes_) {
    return InvalidArgumentError("it has losses for ", QuoteTexts(classes),
                                ", but the first action for ", QuoteTexts(classes_),
                                ". Specify a loss for every action and class.");
  }
  actions_.push_back(action.name());
  for (const std::string& name : classes_) {
    const absl::StatusOr<Loss> loss = ReadLoss(action.loss().at(name), field_indices);
    if (!loss.ok()) return PrependLocation("class " + QuoteText(name), loss.status());
    losses_.push_back(*loss);
  }
  return absl::OkStatus();
}

absl::StatusOr<Policy::Loss> Policy::ReadLoss(const Value& value, FieldIndices& field_indices) {
  Loss loss;
  if (!value.has_struct_value()) {
    ASSIGN_OR_RETURN(loss.fixed, ReadAmount(value));
    return loss;
  }
  const auto& members = value.struct_value().fields();
  for (const auto& [key, member] : members) {
    if (key == "fixed") {
      ASSIGN_OR_RETURN(loss.fixed, ReadAmount(member));
    } else if (key == "per_unit") {
      ASSIGN_OR_RETURN(loss.per_unit, ReadAmount(member));
    } else if (key == "field") {
      if (member.string_value().empty())
        return InvalidArgumentError("field must be a name, such as \"amount\".");
      loss.field = field_indices.try_emplace(member.string_value(), fields_.size()).first->second;
      if (loss.field == fields_.size()) fields_.push_back(member.string_value());
    } else {
      return InvalidArgumentError("a loss has no key ", QuoteText(key),
                                  ". Its keys are fixed, per_unit and field.");
    }
  }
  if (members.empty() || members.contains("per_unit") != loss.field.has_value()) {
    return InvalidArgumentError(
        R"(specify per_unit and field together: {"per_unit": 0.6, "field": "amount"}.)");
  }
  return loss;
}

Policy Policy::MakeZeroOne(std::span<const std::string> classes) {
  Policy policy;
  policy.SetClassesAsActions(classes);
  return policy;
}

absl::StatusOr<std::vector<size_t>> Policy::MatchClasses(
    std::span<const std::string> model_classes) const {
  std::vector<size_t> indices(classes_.size());
  bool is_same_set = classes_.size() == model_classes.size();
  for (size_t c = 0; c < model_classes.size() && is_same_set; ++c) {
    const auto found = std::ranges::lower_bound(classes_, model_classes[c]);
    is_same_set = found != classes_.end() && *found == model_classes[c];
    if (is_same_set) indices[c] = found - classes_.begin();
  }
  if (is_same_set) return indices;
  return InvalidArgumentError("the policy has losses for the classes ", QuoteTexts(classes_),
                              ", but the model's classes are ", QuoteTexts(model_classes),
                              ". Specify each action's loss for exactly those.");
}

}  // namespace minrisk
