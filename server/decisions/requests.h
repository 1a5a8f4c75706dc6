// Request parsing shared by the decision log RPCs.
#pragma once

#include <string>

#include "absl/time/time.h"
#include "google/protobuf/timestamp.pb.h"
#include "server/base/names.h"
#include "server/registry/model_cache.h"
#include "server/store/decision_records.h"

namespace minrisk::server {

// Fails unless `name` is that of a model, with no version or alias.
inline absl::Status RequireExistingModel(ModelCache& models, const std::string& name) {
  RETURN_IF_ERROR(CheckName("model", name));
  return models.GetSnapshotFor(name)->ResolveReference(name).status();
}

// A cursor at the start of the period of a message that has the fields start_time and end_time.
template <typename Period>
LogCursor MakePeriodCursor(const Period& period) {
  const auto to_time = [](const google::protobuf::Timestamp& time) {
    return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
  };
  return {.start = to_time(period.start_time()),
          .after = {},
          .end = period.has_end_time() ? to_time(period.end_time()) : absl::InfiniteFuture()};
}

}  // namespace minrisk::server
