"""Densities are in original units, regardless of a model's scaling, and match its samples."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid, trapezoid
from scipy.special import logsumexp
from scipy.stats import kstest
from textbook import SyntheticProblem, assert_close, parse_matrix

# (model, column count). A discontinuous density needs the finer grid of a single column.
MODELS = [
    ("lda", 2),
    ("qda", 2),
    ("gmm", 2),
    ("naive_bayes numbers=histogram", 1),
    ("naive_bayes numbers=parzen", 2),
    ("parzen kernel=rectangular", 1),
    ("parzen kernel=triangular", 2),
    ("parzen kernel=quartic radial=true", 2),
]


@pytest.mark.parametrize("transform", ["false", "true"])
@pytest.mark.parametrize(("model", "dimension"), MODELS)
def test_a_density_integrates_to_one_and_matches_its_samples(cli, model, dimension, transform):
    problem = SyntheticProblem(cli, dimension)
    problem.x = np.exp(problem.x / 8) * [2000, 0.03][:dimension] + [50_000, -1][:dimension]
    problem.train_model(*model.split(), f"transform={transform}", "calibrate=false", flags=[])
    samples = parse_matrix(
        cli.get_rows("sample", "m", "--count=4000", "--class=b"), ["x0", "x1"][:dimension]
    )

    # A grid that is dense in the range of the training rows, and extends far into the tails.
    steps = np.linspace(-1, 1, round(40_000 ** (1 / dimension)))
    axes = [
        (x.min() + x.max()) / 2 + np.ptp(x) * (0.7 * steps + 5 * steps**15) for x in problem.x.T
    ]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    problem.queries = grid.reshape(-1, dimension)
    density = np.exp(parse_matrix(problem.run_query("density"), ["log_density_b"])).reshape(
        grid.shape[:-1]
    )

    for j in range(dimension):
        marginal = density if dimension == 1 else trapezoid(density, axes[1 - j], axis=1 - j)
        cdf = cumulative_trapezoid(marginal, axes[j], initial=0)
        # The grid's error is at the transform's knots, where the density is discontinuous.
        assert cdf[-1] == pytest.approx(
            1, abs=0.02 if dimension == 2 and transform == "true" else 2e-3
        )
        assert kstest(np.interp(samples[:, j], axes[j], cdf), "uniform").pvalue > 1e-4


def test_the_evidence_is_the_sum_of_prior_times_density_and_is_not_calibrated(cli):
    problem = SyntheticProblem(cli)
    problem.train_model("gmm", flags=[])
    exported = problem.export_model()

    evidence = parse_matrix(problem.run_query("density"), ["log_evidence"])[:, 0]

    assert "calibration" in exported
    assert_close(evidence, logsumexp(problem.get_log_densities(), axis=1, b=exported["priors"]))
