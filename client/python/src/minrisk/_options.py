"""The keyword arguments of calls, and their conversion to request fields."""

import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message
from grpc import StatusCode

from minrisk._errors import Error
from minrisk._values import to_text

Json = Mapping[str, Any]


class PredictOptions(TypedDict, total=False):
    priors: Mapping[Any, float]
    """Class probabilities that override the model's priors."""


class DecideOptions(PredictOptions, total=False):
    with_reasons: bool
    unfetched: Sequence[str]
    """The policy's sources that are not fetched yet. The response advises whether to buy each."""
    request_id: str
    unmonitored: bool
    """Marks synthetic rows, which are excluded from drift, metrics and challenger scoring."""


class ExplainOptions(PredictOptions, total=False):
    contrast: Mapping[str, str]
    """The classes to compare: {"class_name": ..., "versus": ...}."""


class TrainOptions(TypedDict, total=False):
    """The fields of minrisk.v1.TrainOptions."""

    label: Any
    family: str
    weight: Any
    ignore: Sequence[Any]
    categorical: Sequence[Any]
    text: Sequence[Any]
    audit: Sequence[Any]
    textbook: bool
    no_label: bool
    settings: Json
    losses: Json
    units: Mapping[str, str]


class EvaluateOptions(PredictOptions, total=False):
    """The fields of minrisk.v1.EvaluateOptions."""

    label: Any
    weight: Any
    folds: int
    group: Any
    time: Any
    latest: float
    audit: Sequence[Any]


def _to_json(value: Any, field: Any = None) -> Any:
    """Converts `value` to JSON for `field`: unwraps NumPy values and expands short enum names."""
    if hasattr(value, "items"):
        message: Descriptor | None = getattr(field, "message_type", field)
        fields: Any = message.fields_by_name if message else {}
        if message and message.GetOptions().map_entry:
            return {to_text(key): _to_json(item, fields["value"]) for key, item in value.items()}
        return {key: _to_json(item, fields.get(key)) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        return [_to_json(item, field) for item in value]
    if field is None or value is None:
        return value
    if field.enum_type and isinstance(value, str):
        prefix = next(iter(field.enum_type.values)).name.removesuffix("UNSPECIFIED")
        return prefix + value.upper().removeprefix(prefix)
    return str(value) if field.type == field.TYPE_STRING else value


def generate_request_id() -> str:
    """Returns a random request id, which makes a call idempotent.

    The timestamp prefix keeps a decision log's index compact.
    """
    return f"{time.time_ns() // 1_000_000:012x}-{uuid.uuid4().hex}"


def build_request[M: Message](message_type: type[M], fields: Json) -> M:
    """Builds a `message_type` from `fields`, and generates its `request_id` if that is unset."""
    if "request_id" in message_type.DESCRIPTOR.fields_by_name and not fields.get("request_id"):
        fields = {**fields, "request_id": generate_request_id()}
    try:
        return json_format.ParseDict(_to_json(fields, message_type.DESCRIPTOR), message_type())
    except json_format.ParseError as error:
        raise Error(StatusCode.INVALID_ARGUMENT, str(error)) from None


def make_policy_fields(policy: str | Json | None) -> Json:
    """Returns the request field for a stored policy's name or for inline losses."""
    return {"policy" if isinstance(policy, str) else "losses": policy}
