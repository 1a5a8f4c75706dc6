#pragma once

#include <functional>
#include <random>
#include <string>

#include "google/protobuf/message.h"

namespace minrisk::fuzz {

using Random = std::mt19937_64;

// A fuzzing engine's byte mutator, such as libFuzzer's. May be empty.
using ByteMutator = std::function<void(std::string&)>;

// Applies one small mutation at a random depth of `message`, which remains serializable. Prefers
// boundary values, and mutations that pass validation of a whole repeated field.
void MutateMessage(google::protobuf::Message& message, Random& random,
                   const ByteMutator& mutate_bytes);

}  // namespace minrisk::fuzz
