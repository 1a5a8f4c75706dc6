// Small models of every type, and valid requests for any model.
#pragma once

#include <string>
#include <vector>

#include "core/models/model.h"
#include "minrisk/v1/inference.pb.h"
#include "minrisk/v1/options.pb.h"
#include "tests/core/support.h"

namespace minrisk::fuzz {

// Returns applicants with a column of each type, the label "y", and a three-class label "band".
StringTable MakeSeedRows(int rows);

// Returns training options for MakeSeedRows that cover every family and serialized model type.
std::vector<v1::TrainOptions> MakeSeedOptions();

std::vector<v1::Model> MakeSeedModels();

// Returns rows for `model` with typical, extreme, missing and unseen values. The first row has only
// typical values. All rows also have the field "amount".
v1::Table MakeRowsForModel(const Model& model);

// Returns the first row of `rows`.
google::protobuf::Struct ExtractFirstRow(const v1::Table& rows);

// Returns a policy for `model` that uses "amount", with the first feature as the source "bureau".
v1::Policy MakePolicyForModel(const Model& model);

}  // namespace minrisk::fuzz
