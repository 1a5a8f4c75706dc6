"""Measures probability quality on public credit data, through the server and the CLI.

Row i of a data set is in fold i mod 5. Each metric is computed on the pooled out-of-fold P(bad).
"""

import argparse
import io
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from bench.programs import run_program
from bench.quality_references import REFERENCES, Fit, Labels
from bench.references import Array
from bench.report import describe_machine, format_rows
from bench.serving import Server, run_minrisk_server

DATA_DIRECTORY = Path(__file__).parents[2] / "shared/data"
DATA_SETS = ["australian", "credit_data", "german", "hmeq", "lending_club", "polish", "taiwan"]
FAMILIES = ["scorecard", "naive_bayes", "lda", "qda", "gmm", "parzen", "knn", "logistic"]
LABEL = "outcome"
FOLD_COUNT = 5
FALSE_APPROVAL_COST = 5  # Of approving a bad applicant. Rejecting a good one costs 1.
METRIC_TITLES = {
    "auc": "AUC",
    "log_loss": "log loss",
    "cost": "cost",
    "seconds": "CPU seconds a fit",
}

Metrics = dict[str, float]
# Maps a data set and its held-out mask to the held-out P(bad) and the CPU seconds of the fit.
FitAndPredict = Callable[[pd.DataFrame, Labels], tuple[Array, float]]


def get_bad_mask(table: pd.DataFrame) -> Labels:
    return np.asarray(table[LABEL] == "bad")


def infer_feature_types(table: pd.DataFrame) -> pd.DataFrame:
    """Returns the features: numeric if every non-empty cell is a number, otherwise categorical."""

    def convert_column(cells: pd.Series) -> pd.Series:
        numbers = pd.to_numeric(cells, errors="coerce")
        return numbers if (numbers.isna() == (cells == "")).all() else cells.astype("category")

    return pd.DataFrame({name: convert_column(table[name]) for name in table if name != LABEL})


def evaluate_reference(fit: Fit, table: pd.DataFrame, held_out: Labels) -> tuple[Array, float]:
    features = infer_feature_types(table)
    start = time.process_time()
    predict = fit(features[~held_out], get_bad_mask(table)[~held_out])
    seconds = time.process_time() - start
    return predict(features[held_out]), seconds


def evaluate_minrisk(
    server: Server, temp_directory: Path, family: str, table: pd.DataFrame, held_out: Labels
) -> tuple[Array, float]:
    training, queries = temp_directory / "training.csv", temp_directory / "queries.csv"
    table[~held_out].to_csv(training, index=False)
    table[held_out].drop(columns=LABEL).to_csv(queries, index=False)
    start = server.get_cpu_seconds()
    run_program("minrisk", "train", "m", training, "--label", LABEL, "--family", family)
    seconds = server.get_cpu_seconds() - start
    predictions = pd.read_csv(io.StringIO(run_program("minrisk", "predict", "m", queries)))
    run_program("minrisk", "model", "delete", "m", "--force")
    return predictions["p_bad"].to_numpy(), seconds


def cross_validate(method: FitAndPredict, name: str) -> Metrics:
    table = pd.read_csv(DATA_DIRECTORY / f"{name}.csv", dtype=str, keep_default_na=False)
    p_bad, seconds = np.empty(len(table)), np.empty(FOLD_COUNT)
    for fold in range(FOLD_COUNT):
        held_out = np.arange(len(table)) % FOLD_COUNT == fold
        p_bad[held_out], seconds[fold] = method(table, held_out)
    bad = get_bad_mask(table)
    rejected = p_bad > 1 / (1 + FALSE_APPROVAL_COST)
    return {
        "auc": roc_auc_score(bad, p_bad),
        "log_loss": -np.log(np.where(bad, p_bad, 1 - p_bad).clip(min=1e-15)).mean(),
        "cost": np.where(bad, FALSE_APPROVAL_COST * ~rejected, rejected).mean(),
        "seconds": seconds.mean(),
    }


def measure_method(title: str, method: FitAndPredict) -> pd.DataFrame:
    """Returns one row of metrics per data set."""
    print(f"measuring: {title}", file=sys.stderr)
    return pd.DataFrame([cross_validate(method, name) for name in DATA_SETS], index=DATA_SETS)


def measure_families(families: list[str]) -> dict[str, pd.DataFrame]:
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        run_minrisk_server(min(os.sched_getaffinity(0)), Path(temp_directory)) as server,
    ):
        return {
            f"minrisk {family}": measure_method(
                family, partial(evaluate_minrisk, server, Path(temp_directory), family)
            )
            for family in families
        }


def measure_references() -> dict[str, pd.DataFrame]:
    return {
        title: measure_method(title, partial(evaluate_reference, fit))
        for title, (fit, _) in REFERENCES.items()
    }


def read_recorded_metrics() -> dict[str, pd.DataFrame]:
    recorded = pd.read_csv(DATA_DIRECTORY / "peers.csv", index_col=["peer", "set"])
    return {f"{title} (recorded)": recorded.loc[name] for title, (_, name) in REFERENCES.items()}


def format_metric_table(metric: str, results: dict[str, pd.DataFrame]) -> str:
    digits = 2 if metric == "seconds" else 4
    rows = [[METRIC_TITLES[metric], *DATA_SETS, "mean"]]
    for title, result in results.items():
        if metric in result:
            values = result[metric][DATA_SETS]
            rows.append([title, *(f"{value:.{digits}f}" for value in [*values, values.mean()])])
    return format_rows(rows)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev bench quality", description=__doc__)
    parser.add_argument("--families", default="scorecard", help="comma-separated names, or all")
    parser.add_argument(
        "--recorded", action="store_true", help="read reference metrics from peers.csv (faster)"
    )
    options = parser.parse_args(arguments)
    if not DATA_DIRECTORY.is_dir():
        sys.exit(f"The credit data sets are not in {DATA_DIRECTORY}. See docs/models.md.")
    families = FAMILIES if options.families == "all" else options.families.split(",")
    results = measure_families(families)
    results |= read_recorded_metrics() if options.recorded else measure_references()
    print(
        describe_machine(),
        *(format_metric_table(metric, results) for metric in METRIC_TITLES),
        sep="\n\n",
    )
