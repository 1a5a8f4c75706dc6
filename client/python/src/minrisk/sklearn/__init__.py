"""Converts fitted scikit-learn models to serialized minrisk models, for `import_model`.

Only parameters are copied, so the server never receives a pickle. A model whose posteriors cannot
be reproduced to 1e-9 is rejected with a ValueError, never approximated.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from minrisk._values import to_text
from minrisk.sklearn._classifiers import CLASSIFIERS
from minrisk.sklearn._densities import DENSITIES
from minrisk.sklearn._model_json import Json, Scaling, make_generative_model

__all__ = ["convert"]


def convert(
    fitted: Any,
    *,
    features: Sequence[Any] | None = None,
    priors: Mapping[Any, float] | None = None,
) -> Json:
    """`fitted` is a classifier, or a mapping from each class to its density.

    Either may follow a StandardScaler in a Pipeline. `features` names the columns: by default
    as in the frame it was fitted to, or else x0, x1 and so on.

    `priors` are class fractions or counts, and are required for densities. A LogisticRegression
    does not record its training priors, so they default to uniform. They do not change its
    posteriors, but they are the baseline that a request's priors replace.
    """
    if isinstance(fitted, Mapping):
        classes = list(fitted)
        scaling, model_fields = _convert_densities(list(fitted.values()), features)
    else:
        scaling, classifier = _unpack_pipeline(fitted, features, CLASSIFIERS)
        classes = list(classifier.classes_)
        if len(classes) < 2:
            raise ValueError("the classifier has only one class. Fit it to at least two classes.")
        model_fields = CLASSIFIERS[type(classifier)](classifier, scaling)

    names = [to_text(name) for name in classes]
    if priors is not None:
        if "priors" in model_fields:
            raise ValueError("this classifier has fitted priors. Omit `priors`.")
        priors_by_name = {to_text(name): prior for name, prior in priors.items()}
        if priors_by_name.keys() != set(names):
            raise ValueError(f"priors are for {list(priors_by_name)}, but the classes are {names}.")
        model_fields["priors"] = [priors_by_name[name] for name in names]
    elif isinstance(fitted, Mapping):
        raise ValueError("densities need `priors`: each class's fraction or row count.")
    prior_weights = np.array(model_fields.pop("priors", np.ones(len(names))), float)
    if not (np.isfinite(prior_weights) & (prior_weights > 0)).all():
        raise ValueError("every class needs a prior above 0. Refit without the zero-prior classes.")
    return {
        "format_version": 1,
        "classes": names,
        "priors": (prior_weights / prior_weights.sum()).tolist(),
        "features": scaling.make_features(),
        **model_fields,
    }


def _convert_densities(
    estimators: list[Any], features: Sequence[Any] | None
) -> tuple[Scaling, Json]:
    if not estimators:
        raise ValueError("`fitted` has no densities. Pass one for each class.")
    scalings, densities = zip(
        *(_unpack_pipeline(estimator, features, DENSITIES) for estimator in estimators), strict=True
    )
    if any(scaling != scalings[0] for scaling in scalings):
        raise ValueError(
            "the classes differ in their columns or their scalers, so their densities cannot be "
            "compared. Fit one StandardScaler to all rows, and put it in every class's Pipeline."
        )
    density_fields = [DENSITIES[type(density)](density) for density in densities]
    return scalings[0], make_generative_model(
        "parzen" if "parzen" in density_fields[0] else "gmm", density_fields
    )


def _unpack_pipeline(
    fitted: Any, features: Sequence[Any] | None, supported_types: Mapping[type, object]
) -> tuple[Scaling, Any]:
    """Returns the scaling and the estimator. Rejects subclasses, which may override prediction."""
    steps = [step for _, step in fitted.steps] if type(fitted) is Pipeline else [fitted]
    *preprocessors, estimator = steps = [
        step for step in steps if step not in (None, "passthrough")
    ]
    if type(estimator) not in supported_types:
        raise ValueError(
            f"cannot convert a {type(estimator).__name__} here. "
            f"Pass one of {_format_type_names(CLASSIFIERS)}, "
            f"or a dict from each class to one of {_format_type_names(DENSITIES)}."
        )
    if [type(step) for step in preprocessors] not in ([], [StandardScaler]):
        raise ValueError(
            f"a Pipeline may have one StandardScaler before its last step, but this has "
            f"{', '.join(type(step).__name__ for step in preprocessors)}. "
            "Apply those to the rows first."
        )
    for step in steps:
        check_is_fitted(step)

    feature_count = estimator.n_features_in_
    if features is None:
        features = getattr(steps[0], "feature_names_in_", [f"x{i}" for i in range(feature_count)])
    if len(features) != feature_count:
        raise ValueError(
            f"features has {len(features)} names, but the model has {feature_count} columns."
        )
    scaler = preprocessors[0] if preprocessors else None
    return Scaling(
        names=[str(name) for name in features],
        centers=scaler.mean_.tolist() if scaler and scaler.with_mean else [0.0] * feature_count,
        scales=scaler.scale_.tolist() if scaler and scaler.with_std else [1.0] * feature_count,
    ), estimator


def _format_type_names(types: Mapping[type, object]) -> str:
    return ", ".join(estimator_type.__name__ for estimator_type in types)
