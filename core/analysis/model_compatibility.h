// Whether one version of a model can replace another without changing what requests and responses
// mean.
//
// Both arguments are model metadata (Model::outline). Each function returns one clause per
// difference, in which "it" is `candidate`, and none for an ordinary retraining.
#pragma once

#include <string>
#include <vector>

#include "minrisk/v1/model.pb.h"

namespace minrisk {

// Compares the type, unit and training distribution of each feature that both versions have.
std::vector<std::string> FindInputIncompatibilities(const v1::Model& current,
                                                    const v1::Model& candidate);

// Also compares the classes, the required features, the meaning of the score, the base rate and the
// direction of each feature's effect.
std::vector<std::string> FindModelIncompatibilities(const v1::Model& current,
                                                    const v1::Model& candidate);

}  // namespace minrisk
