#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/score_file.h"
#include "client/cli/output/table_writer.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

constexpr int64_t kMaxChunkRows = 8192;

// Returns the feature names, then for a labeled model the name of the training label.
std::vector<std::string> MakeSampleHeader(const v1::Model& metadata) {
  std::vector<std::string> header;
  for (const v1::Feature& feature : metadata.features()) header.push_back(feature.name());
  if (!HasLabel(metadata)) return header;
  const std::string& label = metadata.training().options().label();
  std::string name = label.empty() ? "class" : label;
  while (std::ranges::contains(header, name)) name += "_";
  header.push_back(name);
  return header;
}

void WriteCell(const v1::Column& column, int row, TableWriter& out) {
  if (column.has_texts()) {
    out.AddText(GetTextCell(column.texts(), row));
  } else if (const double value = column.numbers().values(row); std::isnan(value)) {
    out.AddText("");
  } else {
    out.AddNumber(value);
  }
}

}  // namespace

absl::Status RunSampleCommand(const Client& client, const SampleArguments& arguments) {
  ASSIGN_OR_RETURN(const v1::Version version, client.GetVersion(arguments.model));
  v1::SampleRequest request;
  request.set_model(FormatPinnedName(version));
  request.set_seed(arguments.seed);
  request.set_class_name(arguments.class_name);

  TableWriter out(MakeSampleHeader(version.outline()));
  for (int64_t chunk_row_count = kMaxChunkRows; out.rows_written() < arguments.count;) {
    request.set_row_offset(out.rows_written());
    request.set_count(
        static_cast<int>(std::min(chunk_row_count, arguments.count - out.rows_written())));
    const absl::StatusOr<v1::SampleResponse> chunk = client.Sample(request);
    // The size of a row depends on the model's strings, so only the server can check the limit.
    if (absl::IsResourceExhausted(chunk.status()) && request.count() > 1) {
      chunk_row_count = request.count() / 2;
      continue;
    }
    if (!chunk.ok()) return AppendWrittenRowCount(chunk.status(), out);
    for (int row = 0; row < request.count(); ++row) {
      for (const v1::Column& column : chunk->rows().columns()) WriteCell(column, row, out);
      if (HasLabel(version.outline())) out.AddText(GetTextCell(chunk->classes(), row));
    }
    RETURN_IF_ERROR(out.FlushBuffer());
  }
  return absl::OkStatus();
}

}  // namespace minrisk::cli
