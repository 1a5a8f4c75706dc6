"""Converts each classifier type to its family-specific fields of a serialized Model."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from minrisk.sklearn._model_json import (
    Array,
    Json,
    Scaling,
    make_gaussian,
    make_generative_model,
    make_linear_model,
    make_mixture,
    require_finite,
    require_float64,
)


def _convert_gaussian_nb(estimator: Any, _: Scaling) -> Json:
    components = map(
        make_gaussian,
        require_float64(estimator.theta_),
        require_float64(estimator.var_),
        strict=True,
    )
    densities = [make_mixture([component]) for component in components]
    return {"priors": estimator.class_prior_, **make_generative_model("naive_bayes", densities)}


def _compute_mean_counts(estimator: Any) -> Array:
    return require_finite(estimator.feature_count_.sum(axis=0) / estimator.class_count_.sum())


def _convert_multinomial_nb(estimator: Any, _: Scaling) -> Json:
    """Converts to a linear model, since the log-scores are linear in the count features."""
    fields = make_linear_model(
        "naive_bayes",
        estimator.feature_log_prob_,
        estimator.class_log_prior_,
        _compute_mean_counts(estimator),
    )
    return {"priors": np.exp(estimator.class_log_prior_), **fields}


def _find_bin_edges(threshold: float, scaling: Scaling) -> Array:
    """Returns each column's smallest double whose scaled value exceeds `threshold`. Bisects."""
    low, high = np.full((2, len(scaling.names)), [[-1e200], [1e200]])
    while (high > np.nextafter(low, high)).any():
        middle = (low + high) / 2
        is_above = (middle - scaling.centers) / scaling.scales > threshold
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return require_finite(high)


def _convert_bernoulli_nb(estimator: Any, scaling: Scaling) -> Json:
    """The model is linear in binary features. Binarization becomes a two-bin scorecard table."""
    log_p_one = require_float64(estimator.feature_log_prob_)
    with np.errstate(divide="ignore"):
        log_p_zero = require_finite(np.log(1 - np.exp(log_p_one)))
    coefficients, intercepts = (
        log_p_one - log_p_zero,
        estimator.class_log_prior_ + log_p_zero.sum(axis=1),
    )
    priors, fractions = np.exp(estimator.class_log_prior_), _compute_mean_counts(estimator)
    if estimator.binarize is None:
        return {
            "priors": priors,
            **make_linear_model("naive_bayes", coefficients, intercepts, fractions),
        }

    # A scorecard's entries are log-odds against the first class, and average 0 in each table.
    coefficients, intercepts = coefficients[1:] - coefficients[0], intercepts[1:] - intercepts[0]
    tables = [
        {
            "edges": [edge],
            "shares": [1 - fraction, fraction],
            "log_odds": np.r_[-fraction * coefficient, (1 - fraction) * coefficient].tolist(),
        }
        for edge, fraction, coefficient in zip(
            _find_bin_edges(estimator.binarize, scaling).tolist(),
            fractions.tolist(),
            coefficients.T,
            strict=True,
        )
    ]
    return {
        "family": "naive_bayes",
        "priors": priors,
        "features": [{"name": name, "number": {}} for name in scaling.names],
        "scorecard": {
            "intercept": (intercepts + coefficients @ fractions).tolist(),
            "tables": tables,
        },
    }


def _convert_categorical_nb(estimator: Any, scaling: Scaling) -> Json:
    if any(scaling.centers) or set(scaling.scales) != {1}:
        raise ValueError("CategoricalNB requires unscaled category codes. Fit it with no scaler.")
    tables = [np.exp(table).tolist() for table in estimator.feature_log_prob_]
    densities = [
        make_mixture([{"weight": 1, "tables": [{"probabilities": row} for row in rows]}])
        for rows in zip(*tables, strict=True)
    ]
    return {
        "priors": np.exp(estimator.class_log_prior_),
        "features": [
            {"name": name, "category": {"levels": [str(code) for code in range(count)]}}
            for name, count in zip(scaling.names, estimator.n_categories_, strict=True)
        ],
        **make_generative_model("naive_bayes", densities),
    }


def _convert_lda(estimator: Any, _: Scaling) -> Json:
    """Converts the coefficients, which every solver provides, even for a singular covariance."""
    fields = make_linear_model(
        "lda", estimator.coef_, estimator.intercept_, estimator.priors_ @ estimator.means_
    )
    return {"priors": estimator.priors_, **fields}


def _convert_qda(estimator: Any, _: Scaling) -> Json:
    densities = [
        make_mixture([make_gaussian(mean, (require_float64(axes) * variances) @ axes.T)])
        for mean, axes, variances in zip(
            estimator.means_, estimator.rotations_, estimator.scalings_, strict=True
        )
    ]
    return {"priors": estimator.priors_, **make_generative_model("qda", densities)}


def _convert_logistic(estimator: Any, scaling: Scaling) -> Json:
    coefficients = (
        copy.copy(estimator).densify().coef_
    )  # After sparsify(), coef_ is a SciPy matrix.
    return make_linear_model(
        "logistic", coefficients, estimator.intercept_, np.zeros(len(scaling.names))
    )


CLASSIFIERS: dict[type, Callable[[Any, Scaling], Json]] = {
    GaussianNB: _convert_gaussian_nb,
    MultinomialNB: _convert_multinomial_nb,
    BernoulliNB: _convert_bernoulli_nb,
    CategoricalNB: _convert_categorical_nb,
    LinearDiscriminantAnalysis: _convert_lda,
    QuadraticDiscriminantAnalysis: _convert_qda,
    LogisticRegression: _convert_logistic,
    LogisticRegressionCV: _convert_logistic,
}
