"""Times training in a subprocess, without network I/O."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from google.protobuf.json_format import MessageToDict, ParseDict

from bench.calls import CallTimer, make_table
from bench.programs import run_program
from bench.references import FEATURES, Array
from minrisk.v1.inference_pb2 import PredictBatchRequest, PredictBatchResponse
from minrisk.v1.model_pb2 import Model
from minrisk.v1.options_pb2 import TrainOptions


class Timing(NamedTuple):
    cpu: float
    elapsed: float


def draw_loans(row_count: int, seed: int) -> pd.DataFrame:
    """Returns correlated features and a label "y" with linear, nonlinear and interaction terms."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((len(FEATURES), row_count))
    x[1:] += 0.5 * x[0]
    log_odds = 0.8 * x[0] + np.abs(x[1]) - np.tanh(2 * x[2]) + 0.5 * x[3] * x[4] - 2
    log_odds += (x[5] > 0) * x[6] + 0.1 * x[7:12].sum(axis=0)
    is_bad = rng.logistic(size=row_count) < log_odds
    labels = pd.Categorical.from_codes(is_bad.astype(np.int8), ["good", "bad"])
    return pd.DataFrame(x.T, columns=FEATURES, copy=False).assign(y=labels)


class TrainingTimer:
    """Times workloads on one table. Each workload reads or writes the file at `model_path`."""

    def __init__(self, frame: pd.DataFrame, temp_directory: Path) -> None:
        self._temp_directory = temp_directory
        self._table = temp_directory / "table.binpb"
        self._table.write_bytes(make_table(frame).SerializeToString())
        self.model_path = temp_directory / "trained.binpb"

    def time_workload(
        self, workload: str, options: dict[str, Any], thread_count: int = 1
    ) -> Timing:
        file = self._temp_directory / "options.binpb"
        file.write_bytes(ParseDict(options, TrainOptions()).SerializeToString())
        output = run_program(
            "time-train", workload, thread_count, self._table, file, self.model_path
        )
        return Timing(*map(float, output.split()))

    def read_model(self) -> dict[str, Any]:
        model: dict[str, Any] = MessageToDict(Model.FromString(self.model_path.read_bytes()))
        return model

    def predict_p_bad(self, features: pd.DataFrame) -> Array:
        """Returns P(bad) for `features` under the most recently trained model."""
        serialized_model = self.read_model()
        timer = CallTimer(serialized_model, self._temp_directory)
        timer.time_request(PredictBatchRequest(rows=make_table(features)))
        columns = PredictBatchResponse.FromString(timer.read_last_response()).posterior
        return np.array(columns[serialized_model["classes"].index("bad")].numbers.values)
