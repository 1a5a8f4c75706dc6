"""Reference implementations of classifiers, each with the equivalent minrisk model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from scipy.stats import gaussian_kde
from skl2onnx import to_onnx
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier

from minrisk.sklearn import convert

Array = NDArray[np.float64]
Scorer = Callable[[Array], Array]
Json = dict[str, Any]

FEATURES = [f"x{index:02}" for index in range(20)]
CLASSES = ["good", "bad"]
TRAINING_ROWS = 2_000  # in each class, so that the priors are equal
COMPONENTS = 8
PARZEN_WIDTH = 0.8
NEIGHBOURS = 10
KNN_ROWS = 20_000

# A reference with this name suffix receives float32 rows and computes in single precision.
FLOAT32 = ", float32"
ONNX = "ONNX Runtime" + FLOAT32


@dataclass(frozen=True)
class Estimator:
    """A classifier as a minrisk model, and as reference functions from rows to P(bad)."""

    model: Json
    references: dict[str, Scorer]


def draw_rows(row_count: int, seed: int) -> Array:
    return np.random.default_rng(seed).normal(size=(row_count, len(FEATURES)))


def assert_close(actual: ArrayLike, expected: Array) -> None:
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=1e-9)


def assert_close_float32(actual: ArrayLike, expected: Array) -> None:
    """Tolerates float32 rounding, which occasionally selects a different nearest neighbour."""
    np.testing.assert_array_less(np.mean(np.abs(np.asarray(actual) - expected) > 1e-4), 0.002)


def make_training_rows() -> list[Array]:
    """Returns the rows of each class. The classes overlap, so posteriors do not saturate at 0 or 1.

    The sample covariance is exactly the identity. SciPy's kernel covariance, which is a multiple of
    it, then equals that of scikit-learn and minrisk.
    """
    classes = []
    for index in range(len(CLASSES)):
        rows = draw_rows(TRAINING_ROWS, seed=index)
        whitening = np.linalg.inv(np.linalg.cholesky(np.cov(rows.T)))
        classes.append(rows @ whitening.T + 0.3 * index)
    return classes


def make_bayes_scorer(log_good: Scorer, log_bad: Scorer) -> Scorer:
    return lambda rows: expit(log_bad(rows) - log_good(rows))


def convert_densities(fitted_models: list[Any]) -> Json:
    by_class = dict(zip(CLASSES, fitted_models, strict=True))
    return convert(by_class, features=FEATURES, priors=dict.fromkeys(CLASSES, 0.5))


def make_onnx_scorer(fitted_model: Any) -> Scorer:
    """Returns an ONNX scorer: P(bad) for a classifier, or the log density for a density model."""
    options = {"zipmap": False} if is_classifier(fitted_model) else {"score_samples": True}
    graph = to_onnx(fitted_model, draw_rows(1, seed=0).astype(np.float32), options=options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph.SerializeToString(), settings)
    output_names = [session.get_outputs()[-1].name]
    return lambda rows: session.run(output_names, {"X": rows})[0][:, -1]


def make_labelled_rows() -> tuple[Array, NDArray[np.int64]]:
    return np.vstack(make_training_rows()), np.repeat([0, 1], TRAINING_ROWS)


def make_estimator(classifier: Any) -> Estimator:
    fitted_model = classifier.fit(*make_labelled_rows())
    return Estimator(
        convert(fitted_model, features=FEATURES) | {"classes": CLASSES},
        {
            "scikit-learn": lambda rows: fitted_model.predict_proba(rows)[:, 1],
            ONNX: make_onnx_scorer(fitted_model),
        },
    )


def make_naive_bayes() -> Estimator:
    return make_estimator(GaussianNB())


def make_qda() -> Estimator:
    return make_estimator(QuadraticDiscriminantAnalysis())


def make_logistic() -> Estimator:
    return make_estimator(LogisticRegression())


def make_lda() -> Estimator:
    """Serializes LDA as minrisk's training does: as Gaussians, not as linear coefficients."""
    fitted_model = LinearDiscriminantAnalysis(solver="lsqr")
    linear = make_estimator(fitted_model)
    # skl2onnx doubles the log-odds of a binary LDA, but not of the equivalent logistic model.
    logistic_model = LogisticRegression().fit(*make_labelled_rows())
    logistic_model.coef_, logistic_model.intercept_ = fitted_model.coef_, fitted_model.intercept_
    linear.references[ONNX] = make_onnx_scorer(logistic_model)
    shared_fields = {"weight": 1, "covariance": fitted_model.covariance_.ravel().tolist()}
    densities = [
        {"mixture": {"components": [shared_fields | {"mean": m}]}}
        for m in fitted_model.means_.tolist()
    ]
    model = {key: value for key, value in linear.model.items() if key != "linear"}
    return Estimator(model | {"generative": {"densities": densities}}, linear.references)


def make_gmm(covariance_type: str) -> Estimator:
    fitted_models = [
        GaussianMixture(COMPONENTS, covariance_type=covariance_type, random_state=0).fit(rows)
        for rows in make_training_rows()
    ]
    return Estimator(
        convert_densities(fitted_models),
        {
            "scikit-learn": make_bayes_scorer(
                *(fitted_model.score_samples for fitted_model in fitted_models)
            ),
            ONNX: make_bayes_scorer(*map(make_onnx_scorer, fitted_models)),
        },
    )


def make_parzen() -> Estimator:
    """The references need no underflow guard, because the test rows are near the training rows."""

    def make_scipy_scorer(rows: Array) -> Scorer:
        fitted_model = gaussian_kde(rows.T, bw_method=PARZEN_WIDTH)
        return lambda queries: np.log(fitted_model.pdf(queries.T))

    def make_numpy_scorer(rows: Array) -> Scorer:
        """Omits the query's squared norm, which is the same for every class."""
        points = np.column_stack([rows, -0.5 * (rows**2).sum(axis=1)]).T / PARZEN_WIDTH**2

        def score_queries(queries: Array) -> Array:
            terms = np.column_stack([queries, np.ones(len(queries))]) @ points
            log_densities: Array = np.log(np.exp(terms, out=terms).sum(axis=1))
            return log_densities

        return score_queries

    classes = make_training_rows()
    return Estimator(
        convert_densities([KernelDensity(bandwidth=PARZEN_WIDTH).fit(rows) for rows in classes]),
        {
            "SciPy": make_bayes_scorer(*map(make_scipy_scorer, classes)),
            "NumPy, by matrix product": make_bayes_scorer(*map(make_numpy_scorer, classes)),
        },
    )


def make_knn(feature_count: int) -> Estimator:
    labels = np.arange(KNN_ROWS) % 2
    rows = draw_rows(KNN_ROWS, seed=0)[:, :feature_count] + 0.3 * labels[:, np.newaxis]

    def make_sklearn_scorer(algorithm: str) -> Scorer:
        fitted_model = KNeighborsClassifier(NEIGHBOURS, algorithm=algorithm).fit(rows, labels)
        return lambda queries: fitted_model.predict_proba(queries)[:, 1]

    index = faiss.IndexFlatL2(feature_count)
    index.add(rows.astype(np.float32))
    stored_rows = {"weights": [1] * KNN_ROWS, "numbers": [{"values": x} for x in rows.T.tolist()]}
    model = {
        "format_version": 1,
        "classes": CLASSES,
        "priors": [0.5, 0.5],
        "features": [{"name": name, "number": {}} for name in FEATURES[:feature_count]],
        "neighbours": {"rows": stored_rows, "labels": labels.tolist(), "k": NEIGHBOURS},
    }
    # A k-d tree prunes almost no nodes in 20 dimensions.
    algorithm = "kd_tree" if feature_count < 10 else "brute"
    return Estimator(
        model,
        {
            f"scikit-learn, {algorithm}": make_sklearn_scorer(algorithm),
            "FAISS" + FLOAT32: lambda queries: labels[index.search(queries, NEIGHBOURS)[1]].mean(1),
        },
    )
