"""Promotion and rollback reject a version that changes the semantics of requests or responses."""

import csv
import json
import math
import random

import pytest
from api_client import (
    call_rpc,
    expect_rpc_error,
    export_model,
    get_job_state,
    import_model,
    make_model,
    make_table,
    train_model,
)
from cli import EXAMPLES, TRAIN_COMMAND

ROWS = list(csv.DictReader((EXAMPLES / "credit.csv").read_text().splitlines()))
NUMERIC = ["amount", "income", "debt_ratio", "months_employed", "late_payments", "bureau_score"]
CATEGORICAL = ["purpose", "housing", "outcome"]
OLD_ROWS, NEW_ROWS = ROWS[:2000], ROWS[2000:]


def build_columns(rows, **transforms):
    """Returns the columns of `rows`, with `transforms` applied to the non-missing values."""
    columns = {name: [float(row[name]) if row[name] else None for row in rows] for name in NUMERIC}
    columns |= {name: [row[name] for row in rows] for name in CATEGORICAL}
    for name, transform in transforms.items():
        columns[name] = [None if value is None else transform(value) for value in columns[name]]
    return columns


def train_and_promote(server, columns, weight="", **settings):
    options = {"family": "naive_bayes", "weight": weight, "settings": settings}
    return train_model(server, options=options, rows=make_table(**columns), promote=True)


def get_live_version(server):
    return call_rpc(server, "GetVersion", model="credit").version.number


def assert_rejected(server, job, difference):
    assert (get_job_state(job), job.error.code) == ("FAILED", 9)
    assert difference in job.error.message
    assert get_live_version(server) == 1


def swap_values(first, second):
    return lambda value: {first: second, second: first}.get(value, value)


@pytest.mark.parametrize(
    ("transforms", "difference"),
    [
        ({"debt_ratio": lambda x: 100 * x}, '"debt_ratio" on another scale'),
        ({"income": lambda x: x / 12}, '"income" on another scale'),
        ({"late_payments": lambda x: 30 * x}, '"late_payments" on another scale'),
        ({"amount": math.log}, '"amount" on another scale'),
        ({"bureau_score": lambda x: x - 300}, 'the quartiles of "bureau_score"'),
        ({"debt_ratio": lambda x: -x}, 'the quartiles of "debt_ratio"'),
        ({"bureau_score": lambda x: 1370 - x}, 'reverses the effect of "bureau_score"'),
        ({"housing": ["own", "rent", "mortgage"].index}, '"housing" as a number instead of a cat'),
        ({"late_payments": lambda x: "some" if x else "none"}, "as a category instead of a number"),
        ({"housing": swap_values("rent", "tenant")}, 'lacks the levels "rent" of "housing"'),
        ({"income": lambda x: x if x > 70_000 else None}, '"income" missing in'),
        ({"outcome": swap_values("good", "bad")}, 'the class "good" in'),
    ],
)
def test_a_recoded_column_is_reported_and_blocks_promotion(server, transforms, difference):
    train_and_promote(server, build_columns(OLD_ROWS))

    job = train_and_promote(server, build_columns(NEW_ROWS, **transforms))

    assert_rejected(server, job, difference)


def test_missing_values_replaced_by_a_sentinel_are_rejected(server):
    columns = build_columns(OLD_ROWS)
    train_and_promote(server, columns)
    columns["months_employed"] = [value or 0 for value in columns["months_employed"]]

    assert_rejected(server, train_and_promote(server, columns), '"months_employed" missing in 0%')


def test_swapped_codes_of_equal_frequency_are_rejected(server):
    def assign_grade(score):
        return "A" if score > 685 else "B"

    def assign_swapped_grade(score):
        return swap_values("A", "B")(assign_grade(score))

    train_and_promote(server, build_columns(OLD_ROWS, bureau_score=assign_grade))

    job = train_and_promote(server, build_columns(NEW_ROWS, bureau_score=assign_swapped_grade))

    assert_rejected(server, job, 'reverses the effect of "bureau_score"')


def test_swapped_level_frequencies_are_rejected(server):
    rng = random.Random(0)
    columns = build_columns(OLD_ROWS)
    channels = rng.choices(["web", "branch"], [9, 1], k=len(OLD_ROWS))
    train_and_promote(server, columns | {"channel": channels})

    swapped = list(map(swap_values("web", "branch"), channels))
    job = train_and_promote(server, columns | {"channel": swapped})

    assert_rejected(server, job, '"channel" equal to')


def test_a_scale_change_is_detected_with_weights_that_sum_to_one(server):
    weights = {"weight": [1 / len(OLD_ROWS)] * len(OLD_ROWS)}
    train_and_promote(server, build_columns(OLD_ROWS) | weights, weight="weight")

    columns = build_columns(NEW_ROWS, debt_ratio=lambda x: 100 * x) | weights

    assert_rejected(server, train_and_promote(server, columns, weight="weight"), '"debt_ratio"')


@pytest.mark.parametrize(
    ("settings", "difference"),
    [
        ({"good_class": "bad"}, 'its good_class is "bad" instead of "good"'),
        ({"base_points": 500}, "its score is 500 at odds of 50"),
        ({"points_to_double": 40}, "40 more per doubling"),
    ],
)
def test_a_changed_score_definition_is_rejected(server, settings, difference):
    train_and_promote(server, build_columns(OLD_ROWS))

    job = train_and_promote(server, build_columns(OLD_ROWS), **settings)

    assert_rejected(server, job, difference)


def test_a_version_without_the_score_is_rejected(server):
    train_and_promote(server, build_columns(OLD_ROWS))
    exported = json.loads(export_model(server, "credit"))
    del exported["points"]
    import_model(server, "credit", exported)

    with expect_rpc_error("FAILED_PRECONDITION", "no score"):
        call_rpc(server, "Promote", model="credit", version=2)


def test_imported_versions_are_compared_by_their_standardization(server):
    for center, scale in [(0.3, 0.12), (0.33, 0.13), (30, 12)]:
        features = [{"name": "debt_ratio", "number": {"center": center, "scale": scale}}]
        import_model(server, "credit", make_model() | {"features": features})

    call_rpc(server, "Promote", model="credit", version=2)
    with expect_rpc_error("FAILED_PRECONDITION", '"debt_ratio" on another scale'):
        call_rpc(server, "Promote", model="credit", version=3)


@pytest.mark.parametrize("row_count", [40, 200, 1000])
def test_retraining_on_fresh_samples_needs_no_force(server, row_count):
    for start in range(0, len(ROWS), row_count)[:15]:
        job = train_and_promote(server, build_columns(ROWS[start : start + row_count]))

        assert get_job_state(job) == "SUCCEEDED", job.error.message


def test_moderate_drift_and_equivalent_raw_values_need_no_force(server):
    train_and_promote(server, build_columns(OLD_ROWS))
    bad_rows = [row for row in NEW_ROWS if row["outcome"] == "bad"]
    drifted = build_columns(
        NEW_ROWS + bad_rows,  # The odds of default double.
        income=lambda x: 1.3 * x,
        amount=lambda x: 1.4 * x,
        debt_ratio=lambda x: x + 0.05,
        bureau_score=lambda x: x - 25,
        housing=str.upper,
        purpose=lambda x: random.choice([x, "solar"]) if x == "renovation" else x,
    )

    job = train_and_promote(server, drifted, base_points=620, base_odds=100)

    assert get_job_state(job) == "SUCCEEDED", job.error.message


def test_a_challenger_must_interpret_requests_like_the_live_version(server):
    train_and_promote(server, build_columns(OLD_ROWS))
    train_and_promote(server, build_columns(NEW_ROWS, debt_ratio=lambda x: 100 * x))

    with expect_rpc_error("FAILED_PRECONDITION", "misread", '"debt_ratio"'):
        call_rpc(server, "Promote", model="credit", version=2, alias="challenger")


def test_a_rollback_is_checked_like_a_promotion(cli):
    cli(*TRAIN_COMMAND, "--family=naive_bayes")
    cli(*TRAIN_COMMAND, "--family=naive_bayes", "--ignore=income", "--promote")

    assert 'it also needs "income"' in cli.get_error("model", "promote", "credit@1")
    assert 'it also needs "income"' in cli.get_error("model", "rollback", "credit")
    assert cli.get_rows("model", "list")[0]["aliases"] == "live=2"

    cli("model", "rollback", "credit", "--force")
    assert cli.get_rows("model", "list")[0]["aliases"] == "live=1"
