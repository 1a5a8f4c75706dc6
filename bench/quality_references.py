"""Reference credit models. Each fit function returns a function from rows to P(bad).

Categorical features are pandas categoricals, in which a missing value is a level.
"""

from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from bench.references import Array

Labels = NDArray[np.bool_]
Predict = Callable[[pd.DataFrame], Array]
Fit = Callable[[pd.DataFrame, Labels], Predict]

BASE_PARAMETERS = {"objective": "binary", "seed": 0, "num_threads": 1, "verbose": -1}
REGULARIZED_PARAMETERS = {
    **BASE_PARAMETERS,
    "learning_rate": 0.02,
    "num_leaves": 15,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 1,
}


def fit_prior(_: pd.DataFrame, bad: Labels) -> Predict:
    return lambda rows: np.full(len(rows), bad.mean())


def fit_weight_of_evidence(column: pd.Series, bad: Labels) -> Callable[[pd.Series], Array]:
    """Bins `column` with a small decision tree. Missing values have a separate bin."""
    rates = None
    if column.dtype == "category":
        rates = pd.Series(bad).groupby(column.to_numpy()).mean()

    def encode_numeric(cells: pd.Series) -> Array:
        values = cells if rates is None else cells.astype(object).map(rates).fillna(bad.mean())
        return np.asarray(values, dtype=float)[:, np.newaxis]

    is_present = ~np.isnan(encode_numeric(column)[:, 0])
    tree = DecisionTreeClassifier(max_leaf_nodes=8, min_samples_leaf=0.05, random_state=0)
    tree.fit(encode_numeric(column)[is_present], bad[is_present])
    missing_bin = tree.tree_.node_count

    def assign_bins(cells: pd.Series) -> NDArray[np.int64]:
        values = encode_numeric(cells)
        leaves: NDArray[np.int64] = tree.apply(np.nan_to_num(values))
        return np.where(np.isnan(values[:, 0]), missing_bin, leaves)

    bad_counts, good_counts = (
        np.bincount(assign_bins(column)[rows], minlength=missing_bin + 1) for rows in (bad, ~bad)
    )
    weights = np.log(
        (bad_counts + 0.5) / bad_counts.sum() / ((good_counts + 0.5) / good_counts.sum())
    )
    weights[bad_counts + good_counts == 0] = 0
    return lambda cells: weights[assign_bins(cells)]


def fit_classic_scorecard(features: pd.DataFrame, bad: Labels) -> Predict:
    encoders = {name: fit_weight_of_evidence(features[name], bad) for name in features}

    def encode_rows(rows: pd.DataFrame) -> Array:
        return np.column_stack([encoder(rows[name]) for name, encoder in encoders.items()])

    fit = LogisticRegression(max_iter=2000).fit(encode_rows(features), bad)
    return lambda rows: fit.predict_proba(encode_rows(rows))[:, 1]


def fit_lightgbm_default(features: pd.DataFrame, bad: Labels) -> Predict:
    booster = lightgbm.train(BASE_PARAMETERS, lightgbm.Dataset(features, bad))
    return lambda rows: np.asarray(booster.predict(rows))


def train_with_early_stopping(
    settings: dict[str, Any], early_stopping_rounds: int, features: pd.DataFrame, bad: Labels
) -> lightgbm.Booster:
    """Trains until the loss on a stratified 20% holdout stalls for `early_stopping_rounds`."""
    train_rows, held_out_rows, train_bad, held_out_bad = train_test_split(
        features, bad, test_size=0.2, stratify=bad, random_state=0
    )
    training = lightgbm.Dataset(train_rows, train_bad)
    return lightgbm.train(
        settings,
        training,
        5000,
        valid_sets=[training.create_valid(held_out_rows, held_out_bad)],
        callbacks=[lightgbm.early_stopping(early_stopping_rounds, verbose=False)],
    )


def fit_lightgbm_quick(features: pd.DataFrame, bad: Labels) -> Predict:
    """Uses the default settings with early stopping, without a refit."""
    booster = train_with_early_stopping(BASE_PARAMETERS, 20, features, bad)
    return lambda rows: np.asarray(booster.predict(rows))


def fit_lightgbm_early_stopped(features: pd.DataFrame, bad: Labels) -> Predict:
    """Selects the tree count by early stopping, then refits on all rows."""
    tree_count = train_with_early_stopping(
        REGULARIZED_PARAMETERS, 100, features, bad
    ).best_iteration
    booster = lightgbm.train(REGULARIZED_PARAMETERS, lightgbm.Dataset(features, bad), tree_count)
    return lambda rows: np.asarray(booster.predict(rows))


# Maps the title in the output table to the fit function and its name in peers.csv.
REFERENCES: dict[str, tuple[Fit, str]] = {
    "prior": (fit_prior, "prior"),
    "weight of evidence": (fit_classic_scorecard, "scorecard"),
    "LightGBM, defaults": (fit_lightgbm_default, "lightgbm_default"),
    "LightGBM, early-stopped": (fit_lightgbm_early_stopped, "lightgbm_tuned"),
}
