"""No model, report or evaluation contains a rare value of a high-cardinality column."""

import json
import random

import pytest
from api_client import (
    await_job,
    call_rpc,
    expect_rpc_error,
    export_model,
    import_model,
    make_table,
    train_model,
)

from minrisk.v1 import inference_pb2

# A substring of every personal value.
MARKER = "private"
EMPLOYERS = ["Army", "Hospital", "School"]


def make_personal_loans(loans_per_borrower=3, row_count=600):
    """A third of the loans have a unique employer, and are mostly bad."""
    rng = random.Random(0)
    employers = [
        f"{MARKER}{i} ltd" if i % 3 == 0 else rng.choice(EMPLOYERS) for i in range(row_count)
    ]
    # Two raw values of one level, which a warning would otherwise list.
    employers[3] = employers[0].upper()
    # Two near-duplicate levels, which a warning would also list.
    employers[6] = employers[0] + "."
    emails = [f"{MARKER}{i // loans_per_borrower}@example.com" for i in range(row_count)]
    emails[1] = emails[0].upper()
    bad_rates = [0.1 if employer in EMPLOYERS else 0.7 for employer in employers]
    return {
        "email": emails,
        "employer": employers,
        "income": [rng.gauss(50, 10) for _ in range(row_count)],
        "outcome": ["bad" if rng.random() < rate else "good" for rate in bad_rates],
    }


def export_text(server):
    return export_model(server, "credit").decode().lower()


def predict_row(server, **row):
    return call_rpc(server, "Predict", model="credit", row={"income": 50, **row})


@pytest.mark.parametrize(
    "family", ["scorecard", "naive_bayes", "lda", "qda", "gmm", "parzen", "knn", "logistic"]
)
def test_rare_levels_are_pooled_and_the_pool_is_learned(server, family):
    train_model(server, options={"family": family}, rows=make_table(**make_personal_loans()))

    metadata = call_rpc(server, "GetVersion", model="credit").version.outline
    assert MARKER not in export_text(server)
    assert metadata.training.identifiers == ["email"]
    assert metadata.features[0].category.levels == [*EMPLOYERS, "(other)"]
    assert predict_row(server, employer="Army").posterior["bad"] < 0.25
    unknown_employer = predict_row(server, employer="A new firm")
    assert unknown_employer.posterior["bad"] > 0.5
    assert not unknown_employer.flags


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"textbook": True},
        {"categorical": ["email", "employer"]},
        {"text": ["email", "employer"]},
        {"weight": "sampling_weight"},
    ],
    ids=str,
)
def test_no_option_stores_a_borrower_with_ten_loans(server, options):
    loan_columns = make_personal_loans(loans_per_borrower=10) | {"sampling_weight": [25] * 600}

    job = train_model(
        server, options={"family": "naive_bayes", **options}, rows=make_table(**loan_columns)
    )

    assert job.version == 1
    assert MARKER not in export_text(server)


def test_a_frequent_borrower_among_rare_ones_is_not_stored(server):
    loan_columns = make_personal_loans()
    loan_columns["email"][:25] = [f"{MARKER}@example.com"] * 25

    train_model(server, options={"family": "naive_bayes"}, rows=make_table(**loan_columns))

    assert MARKER not in export_text(server)


def test_a_repeated_numeric_identifier_is_not_a_feature(server):
    loan_columns = make_personal_loans() | {
        "customer_id": [70_000 + 13 * (i // 10) for i in range(600)]
    }

    train_model(server, options={"family": "naive_bayes"}, rows=make_table(**loan_columns))

    assert json.loads(export_text(server))["training"]["identifiers"] == ["customer_id", "email"]


@pytest.mark.parametrize(("level_count", "rows_per_level"), [(20, 3), (50, 20)])
def test_a_column_without_rare_values_retains_all_levels(server, level_count, rows_per_level):
    regions = [f"region {chr(0x4E00 + i)}" for i in range(level_count)]
    loan_columns = make_personal_loans(row_count=level_count * rows_per_level)
    columns = {"region": regions * rows_per_level, "outcome": loan_columns["outcome"]}

    train_model(server, options={"family": "naive_bayes"}, rows=make_table(**columns))

    [feature] = json.loads(export_text(server))["features"]
    assert feature["category"] == {"levels": regions}


def test_a_value_in_a_very_small_pool_is_flagged(server):
    loan_columns = make_personal_loans()
    loan_columns["employer"] = [MARKER, *(f"firm {chr(97 + i % 25)}" for i in range(599))]
    train_model(server, options={"family": "naive_bayes"}, rows=make_table(**loan_columns))

    assert MARKER not in export_text(server)
    assert not predict_row(server, employer="firm a").flags
    assert inference_pb2.FLAG_UNSEEN_CATEGORY in predict_row(server, employer="frim a").flags


def test_an_import_requires_pooled_level_to_be_one_of_the_levels(server):
    train_model(server, options={"family": "naive_bayes"}, rows=make_table(**make_personal_loans()))
    exported = json.loads(export_model(server, "credit"))
    exported["features"][0]["category"]["pooled_level"] = "rest"

    with expect_rpc_error("INVALID_ARGUMENT", '"employer"', 'pooled_level is "rest"'):
        import_model(server, "copy", exported)


def test_audit_groups_pool_rare_levels(server):
    rows = make_table(**make_personal_loans())
    train_model(
        server, options={"family": "naive_bayes", "audit": ["email", "employer"]}, rows=rows
    )

    job = await_job(server, call_rpc(server, "Evaluate", model="credit", rows=rows).job)

    assert MARKER not in str(job).lower()
    row_counts = {(g.column, g.group): g.rows for g in job.evaluation.assessments[0].audit}
    assert row_counts.pop(("email", "(all others)")) == 600
    assert row_counts.pop(("employer", "(all others)")) == 200
    assert sorted(group for _, group in row_counts) == EMPLOYERS


def test_the_report_shows_the_pool_and_no_rare_value(server, cli):
    train_model(server, rows=make_table(**make_personal_loans()))

    report = cli("report", "credit", "-o", "-").stdout

    assert "(other)" in report
    assert MARKER not in report.lower()


def test_sampling_weights_do_not_make_a_narrow_table_a_frequency_table(server):
    loans = make_personal_loans()
    columns = {name: loans[name] for name in ["email", "outcome"]}
    columns |= {"owner": [index % 2 for index in range(600)], "weight": [25] * 600}

    job = train_model(server, options={"weight": "weight"}, rows=make_table(**columns))

    assert job.version == 1
    assert MARKER not in export_text(server)


def test_audit_groups_are_not_bounded_by_identifiers(server):
    national_numbers = [101_571_128 + 1_000_003 * index for index in range(600)]
    rows = make_table(**make_personal_loans(), ssn=national_numbers)
    train_model(server, options={"family": "naive_bayes", "audit": ["ssn"]}, rows=rows)

    job = await_job(server, call_rpc(server, "Evaluate", model="credit", rows=rows).job)

    assert [group.group for group in job.evaluation.assessments[0].audit] == ["(all others)"]


def test_a_pooled_variant_of_two_levels_is_scored_as_the_pool(server):
    loans = make_personal_loans()
    loans["employer"] = ["ACME", "Acme"] * 250 + ["acme", *(f"firm {i}" for i in range(99))]
    options = {"family": "naive_bayes", "categorical": ["employer"]}
    train_model(server, options=options, rows=make_table(**loans))

    variant, unknown = (predict_row(server, employer=name) for name in ["acme", "A new firm"])

    assert variant.posterior == unknown.posterior
