"""Times a large DataFrame through the Python client and a server, against in-process scoring."""

import os
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import sklearn

import minrisk
from bench import references
from bench.report import Comparison
from bench.serving import pin_to_core, run_minrisk_server

ROW_COUNT = 500_000
REFERENCE_BLOCK_ROWS = 4_096
REPEATS = 5
TARGET_RATIO = 1.5


def compare_gmm(client: minrisk.Client, covariance_type: str) -> Comparison:
    estimator = references.make_gmm(covariance_type)
    client.import_model(covariance_type, estimator.model)
    rows = references.draw_rows(ROW_COUNT, seed=2)
    frame = pd.DataFrame(rows, columns=references.FEATURES)
    score = estimator.references["scikit-learn"]

    def predict_frame() -> Any:
        return client.predict(covariance_type, frame)

    def score_blocks() -> object:
        """scikit-learn is faster on blocks that stay in the cache."""
        return [
            score(rows[start : start + REFERENCE_BLOCK_ROWS])
            for start in range(0, ROW_COUNT, REFERENCE_BLOCK_ROWS)
        ]

    references.assert_close(predict_frame()["p_bad"], score(rows))
    minrisk_result, *reference_results = (
        min(timeit.repeat(function, number=1, repeat=REPEATS)) * 1e9 / ROW_COUNT
        for function in (predict_frame, partial(score, rows), score_blocks)
    )
    return Comparison(
        workload=f"Python frame, gmm, {covariance_type}",
        unit="ns a row",
        minrisk_result=minrisk_result,
        reference_name="GaussianMixture",
        reference_result=min(reference_results),
        target_ratio=TARGET_RATIO,
    )


def run_suite(temp_directory: Path) -> Iterator[Comparison]:
    """Pins the server and this process to different cores."""
    sklearn.set_config(assume_finite=True)
    cores = sorted(os.sched_getaffinity(0))
    with (
        run_minrisk_server(cores[0], temp_directory),
        pin_to_core(cores[-1]),
        minrisk.Client() as client,
    ):
        yield compare_gmm(client, "diag")
        yield compare_gmm(client, "full")
