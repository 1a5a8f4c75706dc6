#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "absl/strings/match.h"
#include "server/http/json_document.h"
#include "server/http/v2_body.h"

namespace minrisk::server {
namespace {

using ParameterMap = google::protobuf::Map<std::string, oip::InferParameter>;
using Tensor = oip::ModelInferRequest::InferInputTensor;

std::string GetJsonString(json::value value) { return std::string(value.get_string().value()); }

// Skips null members, which the protocol treats as absent.
template <typename Read>
absl::Status ForEachNonNullMember(json::object object, const Read& read) {
  for (json::field member : object) {
    const absl::string_view key = ToStringView(member.unescaped_key());
    if (!member.value().is_null()) RETURN_IF_ERROR(read(key, member.value()));
  }
  return absl::OkStatus();
}

absl::Status ReadParameters(json::value object, ParameterMap& parameters) {
  return ForEachNonNullMember(object.get_object(), [&](absl::string_view key, json::value value) {
    oip::InferParameter& parameter = parameters[std::string(key)];
    const JsonType type = value.type();
    if (type == JsonType::string) parameter.set_string_param(GetJsonString(value));
    if (type == JsonType::boolean) parameter.set_bool_param(value.get_bool());
    if (type == JsonType::number) parameter.set_double_param(value.get_double());
    return absl::OkStatus();
  });
}

// NaN is not JSON, but Python's json module and tritonclient write it for a missing value.
bool IsNanLiteral(json::value value) {
  const absl::string_view token = ToStringView(value.raw_json_token());
  return absl::StartsWith(token, "N") && absl::StripTrailingAsciiWhitespace(token) == "NaN";
}

// JSON has one numeric type, so numbers are stored as FP64 and all other values as BYTES.
class TensorDataReader {
 public:
  explicit TensorDataReader(Tensor& tensor)
      : is_numeric_(IsNumericType(tensor.datatype())),
        is_boolean_(tensor.datatype() == "BOOL"),
        is_integer_(absl::StrContains(tensor.datatype(), "INT")),
        contents_(*tensor.mutable_contents()) {
    if (is_numeric_) tensor.set_datatype("FP64");
    if (is_boolean_) tensor.set_datatype("BYTES");
  }

  // `data` is a flat array or an array of rows.
  absl::Status ReadData(json::value data) {
    for (json::value item : data.get_array()) {
      int64_t length = kNotARow;
      if (IsNanLiteral(item) || item.type() != JsonType::array) {
        RETURN_IF_ERROR(ReadElement(item));
      } else {
        length = 0;
        for (json::value element : item.get_array()) {
          RETURN_IF_ERROR(ReadElement(element));
          ++length;
        }
      }
      if (row_length_.value_or(length) != length)
        return InvalidArgumentError("its rows differ in length.");
      row_length_ = length;
    }
    return absl::OkStatus();
  }

  absl::Status CheckRowLength(const Tensor& tensor) const {
    const int64_t width = tensor.shape_size() == 2 ? tensor.shape(1) : 1;
    if (row_length_.value_or(kNotARow) == kNotARow || row_length_ == width) return absl::OkStatus();
    return InvalidArgumentError("its rows have ", *row_length_, " elements, but its shape says ",
                                width, ".");
  }

 private:
  static constexpr int64_t kNotARow = -1;

  absl::Status ReadElement(json::value value) {
    const bool is_nan = IsNanLiteral(value);
    const JsonType type = is_nan ? JsonType::null : value.type().value();
    if (type == JsonType::array || type == JsonType::object) {
      return InvalidArgumentError("its data must be a list of elements, or of rows of them.");
    }
    const bool missing = is_nan || (type == JsonType::null && value.is_null());
    if (is_boolean_ && !missing) return ReadBoolean(value);
    if (!is_numeric_) {
      std::string& text = *contents_.add_bytes_contents();
      if (!missing)
        text = type == JsonType::string ? GetJsonString(value) : std::string(GetLiteralText(value));
    } else if (missing) {
      contents_.add_fp64_contents(std::numeric_limits<double>::quiet_NaN());
    } else if (type == JsonType::number) {
      const double number = value.get_double();
      contents_.add_fp64_contents(number);
      if (is_integer_ && number != std::trunc(number)) {
        return InvalidArgumentError("element ", contents_.fp64_contents_size(),
                                    " is not an integer. Use the datatype FP64.");
      }
    } else {
      return InvalidArgumentError(
          "element ", contents_.fp64_contents_size() + 1,
          " is not a number. Send null for a missing value, and strings as BYTES.");
    }
    return absl::OkStatus();
  }

  // Produces the same levels as a binary BOOL tensor.
  absl::Status ReadBoolean(json::value value) {
    const std::string text = value.type() == JsonType::string ? GetJsonString(value)
                                                              : std::string(GetLiteralText(value));
    const bool is_true = text == "true" || text == "1";
    contents_.add_bytes_contents(is_true ? "true" : "false");
    if (is_true || text == "false" || text == "0") return absl::OkStatus();
    return InvalidArgumentError("element ", contents_.bytes_contents_size(), " is ",
                                QuoteText(text),
                                ", but the datatype is BOOL. Send true, false, 1, 0 or null.");
  }

  bool is_numeric_;
  bool is_boolean_;
  bool is_integer_;
  oip::InferTensorContents& contents_;
  std::optional<int64_t> row_length_;
};

absl::Status ReadTensor(json::object object, Tensor& tensor) {
  // "data" may precede "datatype", which is required to parse it.
  std::string_view datatype;
  if (object["datatype"].get(datatype) != simdjson::SUCCESS)
    return InvalidArgumentError("it has no datatype.");
  tensor.set_datatype(std::string(datatype));
  object.reset().value();
  std::optional<TensorDataReader> data;
  RETURN_IF_ERROR(ForEachNonNullMember(object, [&](absl::string_view key, json::value value) {
    if (key == "parameters") return ReadParameters(value, *tensor.mutable_parameters());
    if (key == "data") return data.emplace(tensor).ReadData(value);
    if (key == "name") tensor.set_name(GetJsonString(value));
    if (key == "shape") {
      for (json::value size : value.get_array()) tensor.add_shape(size.get_int64());
    }
    return absl::OkStatus();
  }));
  return data ? data->CheckRowLength(tensor) : absl::OkStatus();
}

// Consumes the bytes of `tensor` from the start of `binary`, unless it has JSON data.
absl::Status ConsumeBinaryData(const Tensor& tensor, absl::string_view& binary,
                               oip::ModelInferRequest& request) {
  const auto found = tensor.parameters().find("binary_data_size");
  if (tensor.has_contents() == (found != tensor.parameters().end())) {
    return InvalidArgumentError("it must have either data or the parameter binary_data_size.");
  }
  if (tensor.has_contents()) return absl::OkStatus();
  const double size = found->second.double_param();
  if (size < 0 || size > static_cast<double>(binary.size())) {
    return InvalidArgumentError(
        "its binary_data_size is not within the ", binary.size(),
        " bytes that are left. Check the header Inference-Header-Content-Length.");
  }
  request.add_raw_input_contents(std::string(binary.substr(0, static_cast<size_t>(size))));
  binary.remove_prefix(static_cast<size_t>(size));
  return absl::OkStatus();
}

absl::Status ReadInputList(json::value list, absl::string_view& binary,
                           oip::ModelInferRequest& request) {
  for (json::value item : list.get_array()) {
    Tensor& tensor = *request.add_inputs();
    absl::Status status = ReadTensor(item.get_object(), tensor);
    if (status.ok()) status = ConsumeBinaryData(tensor, binary, request);
    if (!status.ok()) return PrependLocation(absl::StrCat("input ", request.inputs_size()), status);
  }
  return absl::OkStatus();
}

absl::Status ReadOutputList(json::value list, oip::ModelInferRequest& request) {
  for (json::value item : list.get_array()) {
    auto& output = *request.add_outputs();
    RETURN_IF_ERROR(
        ForEachNonNullMember(item.get_object(), [&](absl::string_view key, json::value value) {
          if (key == "parameters") return ReadParameters(value, *output.mutable_parameters());
          if (key == "name") output.set_name(GetJsonString(value));
          return absl::OkStatus();
        }));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadInferBody(absl::string_view text, absl::string_view binary,
                           oip::ModelInferRequest& request) {
  RETURN_IF_ERROR(ReadJsonObject(text, [&](json::object object) {
    return ForEachNonNullMember(object, [&](absl::string_view key, json::value value) {
      if (key == "inputs") return ReadInputList(value, binary, request);
      if (key == "outputs") return ReadOutputList(value, request);
      if (key == "parameters") return ReadParameters(value, *request.mutable_parameters());
      if (key == "id") request.set_id(GetJsonString(value));
      return absl::OkStatus();
    });
  }));
  if (binary.empty()) return absl::OkStatus();
  return InvalidArgumentError("the body has ", binary.size(), " bytes that belong to no input.");
}

}  // namespace minrisk::server
