"""Times each call on each family by batch size, features, classes and missing values."""

import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message

import minrisk
from bench.calls import CallTimer, make_table, open_training_client, train_model
from bench.report import describe_machine, format_rows
from minrisk.v1 import inference_pb2 as api
from minrisk.v1.table_pb2 import Table
from minrisk.v1.training_pb2 import UploadDataSetRequest
from minrisk.v1.training_pb2_grpc import TrainingServiceStub

TRAINING_ROWS = 1_040
# The batch size is reduced by factors of 10 until a call takes less than this.
MAX_CALL_SECONDS = 0.2

# Hyperparameters are fixed to skip the search, since only the model's structure affects timing.
FAMILIES: dict[str, dict[str, Any]] = {
    "scorecard": {},
    "naive_bayes": {},
    "logistic": {"ridge": 1},
    "lda": {},
    "qda": {"ridge": 0.1},
    "gmm": {"components": 4, "covariance": "COVARIANCE_FULL", "starts": 1, "max_iterations": 2},
    "parzen": {"width": 1},
    "knn": {"k": 10},
}
DISCRIMINATIVE = {"scorecard", "logistic"}


@dataclass(frozen=True)
class DataShape:
    """The shape of training and request rows. With `text`, `feature_count` is the word count."""

    feature_count: int = 20
    class_count: int = 2
    missing_fraction: float = 0
    text: bool = False

    def draw_rows(self, count: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        labels = np.arange(count) % self.class_count
        centers = np.random.default_rng(0).normal(size=(self.class_count, self.feature_count))
        x = rng.normal(size=(count, self.feature_count)) + centers[labels] / self.feature_count**0.5
        x[:, 0] *= np.where(x[:, 1] > 0, 1, -1)
        # The first feature is never missing, so that no row is empty.
        x[:, 1:][rng.random((count, self.feature_count - 1)) < self.missing_fraction] = np.nan
        frame = pd.DataFrame(x).add_prefix("x")
        if self.text:
            words = np.nan_to_num(500 * x).astype(int).astype(str).tolist()
            frame = pd.DataFrame({"text": ["w" + " w".join(row) for row in words]})
        return frame.assign(y=[f"c{label:02}" for label in labels])


COLUMNS = {
    "1 row": (DataShape(), 1),
    "100 rows": (DataShape(), 100),
    "100,000 rows": (DataShape(), 100_000),
    "3 features": (DataShape(feature_count=3), 10_000),
    "200 features": (DataShape(feature_count=200), 10_000),
    "26 classes": (DataShape(class_count=26), 10_000),
    "missing": (DataShape(missing_fraction=0.2), 10_000),
    "200, missing": (DataShape(feature_count=200, missing_fraction=0.2), 10_000),
}


@cache
def make_feature_table(shape: DataShape, count: int) -> Table:
    return make_table(shape.draw_rows(count, seed=2).drop(columns="y"))


def make_request(call: str, fields: dict[str, Any], shape: DataShape, count: int) -> Message:
    if call == "Sample":
        return api.SampleRequest(count=count)
    request: Message
    if count == 1:
        row = shape.draw_rows(1, seed=2).iloc[0].to_dict()
        request = getattr(api, f"{call}Request")(row=row)
    else:
        request = getattr(api, f"{call}BatchRequest")(rows=make_feature_table(shape, count))
    parsed_request: Message = ParseDict(fields, request)
    return parsed_request


def list_calls(family: str, shape: DataShape) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yields the table row name, the method name and the additional request fields of each call."""
    classes = [f"c{label:02}" for label in range(shape.class_count)]
    # Approving has the highest loss for the first class; about half the rows are rejected.
    losses = {"approve": [len(classes) - 1] + [0] * (len(classes) - 1)}
    losses["reject"] = [0] + [1] * (len(classes) - 1)
    policy = {
        "actions": [
            {"name": name, "loss": dict(zip(classes, row, strict=True))}
            for name, row in losses.items()
        ],
        "favourable": "approve",
    }
    yield "Predict", "Predict", {}
    yield "Decide", "Decide", {"losses": policy}
    yield "with reasons", "Decide", {"losses": policy, "with_reasons": True}
    if not shape.text:
        policy_with_sources = policy | {
            "sources": [{"name": "bureau", "price": 1, "features": ["x1", "x2"]}]
        }
        yield "with advice", "Decide", {"losses": policy_with_sources, "unfetched": ["bureau"]}
    yield "Explain", "Explain", {}
    if family not in DISCRIMINATIVE:
        yield "GetDensity", "GetDensity", {}
    if family not in DISCRIMINATIVE | {"knn"}:
        yield "Sample", "Sample", {}


def format_duration(microseconds: float) -> str:
    return f"{microseconds:,.0f}" if microseconds >= 100 else f"{microseconds:.3g}"


def time_cell(timer: CallTimer, build_request: Callable[[int], Message], count: int) -> str:
    """Returns the formatted microseconds per row, with "*" if the batch size was reduced."""
    timed_count = min(count, 10)
    seconds = timer.time_request(build_request(timed_count)) / timed_count
    while timed_count < count and seconds * timed_count * 10 < MAX_CALL_SECONDS:
        timed_count *= 10
        seconds = timer.time_request(build_request(timed_count)) / timed_count
    return format_duration(seconds * 1e6) + ("*" if timed_count < count else "")


def time_rpc(call: Callable[[], object]) -> float:
    """Returns the minimum elapsed microseconds of `call`, including the server's storage writes."""
    return 1e6 * min(timeit.repeat(call, number=1, repeat=3))


def measure_upload(client: minrisk.Client) -> list[str]:
    training = TrainingServiceStub(client.channel)

    def upload_chunk(chunk: UploadDataSetRequest) -> None:
        training.UploadDataSet(iter([chunk]))

    cells = [
        format_duration(
            time_rpc(
                partial(upload_chunk, UploadDataSetRequest(rows=make_feature_table(shape, count)))
            )
            / count
        )
        for shape, count in COLUMNS.values()
    ]
    return ["any", "upload", *cells]


def measure_family(
    family: str,
    text: bool,
    fit_model: Callable[[str, DataShape], dict[str, Any]],
    client: minrisk.Client,
    temp_directory: Path,
) -> list[list[str]]:
    lines: dict[str, list[str]] = {}
    for base_shape, count in COLUMNS.values():
        shape = DataShape(
            base_shape.feature_count, base_shape.class_count, base_shape.missing_fraction, text
        )
        timer = CallTimer(fit_model(family, shape), temp_directory)
        for name, call, fields in list_calls(family, shape):
            cell = time_cell(timer, partial(make_request, call, fields, shape), count)
            lines.setdefault(name, []).append(cell)
        lines.setdefault("load", []).append(format_duration(timer.time_load() * 1e6))
        import_model = partial(client.import_model, "imported", fit_model(family, shape))
        lines.setdefault("import", []).append(format_duration(time_rpc(import_model)))
    label = f"{family}, text" if text else family
    print(f"measured: {label}", file=sys.stderr)
    return [[label, name, *cells] for name, cells in lines.items()]


def main(families: list[str]) -> None:
    """Measures `families` (all if empty). "text" is naive_bayes on a text feature."""
    lines = [["family", "µs a row", *COLUMNS]]
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        open_training_client(Path(temp_directory)) as client,
    ):

        @cache
        def fit_model(family: str, shape: DataShape) -> dict[str, Any]:
            settings = FAMILIES[family] | ({} if family == "scorecard" else {"transform": False})
            text = ["text"] if shape.text else []
            rows = shape.draw_rows(TRAINING_ROWS, seed=1)
            return train_model(client, rows, family=family, settings=settings, text=text)

        for name in families or [*FAMILIES, "text"]:
            family = "naive_bayes" if name == "text" else name
            lines += measure_family(family, name == "text", fit_model, client, Path(temp_directory))
        lines.append(measure_upload(client))
    print(describe_machine(), format_rows(lines), "* timed on fewer rows", sep="\n\n")
