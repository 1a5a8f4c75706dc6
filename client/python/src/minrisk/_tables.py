"""Encodes a pandas frame as serialized Table chunks."""

import logging
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from google.protobuf.message import Message
from numpy.typing import NDArray
from pandas.api import types

from minrisk import _wire
from minrisk._values import MAX_EXACT_INTEGER, to_text
from minrisk.v1.model_pb2 import Model
from minrisk.v1.options_pb2 import TrainOptions
from minrisk.v1.table_pb2 import Column, Numbers, Table, Texts

# Small enough that sending, scoring and reading overlap, and far below the message limit.
MAX_CHUNK_ROWS = 8192
_MAX_CHUNK_BYTES = 8 << 20

type Cells = NDArray[np.float64] | pd.Series


@dataclass(frozen=True)
class Chunk:
    """The rows in [`start`, `stop`), as a serialized Table."""

    start: int
    stop: int
    table: _wire.Buffers

    def serialize_request(self, request: Message) -> bytes:
        """Serializes `request` with this chunk as its `rows` field."""
        rows = _wire.encode_field(request.DESCRIPTOR.fields_by_name["rows"].number, self.table)
        return b"".join([request.SerializeToString(), *rows])


def _is_unsupported_arrow(column: pd.Series) -> bool:
    """Whether pandas cannot inspect or factorize the column's Arrow type, such as string_view."""
    if not hasattr(column.dtype, "pyarrow_dtype"):
        return False
    try:
        _ = column.dtype.type
        pd.factorize(column.iloc[:1])
    except NotImplementedError:
        return True
    return False


def _convert_column(column: pd.Series, is_numeric: bool, is_label: bool) -> Cells:
    """Returns `column` as doubles if that is lossless, and otherwise as a Series for text."""
    if _is_unsupported_arrow(column):
        arrow_array: Any = column.array
        column = pd.Series(arrow_array.__arrow_array__().to_pylist(), dtype=object)
    if column.dtype == object:
        # pd.factorize treats True as equal to 1, and cannot hash a list.
        if types.infer_dtype(column).startswith("mixed"):
            return column.map(_format_mixed_value)
        column = column.infer_objects()
    if types.is_bool_dtype(column):
        is_lossless = is_numeric
    elif types.is_integer_dtype(column):
        is_lossless = not ((column > MAX_EXACT_INTEGER) | (column < -MAX_EXACT_INTEGER)).any()
    else:
        is_lossless = types.is_float_dtype(column)
    if not is_lossless or is_label:
        return column
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy(np.float64)
    return column.to_numpy(np.float64, na_value=np.nan)


def _format_mixed_value(value: Any) -> str:
    try:
        return to_text(value)
    except TypeError:
        return str(value)


def _encode_column(name: str, cells: Cells, rows: slice) -> _wire.Buffers:
    if isinstance(cells, pd.Series):
        codes, distinct = pd.factorize(cells.iloc[rows])
        dictionary = Texts(dictionary=map(to_text, distinct.tolist())).SerializeToString()
        texts = [
            dictionary,
            *_wire.encode_field(Texts.CODES_FIELD_NUMBER, _wire.pack_signed(codes)),
        ]
        content = _wire.encode_field(Column.TEXTS_FIELD_NUMBER, texts)
    else:
        numbers = _wire.encode_field(Numbers.VALUES_FIELD_NUMBER, _wire.pack_doubles(cells[rows]))
        content = _wire.encode_field(Column.NUMBERS_FIELD_NUMBER, numbers)
    name_field = Column(name=name).SerializeToString()
    return _wire.encode_field(Table.COLUMNS_FIELD_NUMBER, [name_field, *content])


class FrameEncoder:
    """Encodes the `included_columns` of `frame` in chunks. Column names are converted with `str`.

    Booleans are 1 and 0 in `numeric_columns`. The `label` column is always encoded as text, and
    `blank_columns` as missing values.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        included_columns: Collection[str],
        numeric_columns: Collection[str] = (),
        label: str = "",
        blank_columns: Collection[str] = (),
    ) -> None:
        self.index = frame.index
        self._columns: list[tuple[str, Cells]] = []
        for column_index, name in enumerate(get_column_names(frame)):
            if name in blank_columns:
                missing_values = pd.Categorical.from_codes(
                    np.full(len(frame), -1, np.int8), pd.RangeIndex(0)
                )
                self._columns.append((name, pd.Series(missing_values)))
            elif name in included_columns:
                cells = _convert_column(
                    frame.iloc[:, column_index], name in numeric_columns, name == label
                )
                self._columns.append((name, cells))

    def get_row_label(self, row_index: int) -> Hashable:
        label: Hashable = self.index[row_index : row_index + 1].tolist()[0]
        return label

    def encode_chunks(self, max_rows: int = MAX_CHUNK_ROWS) -> Iterator[Chunk]:
        """Yields all rows in order. An empty frame yields one empty chunk."""
        step = max(1, min(max_rows, _MAX_CHUNK_BYTES // (16 * len(self._columns) + 1)))
        for start in range(0, max(1, len(self.index)), step):
            yield from self._encode_range(start, min(start + step, len(self.index)))

    def bisect_chunk(self, chunk: Chunk) -> Iterator[Chunk]:
        middle = (chunk.start + chunk.stop) // 2
        yield from self._encode_range(chunk.start, middle)
        yield from self._encode_range(middle, chunk.stop)

    def _encode_range(self, start: int, stop: int) -> Iterator[Chunk]:
        table: _wire.Buffers = [Table(row_offset=start).SerializeToString()]
        for name, cells in self._columns:
            table += _encode_column(name, cells, slice(start, stop))
        chunk = Chunk(start, stop, table)
        if _wire.count_bytes(table) > _MAX_CHUNK_BYTES and stop - start > 1:
            yield from self.bisect_chunk(chunk)
        else:
            yield chunk


def get_column_names(frame: pd.DataFrame) -> list[str]:
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"rows cannot be a {type(frame).__name__}. Pass a DataFrame, or one row as a dict."
        )
    return [str(name) for name in frame.columns]


def make_training_encoder(frame: pd.DataFrame, options: TrainOptions) -> FrameEncoder:
    """Returns the encoder. Adds categorical columns with numeric levels to `options`."""
    names = get_column_names(frame)
    columns_with_role = {
        options.label,
        options.weight,
        *options.categorical,
        *options.text,
        *options.audit,
    }
    ignored = set(options.ignore) - columns_with_role
    for name, dtype in zip(names, frame.dtypes, strict=True):
        has_numeric_levels = (
            isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "iuf"
        )
        if has_numeric_levels and name not in columns_with_role and name not in ignored:
            options.categorical.append(name)
    # Ignored columns are sent without values: the server validates only their names.
    return FrameEncoder(frame, set(names), label=options.label, blank_columns=ignored)


def log_unused_columns(frame: pd.DataFrame, metadata: Model) -> None:
    """Logs the columns that training dropped automatically, since one may have the wrong type."""
    options = metadata.training.options
    expected = {options.label, options.weight, *options.ignore, *options.audit}
    expected |= {feature.name for feature in metadata.features}
    if unused := [name for name in get_column_names(frame) if name not in expected]:
        logging.getLogger("minrisk").warning(
            "Training did not use the columns %s. See the version's outline.training.notes.",
            unused,
        )
