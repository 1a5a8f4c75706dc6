"""Times calls to the core library in a subprocess, without network I/O."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message

import minrisk
from bench.programs import run_program
from bench.serving import run_minrisk_server
from minrisk.v1.model_pb2 import Model
from minrisk.v1.table_pb2 import Table


def make_table(frame: pd.DataFrame) -> Table:
    table = Table()
    for name, cells in frame.items():
        column = table.columns.add(name=name)
        if cells.dtype == float:
            column.numbers.values.extend(cells.tolist())
        else:
            codes, dictionary = pd.factorize(cells)
            column.texts.codes.extend(codes.tolist())
            column.texts.dictionary.extend(dictionary)
    return table


@contextmanager
def open_training_client(temp_directory: Path) -> Iterator[minrisk.Client]:
    """Yields a client of a server that is idle while calls are timed."""
    with (
        run_minrisk_server(max(os.sched_getaffinity(0)), temp_directory),
        minrisk.Client() as client,
    ):
        yield client


def train_model(client: minrisk.Client, frame: pd.DataFrame, **options: Any) -> dict[str, Any]:
    """Trains on `frame` with the label column "y" and returns the serialized model."""
    name = f"m{uuid.uuid4().hex}"
    client.train(name, frame, label="y", progress=False, **options)
    serialized_model: dict[str, Any] = client.export_model(name)
    return serialized_model


class CallTimer:
    """Times calls on one model."""

    def __init__(self, model: dict[str, Any], temp_directory: Path) -> None:
        self._files = [
            temp_directory / f"{name}.binpb" for name in ("model", "request", "response")
        ]
        self.model_bytes = self._files[0].write_bytes(ParseDict(model, Model()).SerializeToString())

    def time_request(self, request: Message, thread_count: int = 1, run_count: int = 1) -> float:
        """Returns the minimum seconds to process `request` over `run_count` runs of time-call."""
        self._files[1].write_bytes(request.SerializeToString())
        method_name = request.DESCRIPTOR.name.removesuffix("Request")
        return min(
            float(run_program("time-call", method_name, thread_count, *self._files))
            for _ in range(run_count)
        )

    def time_load(self) -> float:
        return float(run_program("time-call", "Load", 1, *self._files))

    def read_last_response(self) -> bytes:
        return self._files[2].read_bytes()
