"""Builds the JSON messages of a serialized model (model.proto, density.proto) from arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Array = NDArray[np.float64]

# A log-density's rounding error is about 1e-16 times its correlation matrix's condition number.
_MAX_CONDITION_NUMBER = 1e7


@dataclass(frozen=True)
class Scaling:
    """The feature columns. The estimator's input for each is (x - center) / scale."""

    names: list[str]
    centers: list[float]
    scales: list[float]

    def make_features(self) -> list[Json]:
        return [
            {"name": name, "number": {"center": center, "scale": scale}}
            for name, center, scale in zip(self.names, self.centers, self.scales, strict=True)
        ]


def require_float64(values: Any) -> Array:
    """Returns `values`, which must be float64: scikit-learn computes at their precision."""
    if values.dtype != np.float64:
        raise ValueError(
            f"the model was fitted in {values.dtype}, whose rounding cannot be matched to 1e-9. "
            "Fit it to rows of float64."
        )
    return require_finite(values)


def require_finite(values: Any) -> Array:
    if not np.isfinite(values).all():
        raise ValueError("the model has parameters that are not finite. Fit it with smoothing.")
    return np.asarray(values, np.float64)


def make_generative_model(family: str, densities: list[Json]) -> Json:
    return {"family": family, "generative": {"densities": densities}}


def make_mixture(components: list[Json]) -> Json:
    return {"mixture": {"components": components}}


def make_gaussian(mean: Array, covariance: Array, weight: float = 1.0) -> Json:
    """Returns a mixture component. `covariance` is a matrix, or one variance per column."""
    variances = covariance if covariance.ndim == 1 else covariance.diagonal()
    if not (variances > 0).all() or (
        covariance.ndim == 2
        and np.linalg.cond(covariance / np.sqrt(np.outer(variances, variances)))
        > _MAX_CONDITION_NUMBER
    ):
        raise ValueError(
            "a covariance is singular, or so ill-conditioned that rounding error would dominate. "
            "Drop constant and collinear columns, or raise reg_param, reg_covar or var_smoothing."
        )
    field_name = "variances" if covariance.ndim == 1 else "covariance"
    return {"weight": float(weight), "mean": mean.tolist(), field_name: covariance.ravel().tolist()}


def make_linear_model(family: str, coefficients: Any, intercepts: Any, means: Any) -> Json:
    """`coefficients` has a row per class, or one row for the log-odds of the second of two.

    A missing value is imputed with its column's entry in `means`.
    """
    coefficients, means = require_finite(coefficients), require_finite(means)
    scores = [
        {"intercept": float(intercept), "coefficients": row.tolist()}
        for intercept, row in zip(
            require_finite(intercepts) + coefficients @ means, coefficients, strict=True
        )
    ]
    if len(scores) == 1:
        scores.insert(0, {"intercept": 0.0, "coefficients": [0.0] * len(means)})
    return {"family": family, "linear": {"means": means.tolist(), "classes": scores}}
