"""Measures fit time: one thread against the fastest reference, and two threads against one."""

import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB

from bench import quality_references
from bench.programs import run_program
from bench.references import COMPONENTS, FEATURES, assert_close
from bench.report import Comparison
from bench.trainer import TrainingTimer, draw_loans
from minrisk.v1.density_pb2 import Component, Mixture

EM_ROWS = 100_000
EM_ITERATIONS = 10
TEXTBOOK_ROWS = 1_000_000
HELD_OUT_ROWS = 50_000

# Each estimator uses its fastest solver for this data set.
TEXTBOOK_REFERENCES = {
    "naive_bayes": GaussianNB(var_smoothing=0),
    "lda": LinearDiscriminantAnalysis(solver="lsqr"),
    "qda": QuadraticDiscriminantAnalysis(solver="eigen"),
    "logistic": LogisticRegression(alpha=0, tol=1e-6),
}
BOOSTERS = {
    "LightGBM, cautious": quality_references.fit_lightgbm_early_stopped,
    "LightGBM, quick": quality_references.fit_lightgbm_quick,
}


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, timer=time.process_time, number=1, repeat=2))


def compare_two_cores(
    workload: str, trainer: TrainingTimer, options: dict[str, Any], one_core_seconds: float
) -> Comparison:
    two_core_seconds = trainer.time_workload("Train", options, thread_count=2).elapsed
    return Comparison(
        f"{workload}, two cores",
        "ms",
        1e3 * two_core_seconds,
        "one core",
        1e3 * one_core_seconds,
        1.8,
    )


def measure_em(temp_directory: Path) -> Iterator[Comparison]:
    """Times EM. All implementations start from the same mixture and must reach the same means."""
    frame = draw_loans(EM_ROWS, seed=1)[FEATURES]
    trainer = TrainingTimer(frame, temp_directory)
    rows = np.ascontiguousarray(frame)
    weights, means = np.full(COMPONENTS, 1 / COMPONENTS), rows[:COMPONENTS]
    ns_per_row_scale = 1e9 / EM_ROWS / EM_ITERATIONS
    for covariance_name, covariance_type, field, identity in (
        ("full", "full", "covariance", np.eye(len(FEATURES))),
        ("diagonal", "diag", "variances", np.ones(len(FEATURES))),
    ):
        covariance_field: dict[str, Any] = {field: identity.ravel()}
        initial_components = [
            Component(weight=weights[0], mean=mean, **covariance_field) for mean in means
        ]
        trainer.model_path.write_bytes(Mixture(components=initial_components).SerializeToString())
        settings = {
            "covariance": f"COVARIANCE_{covariance_name.upper()}",
            "max_iterations": EM_ITERATIONS,
        }
        minrisk_time = trainer.time_workload(
            "Em", {"no_label": True, "textbook": True, "settings": settings}
        ).cpu
        minrisk_means = [
            c.mean for c in Mixture.FromString(trainer.model_path.read_bytes()).components
        ]

        reference = GaussianMixture(COMPONENTS, covariance_type=covariance_type, tol=0, reg_covar=0)
        reference.set_params(weights_init=weights, means_init=means, max_iter=EM_ITERATIONS)
        reference.set_params(
            precisions_init=[identity] * COMPONENTS, init_params="random_from_data"
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            layouts = (rows, rows.copy(order="F"))
            seconds = {
                "GaussianMixture": min(
                    measure_cpu_seconds(partial(reference.fit, x)) for x in layouts
                )
            }
        assert_close(minrisk_means, reference.means_)
        if covariance_name == "diagonal":
            files = [temp_directory / "rows.txt", temp_directory / "means.txt"]
            np.savetxt(files[0], rows)
            np.savetxt(files[1], means)
            output_values = np.array(
                run_program("armadillo-em", *files, EM_ITERATIONS).split(), dtype=float
            )
            assert_close(minrisk_means, output_values[1:].reshape(means.shape))
            seconds["Armadillo"] = output_values[0]
        for name, reference_time in seconds.items():
            workload = f"EM, {COMPONENTS} {covariance_name} components"
            yield Comparison(
                workload,
                "ns a row and step",
                minrisk_time * ns_per_row_scale,
                name,
                reference_time * ns_per_row_scale,
                5,
            )


def measure_textbook(temp_directory: Path) -> Iterator[Comparison]:
    frame = draw_loans(TEXTBOOK_ROWS, seed=1)
    trainer = TrainingTimer(frame, temp_directory)
    queries = draw_loans(1_000, seed=2)[FEATURES]
    layouts = [np.array(frame[FEATURES], order=order) for order in ("C", "F")]
    is_bad = (frame["y"] == "bad").to_numpy()
    for family, reference in TEXTBOOK_REFERENCES.items():
        reference_time = 1e3 * min(
            measure_cpu_seconds(partial(reference.fit, rows, is_bad)) for rows in layouts
        )
        expected = reference.predict_proba(queries.to_numpy())[:, 1]
        options = {"label": "y", "family": family, "textbook": True}
        for workload, name in (("Train", f"train {family}"), ("Estimator", "its estimator alone")):
            minrisk_time = trainer.time_workload(workload, options)
            # The tolerance for logistic regression is limited by the reference's convergence.
            tolerance = 1e-4 if family == "logistic" else 1e-9
            np.testing.assert_allclose(
                trainer.predict_p_bad(queries), expected, rtol=0, atol=tolerance
            )
            yield Comparison(
                name, "ms", 1e3 * minrisk_time.cpu, type(reference).__name__, reference_time, 3
            )
    for family, settings in (("qda", {}), ("gmm", {"components": COMPONENTS})):
        options = {"label": "y", "family": family, "textbook": True, "settings": settings}
        one_core_seconds = trainer.time_workload("Train", options).elapsed
        yield compare_two_cores(f"train {family}", trainer, options, one_core_seconds)


def measure_scorecard(temp_directory: Path) -> Iterator[Comparison]:
    """Times scorecard training. Each implementation's label includes its held-out log loss."""
    held_out = draw_loans(HELD_OUT_ROWS, seed=2)

    def get_bad_mask(frame: pd.DataFrame) -> quality_references.Labels:
        return np.asarray(frame["y"] == "bad")

    for row_count, target_ratio in ((5_000, 1), (100_000, 2)):
        frame = draw_loans(row_count, seed=1)
        trainer = TrainingTimer(frame, temp_directory)
        minrisk_time = trainer.time_workload("Train", {"label": "y"})
        workload = f"train scorecard, {row_count:,} rows"
        minrisk_loss = log_loss(get_bad_mask(held_out), trainer.predict_p_bad(held_out[FEATURES]))
        for name, fit in BOOSTERS.items():
            reference_time = measure_cpu_seconds(partial(fit, frame[FEATURES], get_bad_mask(frame)))
            predict = fit(frame[FEATURES], get_bad_mask(frame))
            reference = (
                f"{name} ({log_loss(get_bad_mask(held_out), predict(held_out[FEATURES])):.4f})"
            )
            yield Comparison(
                f"{workload} ({minrisk_loss:.4f})",
                "ms",
                1e3 * minrisk_time.cpu,
                reference,
                1e3 * reference_time,
                target_ratio,
            )
        yield compare_two_cores(workload, trainer, {"label": "y"}, minrisk_time.elapsed)


def run_suite(temp_directory: Path) -> Iterator[Comparison]:
    sklearn.set_config(assume_finite=True)
    for measure_group in (measure_em, measure_textbook, measure_scorecard):
        yield from measure_group(temp_directory)
