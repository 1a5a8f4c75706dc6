"""With --textbook, parzen and knn match scikit-learn, SciPy or their formulas."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import gaussian_kde, norm
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from textbook import SyntheticProblem, assert_close, assert_same_posteriors, parse_matrix

KERNELS = {
    "gaussian": norm.pdf,
    "rectangular": lambda r: (r < 1) / 2,
    "triangular": lambda r: (r < 1) * (1 - r),
    "epanechnikov": lambda r: (r < 1) * (1 - r**2) * 3 / 4,
    "quartic": lambda r: (r < 1) * (1 - r**2) ** 2 * 15 / 16,
}


@pytest.fixture
def problem(cli):
    return SyntheticProblem(cli)


def assert_densities(problem, compute_density):
    expected = problem.estimate_per_class(compute_density)
    assert (expected > 0).mean() > 0.5, (
        "the kernel is too narrow: at least half of the expected densities are 0"
    )
    np.testing.assert_allclose(np.exp(problem.get_log_densities()), expected, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize(
    ("kernel", "reference_kernel"),
    [
        ("gaussian", "gaussian"),
        ("rectangular", "tophat"),
        ("triangular", "linear"),
        ("epanechnikov", "epanechnikov"),
    ],
)
def test_a_radial_kernel_matches_weighted_kernel_density(problem, kernel, reference_kernel):
    def compute_log_density(x, weights):
        # One leaf, since the tree's pruning is not exact.
        reference = KernelDensity(bandwidth=2.5, kernel=reference_kernel, leaf_size=len(x))
        return reference.fit(x, sample_weight=weights).score_samples(problem.queries)

    actual = problem.randomize_weights().train_and_predict(
        "parzen", "width=2.5", f"kernel={kernel}", "radial=true"
    )

    assert_same_posteriors(actual, problem.apply_bayes_rule(compute_log_density))
    assert_densities(problem, lambda x, weights: np.exp(compute_log_density(x, weights)))


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_product_kernel_has_a_width_per_feature_and_marginalises_missing_values(problem, kernel):
    widths = np.array([2, 1.5, 3, 2])
    problem.queries[::5, 1] = np.nan

    def compute_density(x, weights):
        kernels = KERNELS[kernel](np.abs(problem.queries[:, None] - x[None]) / widths) / widths
        kernels[::5, :, 1] = 1
        return np.average(kernels.prod(axis=2), axis=1, weights=weights)

    problem.randomize_weights().train_model(
        "parzen", f"kernel={kernel}", "width=2", "widths.x1=1.5", "widths.X2=3"
    )

    assert_densities(problem, compute_density)


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_a_width_rule_matches_gaussian_kde(cli, rule):
    problem = SyntheticProblem(cli, column_count=1)

    def compute_density(x, _):
        # SciPy's standard deviation divides by n - 1.
        factor = gaussian_kde(x.T, rule).factor * x.std() / x.std(ddof=1)
        return gaussian_kde(x.T, factor).pdf(problem.queries.T)

    problem.train_model("parzen", f"width_rule={rule}")

    assert_densities(problem, compute_density)


def test_the_root_n_rule_divides_the_width_by_the_square_root_of_the_row_count(cli):
    problem = SyntheticProblem(cli, column_count=1)

    problem.train_model("parzen", "width_rule=root_n", "width=8")

    assert_densities(
        problem, lambda x, _: norm.pdf(problem.queries, x.T, 8 / math.sqrt(len(x))).mean(axis=1)
    )


def test_the_chosen_width_has_lower_leave_one_out_loss_than_its_half_or_double(problem):
    output = problem.train_model("parzen")
    exported = problem.export_model()
    width = exported["generative"]["densities"][0]["parzen"]["widths"][0]
    squared_distances = cdist(problem.x, problem.x, "sqeuclidean")
    np.fill_diagonal(squared_distances, np.inf)

    def compute_loss(h):
        kernel_weights = softmax(-squared_distances / (2 * h * h), axis=1)
        return -np.log(
            (kernel_weights * (problem.y[:, None] == problem.y[None])).sum(axis=1)
        ).mean()

    assert compute_loss(width) < min(compute_loss(width * 2), compute_loss(width / 2))
    assert exported["training"]["leave_one_out"]["chosen"] == pytest.approx(width)
    assert f"Leave-one-out, around the chosen width of {width:.4g}" in output


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "chebyshev"])
def test_knn_matches_k_neighbors_classifier(problem, distance):
    reference = KNeighborsClassifier(9, metric=distance).fit(problem.x, problem.y)

    actual = problem.train_and_predict("knn", "k=9", f"distance={distance}")

    assert_same_posteriors(actual, reference.predict_proba(problem.queries))


def test_hamming_knn_matches_k_neighbors_classifier_without_ties_at_rank_k(cli):
    problem = SyntheticProblem(cli, column_count=30)
    problem.x, problem.queries = (np.round(x) % 3 for x in (problem.x, problem.queries))
    distances = np.sort(cdist(problem.queries, problem.x, "hamming"))
    problem.queries = problem.queries[distances[:, 4] < distances[:, 5]]
    reference = KNeighborsClassifier(5, metric="hamming").fit(problem.x, problem.y)

    actual = problem.train_and_predict("knn", "k=5", "distance=hamming")

    assert len(problem.queries) >= 10
    assert_same_posteriors(actual, reference.predict_proba(problem.queries))


@pytest.mark.parametrize(
    ("distance", "reference_metric", "unit_ball_volume"),
    [
        ("euclidean", "euclidean", math.pi**2 / 2),
        ("manhattan", "cityblock", 2**4 / 24),
        ("chebyshev", "chebyshev", 2**4),
    ],
)
def test_the_knn_density_is_k_over_n_times_the_volume_that_contains_k_rows(
    problem, distance, reference_metric, unit_ball_volume
):
    radii = np.sort(cdist(problem.queries, problem.x, reference_metric))[:, 8]

    problem.train_model("knn", "k=9", f"distance={distance}", label=False)

    actual = parse_matrix(problem.run_query("density"), ["log_density"])[:, 0]
    assert_close(actual, np.log(9 / (len(problem.x) * unit_ball_volume * radii**4)))
