"""Converts Python values to cells, identically for dicts, frames and class names."""

import math
from collections.abc import Collection, Mapping
from datetime import date, datetime, timedelta
from enum import Enum
from typing import Any

from google.protobuf.struct_pb2 import Struct

Row = Mapping[Any, Any]

# A double represents every integer up to this magnitude exactly.
MAX_EXACT_INTEGER = 2**53


def to_cell(value: Any) -> bool | float | str | None:
    """Maps missing values to None, dates to ISO text, durations to seconds, large ints to text."""
    # Types are compared by name, because NumPy and pandas need not be installed.
    value_type = type(value)
    if value is None or value_type.__name__ in ("NAType", "NaTType"):
        return None
    if value_type.__name__ in ("datetime64", "timedelta64"):
        return to_cell(value.astype(f"{value_type.__name__}[us]").item())
    if value_type.__module__ == "numpy" and value.ndim == 0:
        value = value.item()
    match value:
        case Enum():
            return to_cell(value.value)
        case str() | bool():
            return value
        case float():
            return None if math.isnan(value) else value
        case int() if abs(value) <= MAX_EXACT_INTEGER:
            return float(value)
        case datetime():
            return value.isoformat().removesuffix("T00:00:00")
        case date():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return value.decode(errors="backslashreplace")
        case Collection():
            raise TypeError(f"a {value_type.__name__} is not a scalar value")
    return str(value)


def to_text(value: Any) -> str:
    """Formats `value` as a level or class name. A missing value is the empty string."""
    match cell := to_cell(value):
        case None:
            return ""
        case bool():
            return "true" if cell else "false"
        case float():
            return repr(cell).removesuffix(".0")
    return cell


def to_struct(row: Row) -> Struct:
    struct = Struct()
    for name, value in row.items():
        try:
            struct[str(name)] = to_cell(value)
        except TypeError:
            # Sent as an empty list, which the server rejects only if the model uses this field.
            struct.get_or_create_list(str(name))
    return struct
