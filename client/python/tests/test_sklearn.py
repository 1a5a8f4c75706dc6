"""Compares the server's posteriors for imported models with scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from minrisk.sklearn import convert


def generate_rows(class_count, seed, row_count=300):
    """Returns overlapping, imbalanced classes with correlated columns of different scales."""
    random = np.random.default_rng(seed)
    labels = random.choice(class_count, row_count, p=softmax(np.arange(class_count) / 2))
    rows = (random.normal(size=(row_count, 3)) + labels[:, None] / 2) @ [
        [1, 1, 0],
        [0, 2, 1],
        [0, 0, 3],
    ]
    return pd.DataFrame(rows + np.array([0, 5, -2]), columns=["c", "a", "b"]), labels


def generate_counts(class_count, seed):
    rows, labels = generate_rows(class_count, seed)
    return rows.abs().round().clip(upper=4), labels


def assert_posteriors_match(client, name, serialized_model, rows, expected):
    client.import_model(name, serialized_model)
    predictions = client.predict(name, rows)[
        [f"p_{class_name}" for class_name in serialized_model["classes"]]
    ]
    assert ((expected > 0.01) & (expected < 0.99)).any(), "all expected posteriors are saturated"
    np.testing.assert_allclose(predictions, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("scaler", ["passthrough", StandardScaler()], ids=str)
@pytest.mark.parametrize(
    "classifier",
    [
        GaussianNB(),
        BernoulliNB(),
        BernoulliNB(binarize=0.7, fit_prior=False),
        LinearDiscriminantAnalysis(solver="svd"),
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3),
        QuadraticDiscriminantAnalysis(),
        QuadraticDiscriminantAnalysis(reg_param=0.2),
        LogisticRegression(),
        LogisticRegression(fit_intercept=False, class_weight="balanced"),
        LogisticRegressionCV(Cs=2, cv=2),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_imported_classifier_matches_sklearn_posteriors(
    client, name, classifier, scaler, class_count
):
    estimator = clone(make_pipeline(scaler, classifier)).fit(*generate_rows(class_count, seed=0))
    rows, _ = generate_rows(class_count, seed=1)
    assert_posteriors_match(client, name, convert(estimator), rows, estimator.predict_proba(rows))


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_sparsified_logistic_model_is_served_and_stays_sparse(client, name, class_count):
    estimator = LogisticRegression().fit(*generate_rows(class_count, seed=0)).sparsify()
    rows, _ = generate_rows(class_count, seed=1)
    assert_posteriors_match(client, name, convert(estimator), rows, estimator.predict_proba(rows))
    assert issparse(estimator.coef_)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "classifier",
    [
        MultinomialNB(alpha=0.5),
        make_pipeline(StandardScaler(with_mean=False), MultinomialNB()),
        make_pipeline(StandardScaler(with_std=False), GaussianNB()),
        CategoricalNB(min_categories=5),
        BernoulliNB(binarize=0),
        BernoulliNB(binarize=2),
    ],
    ids=lambda classifier: "".join(str(classifier).split()),
)
def test_count_and_code_features_match_even_at_the_binarize_threshold(
    client, name, classifier, class_count
):
    estimator = clone(classifier).fit(*generate_counts(class_count, seed=0))
    rows, _ = generate_counts(class_count, seed=1)
    assert_posteriors_match(client, name, convert(estimator), rows, estimator.predict_proba(rows))


@pytest.mark.parametrize("classifier", [BernoulliNB(binarize=None), LogisticRegression()], ids=str)
def test_boolean_columns_and_classes_are_served(client, name, classifier):
    rows, labels = generate_rows(2, seed=0)
    rows = rows > rows.median()
    estimator = clone(classifier).fit(rows, labels == 1)
    serialized_model = convert(estimator)
    assert serialized_model["classes"] == ["false", "true"]
    assert_posteriors_match(client, name, serialized_model, rows, estimator.predict_proba(rows))


@pytest.mark.parametrize(
    "classifier",
    [GaussianNB(), LinearDiscriminantAnalysis(), QuadraticDiscriminantAnalysis(tol=0)],
    ids=str,
)
def test_real_columns_that_are_nearly_collinear_still_match(client, name, classifier):
    rows, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    estimator = clone(classifier).fit(rows, labels)
    assert_posteriors_match(client, name, convert(estimator), rows, estimator.predict_proba(rows))


def add_collinear_column(rows, noise):
    return rows.assign(d=rows.a + np.random.default_rng(2).normal(0, noise, len(rows)))


def test_qda_matches_below_the_condition_number_limit_and_is_rejected_above(client, name):
    rows, labels = generate_rows(2, seed=0)
    qda = QuadraticDiscriminantAnalysis(tol=0)
    collinear_rows = add_collinear_column(rows, 1.8e-3)
    assert_posteriors_match(
        client,
        name,
        convert(qda.fit(collinear_rows, labels)),
        collinear_rows,
        qda.predict_proba(collinear_rows),
    )
    with pytest.raises(ValueError, match=r"singular.*reg_param"):
        convert(qda.fit(add_collinear_column(rows, 1.2e-3), labels))


def test_lda_matches_with_a_duplicate_column(client, name):
    rows, labels = generate_rows(3, seed=0)
    rows = add_collinear_column(rows, 0)
    estimator = LinearDiscriminantAnalysis().fit(rows, labels)
    assert_posteriors_match(client, name, convert(estimator), rows, estimator.predict_proba(rows))


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(
    "density",
    [
        *(
            GaussianMixture(2, covariance_type=kind, random_state=0)
            for kind in ("full", "tied", "diag", "spherical")
        ),
        KernelDensity(bandwidth=1.5),
        KernelDensity(bandwidth="scott", leaf_size=1000),
        *(KernelDensity(kernel=k, bandwidth=9) for k in ("tophat", "linear", "epanechnikov")),
    ],
    ids=str,
)
def test_densities_with_priors_are_served_by_bayes_rule(client, name, density, scaled):
    rows, labels = generate_rows(3, seed=0)
    scaler = StandardScaler(with_mean=scaled, with_std=scaled).fit(rows)
    estimators = {
        label: make_pipeline(scaler, clone(density).fit(scaler.transform(group)))
        for label, group in rows.groupby(labels)
    }
    counts = pd.Series(labels).value_counts().to_dict()
    rows, _ = generate_rows(3, seed=1)
    scores = [
        estimator.score_samples(rows) + np.log(counts[label])
        for label, estimator in estimators.items()
    ]
    assert_posteriors_match(
        client, name, convert(estimators, priors=counts), rows, softmax(scores, axis=0).T
    )


def test_a_kernel_density_keeps_its_weights_and_unnamed_columns_are_numbered(client, name):
    rows, labels = generate_rows(2, seed=0)
    rows.columns = ["x0", "x1", "x2"]
    estimators = {
        label: KernelDensity(bandwidth=2).fit(group.to_numpy(), sample_weight=group.index % 3 + 1)
        for label, group in rows.groupby(labels)
    }
    expected = softmax(
        [estimator.score_samples(rows.to_numpy()) for estimator in estimators.values()], axis=0
    ).T
    assert_posteriors_match(
        client, name, convert(estimators, priors={0: 0.5, 1: 0.5}), rows, expected
    )


def test_request_priors_replace_the_imported_priors_of_a_logistic_model(client, name):
    rows, labels = generate_rows(2, seed=0)
    estimator = LogisticRegression().fit(rows.to_numpy(), labels)
    client.import_model(name, convert(estimator, features=rows.columns, priors={0: 1, 1: 3}))
    predictions = client.predict(name, rows, priors={0: 0.5, 1: 0.5})
    expected = estimator.decision_function(rows.to_numpy()) - np.log(3)
    np.testing.assert_allclose(np.log(predictions.p_1 / predictions.p_0), expected, atol=1e-9)


class SubclassedNB(GaussianNB):
    pass


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        (DecisionTreeClassifier(), "cannot convert a DecisionTreeClassifier"),
        (SubclassedNB(), "cannot convert a SubclassedNB"),
        (GaussianMixture(), "a dict from each class"),
        (make_pipeline(PCA(), GaussianNB()), "this has PCA"),
        (make_pipeline(StandardScaler(with_mean=False), CategoricalNB()), "no scaler"),
        (GaussianNB(priors=[0, 1]), "prior above 0"),
    ],
)
def test_an_unsupported_classifier_is_rejected(classifier, message):
    with pytest.raises(ValueError, match=message):
        convert(classifier.fit(*generate_counts(2, seed=0)))


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (KernelDensity(kernel="cosine"), "unsupported kernel cosine"),
        (KernelDensity(metric="manhattan"), "must be euclidean"),
        (KernelDensity(rtol=1e-4), "is approximate"),
        (make_pipeline(StandardScaler(), GaussianMixture()), "one StandardScaler to all rows"),
    ],
)
def test_unsupported_densities_are_rejected(density, message):
    rows, labels = generate_rows(2, seed=0)
    estimators = {label: clone(density).fit(group) for label, group in rows.groupby(labels)}
    with pytest.raises(ValueError, match=message):
        convert(estimators, priors={0: 1, 1: 1})


def test_invalid_arguments_raise_descriptive_errors():
    rows, labels = generate_rows(2, seed=0)
    estimator, density = GaussianNB().fit(rows, labels), KernelDensity().fit(rows)
    for message, fitted, options in [
        ("not fitted", GaussianNB(), {}),
        ("float64", QuadraticDiscriminantAnalysis().fit(rows.astype("float32"), labels), {}),
        ("only one class", GaussianNB().fit(rows, 0 * labels), {}),
        ("has 3 columns", estimator, {"features": ["a"]}),
        ("has fitted priors", estimator, {"priors": {0: 1, 1: 1}}),
        ("need `priors`", {0: density, 1: density}, {}),
        ("the classes are", {0: density, 1: density}, {"priors": {0: 1}}),
    ]:
        with pytest.raises(ValueError, match=message):
            convert(fitted, **options)
