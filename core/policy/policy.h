#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "minrisk/v1/policy.pb.h"

namespace minrisk {

// Losses and amounts stay below this, so that every risk is finite.
inline constexpr double kMaxLoss = 1e100;

// A validated policy, usable with any model that has the same classes. Immutable.
class Policy {
 public:
  // fixed + per_unit * (the row's value of fields()[field]).
  struct Loss {
    double fixed = 0;
    double per_unit = 0;
    std::optional<size_t> field;
  };

  // InvalidArgument names a non-finite loss, a duplicate action, an action whose classes differ
  // from the others', an `unsure_action` or `favorable_action` action that is not listed, or an
  // invalid source.
  static absl::StatusOr<Policy> Load(const v1::Policy& serialized);

  // Returns the policy whose actions are `classes`, each with a loss of 1 for a misclassification.
  static Policy MakeZeroOne(std::span<const std::string> classes);

  // The actions' names, in their serialized order.
  std::span<const std::string> actions() const { return actions_; }

  // The classes' names, sorted.
  std::span<const std::string> classes() const { return classes_; }

  // The fields of a row on which losses depend.
  std::span<const std::string> fields() const { return fields_; }

  // The index of the action for flagged rows, if the policy specifies one.
  std::optional<size_t> unsure_action() const { return unsure_action_; }

  // The index of the favorable action, if the policy specifies one.
  std::optional<size_t> favorable_action() const { return favorable_action_; }

  // Returns the policy's reason code and text for `feature`, or null.
  const v1::Wording* FindWording(const std::string& feature) const;

  // Returns the sorted names that have a v1::Wording but are not in `features`.
  std::vector<std::string> ListUnmatchedWordings(std::span<const std::string> features) const;

  std::span<const v1::Source> sources() const { return sources_; }

  const Loss& loss(size_t action, size_t class_index) const {
    if (class_of_action_.empty()) return losses_[action * classes_.size() + class_index];
    return losses_[class_of_action_[action] == class_index ? classes_.size() : class_index];
  }

  // For each of `model_classes`, its index in classes(). InvalidArgument names the difference if
  // they are not the same set.
  absl::StatusOr<std::vector<size_t>> MatchClasses(
      std::span<const std::string> model_classes) const;

 private:
  // From a field's name to its index in fields_.
  using FieldIndices = absl::flat_hash_map<std::string, size_t>;

  // Makes each of `classes` an action, with a loss of 1 in every other class.
  void SetClassesAsActions(std::span<const std::string> classes);
  absl::Status LoadClassWeights(const v1::Policy& serialized);
  absl::Status LoadActions(const v1::Policy& serialized);
  absl::Status AddAction(const v1::Action& action, FieldIndices& field_indices);
  absl::StatusOr<std::optional<size_t>> FindAction(absl::string_view role,
                                                   const std::string& name) const;
  absl::StatusOr<Loss> ReadLoss(const google::protobuf::Value& value, FieldIndices& field_indices);

  std::vector<std::string> actions_;
  std::vector<std::string> classes_;
  std::vector<std::string> fields_;
  // The loss matrix, by action. If the actions are the classes, its size is linear instead: a loss
  // per class, and then the zero loss of the correct action.
  std::vector<Loss> losses_;
  // If the actions are the classes, each one's index in classes_. Otherwise empty.
  std::vector<size_t> class_of_action_;
  std::optional<size_t> unsure_action_;
  std::optional<size_t> favorable_action_;
  absl::flat_hash_map<std::string, v1::Wording> wordings_;
  std::vector<v1::Source> sources_;
};

}  // namespace minrisk
