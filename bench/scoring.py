"""Times batch scoring on one thread, against the fastest reference implementation."""

import os
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import sklearn
from scipy.special import expit
from sklearn.metrics import log_loss

from bench import references
from bench.calls import CallTimer, make_table, open_training_client, train_model
from bench.programs import run_program
from bench.quality_references import BASE_PARAMETERS, Labels
from bench.references import Array, Estimator, Json, Scorer
from bench.report import Comparison
from minrisk.v1.inference_pb2 import PredictBatchRequest, PredictBatchResponse

ROW_COUNT = 10_000
PAIRWISE_ROWS = 1_000
LARGE_BATCH_ROWS = 200_000
RUN_COUNT = 5
REFERENCE_BLOCK_ROWS = (32, 512, 2_048)


def make_request(rows: Array) -> PredictBatchRequest:
    frame = pd.DataFrame(rows, columns=references.FEATURES[: rows.shape[1]])
    return PredictBatchRequest(rows=make_table(frame))


def time_minrisk(model: Json, rows: Array, temp_directory: Path) -> tuple[float, Array]:
    """Returns the nanoseconds per row and the P(bad) of each row."""
    timer = CallTimer(model, temp_directory)
    seconds = timer.time_request(make_request(rows), run_count=RUN_COUNT)
    posterior = PredictBatchResponse.FromString(timer.read_last_response()).posterior
    bad = next(column for column in posterior if column.name == "bad")
    return seconds * 1e9 / len(rows), np.array(bad.numbers.values)


def cast_for_reference(reference_name: str, rows: Array) -> Array:
    return rows.astype(np.float32 if reference_name.endswith(references.FLOAT32) else np.float64)


def time_reference(score: Scorer, rows: Array) -> float:
    """Returns the nanoseconds per row of `score` at its fastest block size and memory order."""

    def measure_min_seconds(blocks: list[Array], repeat: int) -> float:
        timer = timeit.Timer(lambda: list(map(score, blocks)), timer=time.process_time)
        return min(timer.repeat(repeat, number=1))

    block_layouts = [
        [rows[start : start + size].copy(order=order) for start in range(0, len(rows), size)]
        for size in (*REFERENCE_BLOCK_ROWS, len(rows))
        for order in ("C", "F")
    ]
    return (
        measure_min_seconds(
            min(block_layouts, key=partial(measure_min_seconds, repeat=2)), 2 * RUN_COUNT
        )
        * 1e9
        / len(rows)
    )


def compare_estimator(
    workload: str,
    estimator: Estimator,
    rows: Array,
    target: float | dict[str, float],
    temp_directory: Path,
) -> Iterator[Comparison]:
    """Yields a comparison for the fastest reference, or for each one if `target` is a dict.

    If the fastest reference uses float32, also yields one for the fastest float64 reference.
    """
    minrisk_result, p_bad = time_minrisk(estimator.model, rows, temp_directory)
    reference_results = {}
    for name, score in estimator.references.items():
        assert_agreement = (
            references.assert_close_float32
            if name.endswith(references.FLOAT32)
            else references.assert_close
        )
        assert_agreement(p_bad, score(cast_for_reference(name, rows)))
        reference_results[name] = time_reference(score, cast_for_reference(name, rows))
    for name in sorted(reference_results, key=reference_results.__getitem__):
        ratio = target[name] if isinstance(target, dict) else target
        yield Comparison(workload, "ns a row", minrisk_result, name, reference_results[name], ratio)
        if not isinstance(target, dict) and not name.endswith(references.FLOAT32):
            return


def draw_applicants(row_count: int, seed: int) -> tuple[Array, Labels]:
    """Returns rows and labels whose log-odds have linear, nonlinear and interaction terms."""
    x = references.draw_rows(row_count, seed)
    log_odds = (
        0.3 * x[:, :8].sum(axis=1)
        + 0.6 * np.abs(x[:, 8:12]).sum(axis=1)
        + 0.8 * (np.tanh(x[:, 12:16]) * (x[:, 16:20] > 0)).sum(axis=1)
        - 3
    )
    return x, np.random.default_rng(seed + 1).random(row_count) < expit(log_odds)


def compare_default_model(temp_directory: Path) -> Iterator[Comparison]:
    """LightGBM uses the fewest trees that reach minrisk's test log loss, or else its minimum."""
    rows, bad = draw_applicants(ROW_COUNT, seed=10)
    test_rows, test_bad = draw_applicants(ROW_COUNT, seed=20)
    frame = pd.DataFrame(rows, columns=references.FEATURES).assign(y=np.where(bad, "bad", "good"))
    with open_training_client(temp_directory) as client:
        model = train_model(client, frame)
    minrisk_result, p_bad = time_minrisk(model, test_rows, temp_directory)
    minrisk_loss = log_loss(test_bad, p_bad)

    training = lightgbm.Dataset(rows, bad)
    history: dict[str, dict[str, list[float]]] = {}
    booster = lightgbm.train(
        BASE_PARAMETERS | {"num_leaves": 8},
        training,
        600,
        valid_sets=[training.create_valid(test_rows, test_bad)],
        callbacks=[lightgbm.record_evaluation(history)],
    )
    losses = np.array(history["valid_0"]["binary_logloss"])
    tree_count = int(np.argmax(losses <= max(minrisk_loss, losses.min()))) + 1
    yield Comparison(
        workload=f"scorecard, trained, log loss {minrisk_loss:.3f}",
        unit="ns a row",
        minrisk_result=minrisk_result,
        reference_name=f"LightGBM, {tree_count} trees, {losses[tree_count - 1]:.3f}",
        reference_result=time_reference(
            lambda block: np.asarray(
                booster.predict(block, num_iteration=tree_count, num_threads=1)
            ),
            test_rows,
        ),
        target_ratio=20,
    )
    yield from compare_cores("scorecard", model, temp_directory)


def compare_cores(workload: str, model: Json, temp_directory: Path) -> Iterator[Comparison]:
    if len(os.sched_getaffinity(0)) < 2:
        return
    timer = CallTimer(model, temp_directory)
    request = make_request(references.draw_rows(LARGE_BATCH_ROWS, seed=3))
    one_core_ns, two_core_ns = (
        timer.time_request(request, n, RUN_COUNT) * 1e9 / LARGE_BATCH_ROWS for n in (1, 2)
    )
    yield Comparison(
        f"{workload}, two cores", "ns a row", two_core_ns, "one core", one_core_ns, 1.8
    )


def run_suite(temp_directory: Path) -> Iterator[Comparison]:
    sklearn.set_config(assume_finite=True)
    rows = references.draw_rows(ROW_COUNT, seed=2)
    pairwise_rows = rows[:PAIRWISE_ROWS]
    yield from compare_default_model(temp_directory)
    yield from compare_estimator(
        "naive_bayes", references.make_naive_bayes(), rows, 10, temp_directory
    )
    yield from compare_estimator("lda", references.make_lda(), rows, 2, temp_directory)
    yield from compare_estimator("logistic", references.make_logistic(), rows, 2, temp_directory)
    yield from compare_estimator("qda", references.make_qda(), rows, 5, temp_directory)
    yield from compare_estimator(
        "gmm, 8 diagonal components", references.make_gmm("diag"), rows, 5, temp_directory
    )
    full = references.make_gmm("full")
    yield from compare_estimator("gmm, 8 full components", full, rows, 3.5, temp_directory)
    yield from compare_cores("gmm, 8 full components", full.model, temp_directory)
    targets = {"SciPy": 10.0, "NumPy, by matrix product": 3.0}
    yield from compare_estimator(
        "parzen, 4,000 stored rows",
        references.make_parzen(),
        pairwise_rows,
        targets,
        temp_directory,
    )
    for feature_count in (3, 20):
        workload = f"knn, {references.KNN_ROWS:,} stored rows, {feature_count} features"
        yield from compare_estimator(
            workload,
            references.make_knn(feature_count),
            pairwise_rows[:, :feature_count],
            2,
            temp_directory,
        )


def measure_kernels(_: Path) -> Iterator[Comparison]:
    """Compares each kernel's time with its lower bound at the hardware's peak throughput."""
    for line in run_program("time-kernels").splitlines():
        kernel, unit, minrisk_result, limit, lower_bound = line.split("\t")
        yield Comparison(
            f"kernel: {kernel}", unit, float(minrisk_result), limit, float(lower_bound), None
        )
