"""The exception type that all calls raise."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import grpc
from google.rpc import error_details_pb2, status_pb2

from minrisk.v1 import error_pb2

_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}
_FIELD_PATH = re.compile(r"rows\[(\d+)\]\.?(.*)|row|(.*)", re.DOTALL)


@dataclass(frozen=True)
class BadCell:
    """A rejected cell. `row` is its label in the frame's index."""

    row: Hashable | None
    column: str | None
    description: str


class Error(Exception):
    """A failed call or job: its gRPC status code, its message and the first invalid cells."""

    def __init__(self, code: grpc.StatusCode, message: str, cells: Sequence[BadCell] = ()) -> None:
        super().__init__(code, message, cells)
        self.code = code
        self.message = message
        self.cells = tuple(cells)

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"

    @classmethod
    def of(cls, error: error_pb2.Error) -> Self:
        return cls(
            _STATUS_CODES[error.code],
            error.message,
            list(map(_parse_violation, error.field_violations)),
        )


def _parse_violation(
    violation: error_pb2.FieldViolation | error_details_pb2.BadRequest.FieldViolation,
) -> BadCell:
    path = _FIELD_PATH.fullmatch(violation.field)
    assert path is not None
    return BadCell(int(path[1]) if path[1] else None, path[2] or path[3], violation.description)


def _parse_bad_cells(error: grpc.RpcError) -> Iterator[BadCell]:
    trailers: dict[str, Any] = dict(iter(error.trailing_metadata() or ()))  # type: ignore[arg-type]
    for detail in status_pb2.Status.FromString(
        trailers.get("grpc-status-details-bin", b"")
    ).details:
        bad_request = error_details_pb2.BadRequest()
        detail.Unpack(bad_request)
        yield from map(_parse_violation, bad_request.field_violations)


@contextmanager
def translate_errors() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise Error(error.code(), error.details() or "", list(_parse_bad_cells(error))) from None


@contextmanager
def relabel_error_rows(get_row_label: Callable[[int], Hashable]) -> Iterator[None]:
    """Replaces row indexes in an `Error` with index labels, in its cells and its message."""

    def relabel_cell(cell: BadCell) -> BadCell:
        if not isinstance(cell.row, int):
            return cell
        label = get_row_label(cell.row)
        suffix = cell.description.removeprefix(f"row {cell.row + 1}")  # Descriptions count from 1.
        return BadCell(label, cell.column, f"row {label!r}{suffix}")

    try:
        yield
    except Error as error:
        cells = list(map(relabel_cell, error.cells))
        replacements = {
            old.description: new.description for old, new in zip(error.cells, cells, strict=True)
        }
        message = "\n".join(replacements.get(line, line) for line in error.message.split("\n"))
        raise Error(error.code, message, cells) from None
