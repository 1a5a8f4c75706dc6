"""Each worked example runs unmodified and outputs the value that it derives."""

import csv
import math
import subprocess

import pytest
from cli import EXAMPLES


@pytest.fixture
def run_example(cli):
    """A function that runs a script and returns the CSV rows under each heading of its output."""

    def run_script(name):
        path = f"{cli.program.parent}:{cli.environment['PATH']}"
        result = subprocess.run(
            [EXAMPLES / "worked" / name],
            cwd=cli.directory,
            env={**cli.environment, "PATH": path},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return [
            list(csv.DictReader(section.splitlines()[1:]))
            for section in result.stdout.split("# ")[1:]
        ]

    return run_script


def parse_column(rows, column):
    return [float(row[column]) for row in rows]


def parse_probabilities(rows, column="log_density"):
    return [math.exp(log_probability) for log_probability in parse_column(rows, column)]


def make_approx(*values):
    return pytest.approx(values, rel=1e-12)


def test_the_play_tennis_posterior_of_no_is_0_795(run_example):
    [[row]] = run_example("play_tennis.sh")

    assert float(row["p_no"]) == pytest.approx(0.795, abs=5e-4)


def test_laplace_smoothing_estimates_ten_of_ten_as_eleven_twelfths(run_example):
    [rows] = run_example("laplace.sh")

    assert parse_probabilities(rows) == make_approx(11 / 12, 1 / 12)


def test_three_heads_yield_zero_probability_of_tails_without_a_prior(run_example):
    max_likelihood, with_prior = run_example("three_heads.sh")

    assert parse_probabilities(max_likelihood) == make_approx(1, 0)
    assert parse_probabilities(with_prior) == make_approx(5 / 7, 2 / 7)


def test_the_posterior_of_an_unknown_applicant_is_the_default_rate(run_example):
    [rows] = run_example("default_rate.sh")

    assert parse_column(rows, "p_default") == make_approx(0.05, 0.1)


def test_m_estimate_parzen_and_knn_return_the_derived_posteriors(run_example):
    rows = [row for [row] in run_example("three_classifiers.sh")]

    assert parse_column(rows, "p_no") == make_approx(12 / 17, 4 / 7, 2 / 3)


def test_a_risk_of_84_against_0_8_rejects_a_likely_good_applicant(run_example):
    [rows] = run_example("minimum_risk.sh")

    assert rows[0]["action"] == "reject"
    assert parse_column(rows, "risk_approve") + parse_column(rows, "risk_reject") == make_approx(
        84, 0.8
    )


def test_the_posterior_of_illness_after_a_positive_test_is_0_2085(run_example):
    [posterior], densities = run_example("diagnosis.sh")

    assert float(posterior["p_ill"]) == pytest.approx(0.2085, abs=5e-5)
    assert parse_probabilities(densities, "log_density_ill") == make_approx(0.98)
    assert parse_probabilities(densities, "log_evidence") == make_approx(0.0376)


def test_four_decision_rules_return_the_derived_actions_and_risks(run_example):
    rows = [row for [row] in run_example("decision_rules.sh")]
    p_ill = 0.00784 / 0.0376

    assert [row["action"] for row in rows] == ["ill", "well", "ill", "retest"]
    assert parse_column(rows, "p_ill") == make_approx(0.98 / 1.01, p_ill, p_ill, p_ill)
    assert parse_column(rows[:3], "risk_well") == make_approx(0.98 / 1.01, p_ill, 5 * p_ill)
    assert parse_column(rows[3:], "risk_retest") == make_approx(12 * p_ill + 2 * (1 - p_ill))
