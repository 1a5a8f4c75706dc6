#include "server/open_inference/inputs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/base/limits.h"
#include "server/open_inference/raw.h"

namespace minrisk::server {
namespace {

using TensorContents = oip::InferTensorContents;
using Tensor = oip::ModelInferRequest::InferInputTensor;

// A tensor with a validated shape, and its destination columns.
struct TensorInput {
  size_t size() const { return row_count * columns.size(); }

  const TensorContents& contents;
  const std::string* raw;  // Null if the data is in `contents`.
  size_t row_count;
  std::vector<v1::Column*> columns;
};

struct Float16 {
  explicit operator double() const {
    const int exponent = (bits >> 10) & 0x1F;
    const int fraction = bits & 0x3FF;
    double size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction | 0x400, exponent - 25);
    if (exponent == 0x1F)
      size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    return bits >> 15 == 0 ? size : -size;
  }
  uint16_t bits;
};

struct BFloat16 {
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

absl::Status CheckSize(const TensorInput& input, size_t element_bytes, size_t element_count) {
  if (input.raw == nullptr) {
    if (element_count == input.size()) return absl::OkStatus();
    return InvalidArgumentError("its shape requires ", input.size(),
                                " elements of its datatype, but it has ", element_count, ".");
  }
  if (input.raw->size() == input.size() * element_bytes) return absl::OkStatus();
  return InvalidArgumentError("its shape and datatype require ", input.size() * element_bytes,
                              " bytes, but it has ", input.raw->size(), ".");
}

template <typename At>
void FillNumbers(const TensorInput& input, const At& at) {
  std::vector<double*> columns;
  for (v1::Column* column : input.columns) {
    auto& values = *column->mutable_numbers()->mutable_values();
    values.Resize(static_cast<int>(input.row_count), 0);
    columns.push_back(values.mutable_data());
  }
  for (size_t row = 0, index = 0; row < input.row_count; ++row) {
    for (double* column : columns) column[row] = static_cast<double>(at(index++));
  }
}

template <typename Raw, typename ListElement>
absl::Status ReadNumbers(const TensorInput& input,
                         const google::protobuf::RepeatedField<ListElement>& list) {
  RETURN_IF_ERROR(CheckSize(input, sizeof(Raw), list.size()));
  if (input.raw == nullptr) {
    FillNumbers(input, [elements = list.data()](size_t i) { return elements[i]; });
  } else {
    FillNumbers(input,
                [bytes = input.raw->data()](size_t i) { return ReadRawElement<Raw>(bytes, i); });
  }
  return absl::OkStatus();
}

struct NumericType {
  absl::string_view name;
  absl::Status (*read)(const TensorInput&);
};

#define MINRISK_NUMBER_TYPE(name, Raw, list)                                                      \
  NumericType {                                                                                   \
    name, [](const TensorInput& input) { return ReadNumbers<Raw>(input, input.contents.list()); } \
  }
constexpr std::array kNumericTypes = {
    MINRISK_NUMBER_TYPE("FP64", double, fp64_contents),
    MINRISK_NUMBER_TYPE("FP32", float, fp32_contents),
    MINRISK_NUMBER_TYPE("FP16", Float16, fp32_contents),
    MINRISK_NUMBER_TYPE("BF16", BFloat16, fp32_contents),
    MINRISK_NUMBER_TYPE("INT64", int64_t, int64_contents),
    MINRISK_NUMBER_TYPE("INT32", int32_t, int_contents),
    MINRISK_NUMBER_TYPE("INT16", int16_t, int_contents),
    MINRISK_NUMBER_TYPE("INT8", int8_t, int_contents),
    MINRISK_NUMBER_TYPE("UINT64", uint64_t, uint64_contents),
    MINRISK_NUMBER_TYPE("UINT32", uint32_t, uint_contents),
    MINRISK_NUMBER_TYPE("UINT16", uint16_t, uint_contents),
    MINRISK_NUMBER_TYPE("UINT8", uint8_t, uint_contents),
};

const NumericType* FindNumericType(absl::string_view datatype) {
  const auto* found = std::ranges::find(kNumericTypes, datatype, &NumericType::name);
  return found == kNumericTypes.end() ? nullptr : found;
}

// `next` returns each element in order, or nullopt at the end of the data.
template <typename Next>
absl::Status FillTexts(const TensorInput& input, const Next& next) {
  std::vector<absl::flat_hash_map<absl::string_view, int32_t>> codes(input.columns.size());
  for (v1::Column* column : input.columns) column->mutable_texts();
  for (size_t row = 0; row < input.row_count; ++row) {
    for (size_t c = 0; c < codes.size(); ++c) {
      const std::optional<absl::string_view> text = next();
      if (!text) return InvalidArgumentError("its bytes end within row ", row + 1, ".");
      v1::Texts& texts = *input.columns[c]->mutable_texts();
      const auto [entry, is_new] =
          codes[c].try_emplace(*text, text->empty() ? -1 : texts.dictionary_size());
      if (is_new && !text->empty()) {
        if (!IsUtf8(*text)) return InvalidArgumentError("row ", row + 1, " is not text in UTF-8.");
        texts.add_dictionary(std::string(*text));
      }
      texts.add_codes(entry->second);
    }
  }
  return absl::OkStatus();
}

absl::Status ReadTexts(const TensorInput& input) {
  if (input.raw == nullptr) {
    RETURN_IF_ERROR(CheckSize(input, 0, input.contents.bytes_contents_size()));
    int index = 0;
    return FillTexts(input,
                     [&]() -> absl::string_view { return input.contents.bytes_contents(index++); });
  }
  absl::string_view remaining = *input.raw;
  RETURN_IF_ERROR(FillTexts(input, [&] { return ConsumeRawText(remaining); }));
  if (remaining.empty()) return absl::OkStatus();
  return InvalidArgumentError("it has ", remaining.size(), " bytes more than its shape requires.");
}

// As in a minrisk.v1 row, a boolean is the level "true" or "false".
absl::Status ReadBooleans(const TensorInput& input) {
  RETURN_IF_ERROR(CheckSize(input, 1, input.contents.bool_contents_size()));
  int index = 0;
  return FillTexts(input, [&]() -> absl::string_view {
    const int at = index++;
    const bool value = input.raw ? (*input.raw)[at] != 0 : input.contents.bool_contents(at);
    return value ? "true" : "false";
  });
}

bool IsMatrix(const oip::ModelInferRequest& request, const Tensor& tensor) {
  return tensor.shape_size() == 2 && (tensor.shape(1) != 1 || request.inputs_size() == 1);
}

class TableBuilder {
 public:
  explicit TableBuilder(v1::Table& table) : table_(table) {}

  absl::Status AddTensor(const Tensor& tensor, const std::string* raw,
                         std::span<const std::string> names) {
    RETURN_IF_ERROR(ValidateShapeAndCountCells(tensor, names));
    TensorInput input{tensor.contents(), raw, static_cast<size_t>(tensor.shape(0)), {}};
    for (const std::string& name : names) {
      input.columns.emplace_back(table_.add_columns())->set_name(name);
    }
    if (const NumericType* type = FindNumericType(tensor.datatype())) return type->read(input);
    if (tensor.datatype() == "BYTES") return ReadTexts(input);
    if (tensor.datatype() == "BOOL") return ReadBooleans(input);
    return InvalidArgumentError("its datatype is ", QuoteText(tensor.datatype()),
                                ". Specify one of the protocol's, such as FP64 or BYTES.");
  }

 private:
  absl::Status ValidateShapeAndCountCells(const Tensor& tensor,
                                          std::span<const std::string> names) {
    const int rank = tensor.shape_size();
    if (rank < 1 || rank > 2 || tensor.shape(0) < 0 || (rank == 2 && tensor.shape(1) < 1)) {
      return InvalidArgumentError("its shape must be [rows] or [rows, columns].");
    }
    const int64_t width = rank == 2 ? tensor.shape(1) : 1;
    if (width != std::ssize(names)) {
      return InvalidArgumentError("it has ", width, " columns, but needs these ", names.size(),
                                  ": ", QuoteTexts(names),
                                  R"(. Name others in the parameter "columns".)");
    }
    if (tensor.shape(0) > remaining_cells_ / width ||
        table_.columns_size() + width > kMaxTensorColumns) {
      return ResourceExhaustedError("a request may have ", kMaxTensorCells, " cells, in ",
                                    kMaxTensorColumns, " columns. Send less at once.");
    }
    remaining_cells_ -= tensor.shape(0) * width;
    return absl::OkStatus();
  }

  v1::Table& table_;
  int64_t remaining_cells_ = kMaxTensorCells;
};

}  // namespace

bool IsNumericType(absl::string_view datatype) { return FindNumericType(datatype) != nullptr; }

bool HasMatrix(const oip::ModelInferRequest& request) {
  return std::ranges::any_of(request.inputs(),
                             [&](const Tensor& tensor) { return IsMatrix(request, tensor); });
}

absl::Status ReadInputs(const oip::ModelInferRequest& request,
                        std::span<const std::string> matrix_columns, v1::Table& table) {
  TableBuilder builder(table);
  const auto& raw_contents = request.raw_input_contents();
  int next_raw_index = 0;
  for (const Tensor& tensor : request.inputs()) {
    // The protocol requires all inputs or none to be raw, but the kserve client mixes them.
    const bool is_raw = next_raw_index < raw_contents.size() &&
                        (raw_contents.size() == request.inputs_size() || !tensor.has_contents());
    const absl::Status add_status = builder.AddTensor(
        tensor, is_raw ? &raw_contents[next_raw_index++] : nullptr,
        IsMatrix(request, tensor) ? matrix_columns : std::span(&tensor.name(), 1));
    if (!add_status.ok())
      return PrependLocation(absl::StrCat("input ", QuoteText(tensor.name())), add_status);
  }
  if (next_raw_index == raw_contents.size()) return absl::OkStatus();
  return InvalidArgumentError("the request has ", raw_contents.size(), " raw contents for ",
                              next_raw_index, " raw inputs.");
}

}  // namespace minrisk::server
