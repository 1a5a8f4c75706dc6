"""With --textbook, each distribution of naive_bayes matches scikit-learn, SciPy or NumPy."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from textbook import (
    SyntheticProblem,
    assert_close,
    assert_same_posteriors,
    parse_matrix,
    write_table,
)

TOKEN_PATTERN = r"[^\W_]+|[$£€]"


@pytest.fixture
def problem(cli):
    return SyntheticProblem(cli).randomize_weights()


def test_numeric_features_match_gaussian_nb(problem):
    reference = GaussianNB(var_smoothing=0).fit(problem.x, problem.y, problem.weights)

    assert_same_posteriors(
        problem.train_and_predict("naive_bayes"), reference.predict_proba(problem.queries)
    )


@pytest.mark.parametrize("setting", ["smoothing=1", "m=3"])
def test_categorical_features_match_categorical_nb(problem, setting):
    problem.x, problem.queries = (np.round(x).astype(int) % 3 for x in (problem.x, problem.queries))
    reference = CategoricalNB(alpha=1).fit(problem.x, problem.y, problem.weights)

    actual = problem.train_and_predict(
        "naive_bayes", setting, *(f"distribution.x{j}=categorical" for j in range(4))
    )

    assert_same_posteriors(actual, reference.predict_proba(problem.queries))


@pytest.mark.parametrize("prior", [["smoothing=2"], ["beta_a=2", "beta_b=2"]])
def test_binary_features_match_bernoulli_nb_even_if_constant_in_training(problem, prior):
    problem.x, problem.queries = ((x > 1).astype(int) for x in (problem.x, problem.queries))
    problem.x[:, 3] = 0
    reference = BernoulliNB(alpha=2).fit(problem.x, problem.y, problem.weights)

    actual = problem.train_and_predict(
        "naive_bayes", *prior, *(f"distribution.x{j}=bernoulli" for j in range(4))
    )

    assert_same_posteriors(actual, reference.predict_proba(problem.queries))


def test_a_histogram_matches_numpy(cli):
    problem = SyntheticProblem(cli, column_count=1).randomize_weights()
    value_range = (problem.x.min(), problem.x.max())
    problem.queries = np.random.default_rng(2).uniform(*value_range, (200, 1))

    def compute_density(x, weights):
        heights, edges = np.histogram(x[:, 0], 12, value_range, weights=weights, density=True)
        return heights[np.digitize(problem.queries[:, 0], edges) - 1]

    problem.train_model("naive_bayes", "numbers=histogram", "bins=12")

    assert_close(np.exp(problem.get_log_densities()), problem.estimate_per_class(compute_density))


def test_each_numeric_feature_can_use_a_kernel_estimate_or_a_gaussian(problem):
    def compute_log_density(x, weights):
        kernels = norm.pdf(problem.queries[:, None], x[None], 0.5)
        densities = np.average(kernels, axis=1, weights=weights)
        mean = np.average(x[:, 0], weights=weights)
        deviation = np.sqrt(np.cov(x[:, 0], aweights=weights, bias=True))
        densities[:, 0] = norm.pdf(problem.queries[:, 0], mean, deviation)
        return np.log(densities).sum(axis=1)

    actual = problem.train_and_predict(
        "naive_bayes", "numbers=parzen", "width=0.5", "distribution.x0=gaussian"
    )

    assert_same_posteriors(actual, problem.apply_bayes_rule(compute_log_density))
    assert_close(problem.get_log_densities(), problem.estimate_per_class(compute_log_density))


@pytest.mark.parametrize(
    ("distribution", "estimator"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)]
)
def test_tokenization_matches_count_vectorizer(cli, distribution, estimator):
    rng = np.random.default_rng(1)
    tokens = ["Free", "FREE!", "£5", "$$", "don't", "Été", "été,", "4u", "a", "e-mail", "1,000"]
    tokens += [f"w{i}" for i in range(20)]
    token_probs = {name: rng.dirichlet(np.full(len(tokens), 4)) for name in "abc"}
    y = rng.choice(list(token_probs), 400)
    texts = [" ".join(rng.choice(tokens, rng.integers(1, 9), p=token_probs[c])) for c in y]
    weights = rng.uniform(0.5, 3, 300)
    queries = [f"{text} unheard" for text in texts[300:]]
    vectorizer = CountVectorizer(token_pattern=TOKEN_PATTERN).fit(texts[:300])
    reference = estimator(alpha=1).fit(vectorizer.transform(texts[:300]), y[:300], weights)

    table = write_table(cli, "train.csv", text=texts[:300], y=y[:300], w=weights)
    settings = ["--set=smoothing=1", f"--set=distribution.text={distribution}"]
    cli("train", "m", table, "--label=y", "--weight=w", "--text=text", "--textbook", *settings)
    rows = cli.get_rows("predict", "m", write_table(cli, "query.csv", text=queries))

    assert_same_posteriors(
        parse_matrix(rows, ["p_a", "p_b", "p_c"]),
        reference.predict_proba(vectorizer.transform(queries)),
    )
