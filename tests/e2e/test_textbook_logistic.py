"""With --textbook, logistic matches scikit-learn's LogisticRegression."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from textbook import SyntheticProblem, assert_same_posteriors

SOLVER_TOLERANCE = 1e-6


def compute_reference_posteriors(problem, ridge, encode=lambda x: x):
    # scikit-learn's penalty is alpha / 2 times the sum of the squared coefficients.
    reference = LogisticRegression(alpha=ridge, solver="newton-cg", tol=1e-10)
    reference.fit(encode(problem.x), problem.y, problem.weights)
    return reference.predict_proba(encode(problem.queries))


@pytest.mark.parametrize("ridge", [0, 200])
@pytest.mark.parametrize("fractions", [(0.6, 0.4), (0.5, 0.3, 0.2)])
def test_weighted_posteriors_match_scikit_learn_with_ridge_equal_to_alpha(cli, fractions, ridge):
    problem = SyntheticProblem(cli, class_fractions=fractions).randomize_weights()

    actual = problem.train_and_predict("logistic", *([f"ridge={ridge}"] if ridge else []))

    assert_same_posteriors(actual, compute_reference_posteriors(problem, ridge), SOLVER_TOLERANCE)


def test_a_categorical_feature_is_one_hot_encoded(cli):
    problem = SyntheticProblem(cli).randomize_weights()
    for x in (problem.x, problem.queries):
        x[:, 0] = np.round(x[:, 0]) % 3

    def encode_one_hot(x):
        return np.hstack([x[:, :1] == np.arange(3), x[:, 1:]])

    actual = problem.train_and_predict(
        "logistic", "ridge=20", flags=["--textbook", "--categorical=x0"]
    )

    assert_same_posteriors(
        actual, compute_reference_posteriors(problem, 20, encode_one_hot), SOLVER_TOLERANCE
    )
