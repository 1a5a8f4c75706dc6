"""Converts one class's density estimator to a serialized Density."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity

from minrisk.sklearn._model_json import Json, make_gaussian, make_mixture, require_float64

_KERNELS = {
    "gaussian": "KERNEL_GAUSSIAN",
    "tophat": "KERNEL_RECTANGULAR",
    "linear": "KERNEL_TRIANGULAR",
    "epanechnikov": "KERNEL_EPANECHNIKOV",
}


def _convert_gaussian_mixture(estimator: Any) -> Json:
    means, covariances = require_float64(estimator.means_), require_float64(estimator.covariances_)
    if estimator.covariance_type == "tied":
        covariances = np.broadcast_to(covariances, (len(means), *covariances.shape))
    elif estimator.covariance_type == "spherical":
        covariances = np.broadcast_to(covariances[:, np.newaxis], means.shape)
    return make_mixture(
        list(map(make_gaussian, means, covariances, estimator.weights_, strict=True))
    )


def _convert_kernel_density(estimator: Any) -> Json:
    if estimator.kernel not in _KERNELS:
        raise ValueError(
            f"unsupported kernel {estimator.kernel}. Use one of {', '.join(_KERNELS)}."
        )
    if estimator.metric not in ("euclidean", "l2"):
        raise ValueError(f"the kernel's metric must be euclidean, but is {estimator.metric}.")
    if estimator.atol or estimator.rtol:
        raise ValueError("with atol or rtol, KernelDensity is approximate. Set both to 0.")
    rows = np.asarray(estimator.tree_.data)
    sample_weight = estimator.tree_.sample_weight
    weights = np.ones(len(rows)) if sample_weight is None else np.asarray(sample_weight)
    return {
        "parzen": {
            "rows": {
                "weights": weights[weights > 0].tolist(),
                "numbers": [{"values": column.tolist()} for column in rows[weights > 0].T],
            },
            "widths": [float(estimator.bandwidth_)] * rows.shape[1],
            "mismatch": 1,
            "kernel": _KERNELS[estimator.kernel],
            # A Gaussian kernel of the distance is the product of one per column.
            "radial": estimator.kernel != "gaussian",
        }
    }


DENSITIES: dict[type, Callable[[Any], Json]] = {
    GaussianMixture: _convert_gaussian_mixture,
    KernelDensity: _convert_kernel_density,
}
