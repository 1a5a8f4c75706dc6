"""minrisk model points: the printed table sums to the served score."""

import csv
import io
import json
import math

import pytest
from cli import EXAMPLES

TRAIN = ["train", "credit", EXAMPLES / "credit.csv", "--family=scorecard"]
TRAIN += ["--ignore=application_id", "--ignore=applied_on", "--ignore=sex"]

# A log-odds of log 2 is 20 points, and even odds are 500.
LOG_2 = math.log(2)
HANDWRITTEN_MODEL = {
    "format_version": 1,
    "classes": ["bad", "good"],
    "priors": [0.5, 0.5],
    "features": [
        {"name": "age", "number": {}, "missing_is_evidence": True},
        {"name": "home", "category": {"levels": ["own", "=rent"]}},
    ],
    "points": {"base_points": 500, "base_odds": 1, "points_to_double": 20},
    "scorecard": {
        "intercept": [LOG_2],
        "tables": [
            {"edges": [30], "shares": [0.25, 0.5, 0.25], "log_odds": [-LOG_2, LOG_2, -LOG_2]},
            {"shares": [0.5, 0.5], "log_odds": [LOG_2 / 2, -LOG_2 / 2]},
        ],
        "pairs": [
            {
                "rows": {"feature": "home", "groups": [0, 1]},
                "columns": {"feature": "age", "groups": [0, 0, 1]},
                "log_odds": [LOG_2 / 4, -LOG_2 / 4, -LOG_2, LOG_2],
            }
        ],
    },
}


def import_scorecard(cli, **changes):
    model = {
        key: value for key, value in {**HANDWRITTEN_MODEL, **changes}.items() if value is not None
    }
    cli("model", "import", "m", cli.write_file("m.json", json.dumps(model)))


def is_in_bin(line, value):
    """Returns whether the bin of the table row `line` contains the string `value`."""
    if not line["from"]:
        return line["level"].removeprefix("'") == value
    return value != "" and float(line["from"]) <= float(value) < float(line["below"])


def is_in_ranges(number, ranges):
    intervals = [interval.split("..") for interval in ranges.split()]
    return any(int(bounds[0]) <= number <= int(bounds[-1]) for bounds in intervals)


def sum_points(table, applicant, column):
    """Sums `column` over the base row and the rows of `table` that match `applicant`."""
    base, *lines = table
    feature_lines = [
        x for x in lines if not x["paired_feature"] and is_in_bin(x, applicant[x["feature"]])
    ]
    bins = {line["feature"]: int(line["bin"]) for line in feature_lines}
    pairs = [
        line
        for line in lines
        if line["paired_feature"]
        and is_in_ranges(bins.get(line["feature"], 0), line["bin"])
        and is_in_ranges(bins.get(line["paired_feature"], 0), line["paired_bin"])
    ]
    return sum(float(line[column]) for line in [base, *feature_lines, *pairs])


def score_applicants(cli, model, text):
    """Returns an (applicant, served score) pair for each row of the CSV `text`."""
    predictions = cli.get_rows("predict", model, cli.write_file("applicants.csv", text), "--score")
    applicants = csv.DictReader(io.StringIO(text))
    return [
        (row, float(prediction["score"]))
        for row, prediction in zip(applicants, predictions, strict=True)
    ]


def read_applicants():
    return "\n".join((EXAMPLES / "credit.csv").read_text().splitlines()[:41])


@pytest.mark.parametrize("settings", [[], ["--set=good_class=bad", "--set=points_to_double=35"]])
def test_the_base_and_matching_rows_sum_to_the_served_score(cli, settings):
    cli(*TRAIN, "--label=outcome", *settings)

    table = cli.get_rows("model", "points", "credit")

    for applicant, score in score_applicants(cli, "credit", read_applicants()):
        assert sum_points(table, applicant, "points") == pytest.approx(score, abs=1e-9)


def test_points_account_for_calibration_pairs_missing_values_edges_and_unseen_levels(cli):
    import_scorecard(cli, calibration={"slope": 0.7, "offsets": [0.4, -0.1]})
    rows = [f"{age},{home}\n" for age in ["29", "30", ""] for home in ["own", "=rent", "boat"]]

    table = cli.get_rows("model", "points", "m")

    for applicant, score in score_applicants(cli, "m", "age,home\n" + "".join(rows)):
        assert sum_points(table, applicant, "points") == pytest.approx(score, abs=1e-9)
    assert "'=rent" in [line["level"] for line in table]


def test_with_three_classes_the_pairwise_totals_determine_the_score(cli):
    cli(*TRAIN, "--label=housing", "--set=good_class=own")

    table = cli.get_rows("model", "points", "credit")

    for applicant, score in score_applicants(cli, "credit", read_applicants()):
        totals = [
            sum_points(table, applicant, f"points_vs_{name}") for name in ["mortgage", "rent"]
        ]
        assert -20 * math.log2(sum(2 ** (-t / 20) for t in totals)) == pytest.approx(score)


def test_terminal_output_shows_ranges_as_text_and_pairs_as_grids(cli):
    import_scorecard(cli)

    lines = [
        " ".join(line.split()) for line in cli.run_on_terminal("model", "points", "m").splitlines()
    ]

    assert lines[1:] == [
        "feature bin values points share",
        "base +520.0",
        "age 1 below 30 -20.0 25.0%",
        "2 30 or more +20.0 50.0%",
        "3 (blank) -20.0 25.0%",
        "home 1 own +10.0 50.0%",
        "2 =rent -10.0 50.0%",
        "",
        "points by bins of home (down) and age (across)",
        "1..2 3",
        "1 +5.0 -5.0",
        "2 -20.0 +20.0",
    ]


def test_the_error_for_a_non_scorecard_model_suggests_the_report(cli):
    cli(*TRAIN[:3], "--label=outcome", "--family=naive_bayes", *TRAIN[4:])

    error = cli.get_error("model", "points", "credit")

    assert "not a scorecard" in error
    assert "minrisk report credit@1" in error


def test_a_scorecard_with_no_scale_has_no_points(cli):
    import_scorecard(cli, points=None)

    assert "it has no scale" in cli.get_error("model", "points", "m")


def test_edges_that_are_not_in_original_units_are_rejected(cli):
    age, home = HANDWRITTEN_MODEL["features"]
    import_scorecard(cli, features=[{**age, "number": {"scale": 10}}, home])

    assert 'the edges of "age" are not in original units' in cli.get_error("model", "points", "m")
