// A fuzz target is a list of seeds. A seed is a list of messages and the function that checks them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "tests/fuzz/mutator.h"

namespace minrisk::fuzz {

// An input is a one-byte seed index followed by length-delimited messages.
class FuzzTarget {
 public:
  // `check` takes arguments of the same types as `messages`, returns whether the code under test
  // accepted them, and throws if an invariant is violated.
  template <typename Check, typename... MessageTypes>
  void AddSeed(Check check, const MessageTypes&... messages) {
    Seed& seed = seeds_.emplace_back();
    (seed.messages.push_back(std::make_unique<MessageTypes>(messages)), ...);
    seed.check = [check](const Messages& arguments) {
      return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        return check(static_cast<const MessageTypes&>(*arguments[kIndex])...);
      }(std::index_sequence_for<MessageTypes...>());
    };
  }

  std::vector<std::string> EncodeSeeds() const;

  // These accept arbitrary bytes as `input`.
  bool CheckInput(absl::string_view input) const;
  std::string MutateInput(absl::string_view input, uint64_t seed,
                          const ByteMutator& mutate_bytes) const;
  std::string DescribeInput(absl::string_view input) const;

 private:
  using Messages = std::vector<std::unique_ptr<google::protobuf::Message>>;

  struct Seed {
    Messages messages;
    std::function<bool(const Messages&)> check;
  };

  size_t GetSeedIndex(absl::string_view input) const;
  Messages DecodeInput(absl::string_view input) const;
  static std::string EncodeInput(size_t seed, const Messages& messages);

  std::vector<Seed> seeds_;
};

// Returns the factory of each registered target, keyed by target name.
std::map<std::string, FuzzTarget (*)()>& GetTargetFactories();

// Registers a target. Define one instance per target.
struct TargetRegistration {
  TargetRegistration(const char* name, FuzzTarget (*factory)()) noexcept {
    GetTargetFactories()[name] = factory;
  }
};

// Throws an error that names `invariant` if `condition` is false.
void RequireInvariant(bool condition, absl::string_view invariant);

// Returns whether `status` is OK. Throws unless it is OK or a client error with a valid message.
bool IsAccepted(const absl::Status& status);

// Throws unless `status` is OK.
void RequireOk(const absl::Status& status);

// Throws unless `message` can be serialized and parsed.
void RequireSerializable(const google::protobuf::Message& message);

}  // namespace minrisk::fuzz
