"""With --textbook, lda, qda and gmm match the estimators of scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from textbook import SyntheticProblem, assert_close, assert_same_posteriors, parse_matrix

CONVERGENCE_SETTINGS = ["components=2", "tolerance=1e-14", "max_iterations=1000"]
COVARIANCE_FORMS = {
    "full": lambda covariance: covariance,
    "diagonal": lambda covariance: np.diag(np.diag(covariance)),
    "spherical": lambda covariance: np.eye(len(covariance)) * np.diag(covariance).mean(),
}


@pytest.fixture
def problem(cli):
    return SyntheticProblem(cli)


def compute_moments(x, weights):
    return np.average(x, axis=0, weights=weights), np.cov(x.T, aweights=weights, bias=True)


def get_discriminants(problem, field):
    return np.array([each[field] for each in problem.export_model()["training"]["discriminants"]])


def fit_reference_mixture(x, form="full"):
    return GaussianMixture(2, covariance_type=form, reg_covar=0, tol=1e-14, random_state=0).fit(x)


def get_component_means(problem):
    [density] = problem.export_model()["generative"]["densities"]
    return np.array([component["mean"] for component in density["mixture"]["components"]])


def test_lda_matches_linear_discriminant_analysis(problem):
    reference = LinearDiscriminantAnalysis(solver="lsqr").fit(problem.x, problem.y)

    assert_same_posteriors(
        problem.train_and_predict("lda"), reference.predict_proba(problem.queries)
    )


def test_an_integer_weight_in_lda_equals_repeating_the_row(problem):
    problem.weights = np.random.default_rng(2).integers(1, 4, len(problem.y))
    x, y = (np.repeat(each, problem.weights, axis=0) for each in (problem.x, problem.y))
    reference = LinearDiscriminantAnalysis(solver="lsqr").fit(x, y)

    assert_same_posteriors(
        problem.train_and_predict("lda"), reference.predict_proba(problem.queries)
    )


@pytest.mark.parametrize("flags", [["--textbook"], ["--set=transform=false", "--set=shrinkage=0"]])
def test_fishers_coefficients_and_offsets_are_in_original_units(problem, flags):
    problem.x = problem.x * [1, 1000, 0.01, 3] + [0, 5000, -1, 20]
    reference = LinearDiscriminantAnalysis(solver="lsqr").fit(problem.x, problem.y)

    output = problem.train_model("lda", flags=flags)

    np.testing.assert_allclose(
        get_discriminants(problem, "coefficients"), reference.coef_, rtol=1e-9
    )
    assert_close(get_discriminants(problem, "offset"), reference.intercept_)
    lines = [line.split() for line in output.splitlines()]
    assert ["x1", "original", "unit", *(f"{value:g}" for value in reference.coef_[:, 1])] in lines
    assert ["(offset)", *(f"{value:g}" for value in reference.intercept_)] in lines


@pytest.mark.parametrize("ridge", [0, 0.7])
@pytest.mark.parametrize("form", COVARIANCE_FORMS)
def test_qda_is_a_normal_per_class_with_the_ridge_on_each_variance(problem, form, ridge):
    def compute_log_density(x, weights):
        mean, covariance = compute_moments(x, weights)
        covariance = COVARIANCE_FORMS[form](covariance) + ridge * np.eye(len(mean))
        return multivariate_normal(mean, covariance).logpdf(problem.queries)

    actual = problem.randomize_weights().train_and_predict(
        "qda", f"covariance={form}", f"ridge={ridge}"
    )

    assert_same_posteriors(actual, problem.apply_bayes_rule(compute_log_density))
    assert_close(problem.get_log_densities(), problem.estimate_per_class(compute_log_density))


@pytest.mark.parametrize("family", ["lda", "qda", "logistic"])
def test_the_discriminants_of_a_scaled_model_reproduce_its_posteriors(problem, family):
    actual = problem.train_and_predict(family, "transform=false", "calibrate=false", flags=[])

    x = problem.queries
    scores = get_discriminants(problem, "offset") + x @ get_discriminants(problem, "coefficients").T
    if family == "qda":
        quadratic = get_discriminants(problem, "quadratic").reshape(3, 4, 4)
        scores += np.einsum("ni,cij,nj->nc", x, quadratic, x)
    assert_same_posteriors(actual, softmax(scores, axis=1))


def test_one_full_component_is_a_multivariate_normal_that_marginalises_missing_values(problem):
    problem.queries[np.random.default_rng(2).random(problem.queries.shape) < 0.15] = np.nan

    def compute_log_density(x, weights):
        mean, covariance = compute_moments(x, weights)

        def compute_log_marginal(row, observed):
            normal = multivariate_normal(mean[observed], covariance[np.ix_(observed, observed)])
            return normal.logpdf(row[observed])

        return np.array([compute_log_marginal(row, ~np.isnan(row)) for row in problem.queries])

    assert_same_posteriors(
        problem.randomize_weights().train_and_predict("gmm", "components=1"),
        problem.apply_bayes_rule(compute_log_density),
    )


@pytest.mark.parametrize(
    ("form", "reference_form"),
    [("full", "full"), ("diagonal", "diag"), ("spherical", "spherical"), ("shared", "tied")],
)
def test_em_converges_to_the_mixture_of_scikit_learn(problem, form, reference_form):
    def compute_log_density(x, _):
        return fit_reference_mixture(x, reference_form).score_samples(problem.queries)

    actual = problem.train_and_predict("gmm", *CONVERGENCE_SETTINGS, f"covariance={form}")

    assert_same_posteriors(actual, problem.apply_bayes_rule(compute_log_density))


def test_the_final_likelihood_and_the_responsibilities_match_scikit_learn(problem):
    problem.queries = np.linspace(3, 7, 80)[:, None] * np.ones(4)  # Between the clusters.
    output = problem.train_model("gmm", *CONVERGENCE_SETTINGS)

    rows = problem.run_query("explain")
    for name, trace in zip(
        problem.classes, problem.export_model()["training"]["traces"], strict=True
    ):
        members = problem.x[problem.y == name]
        reference = fit_reference_mixture(members)
        actual = parse_matrix(rows, [f"responsibility_{name}_{k}" for k in (1, 2)])
        expected = reference.predict_proba(problem.queries)
        # Both solvers are iterative, and the order of the components is arbitrary.
        assert_close(actual[:, np.argsort(actual[0])], expected[:, np.argsort(expected[0])], 1e-6)
        assert_close(trace["y"][-1], reference.score(members))
        line = [name, str(int(trace["x"][-1])), *(f"{trace['y'][i]:.4f}" for i in (0, -1))]
        assert line in [each.split() for each in output.splitlines()]


def test_k_means_finds_the_centers_and_clusters_of_scikit_learn(problem):
    problem.randomize_weights().train_model(
        "gmm", *CONVERGENCE_SETTINGS, "method=kmeans", label=False
    )
    reference = KMeans(2, n_init=5, tol=0, random_state=0).fit(problem.x, None, problem.weights)

    means = get_component_means(problem)
    reference_labels = reference.predict(means)
    assert_close(means, reference.cluster_centers_[reference_labels])
    clusters = [reference_labels[int(row["cluster"]) - 1] for row in problem.run_query("density")]
    assert clusters == reference.predict(problem.queries).tolist()


def test_soft_k_means_converges_to_responsibility_weighted_means(problem):
    problem.train_model(
        "gmm", *CONVERGENCE_SETTINGS, "method=soft_kmeans", "variance=40", label=False
    )

    means = get_component_means(problem)
    memberships = softmax(-((problem.x[:, None] - means) ** 2).sum(axis=2) / (2 * 40), axis=1)
    assert np.ptp(means[:, 0]) > 5
    assert_close(means, memberships.T @ problem.x / memberships.sum(axis=0)[:, None], 1e-6)
