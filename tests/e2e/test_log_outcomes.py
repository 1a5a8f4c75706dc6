"""Outcomes of logged decisions, and evaluation on them."""

import pytest
from api_client import (
    LENDING_POLICY,
    await_job,
    call_rpc,
    expect_rpc_error,
    make_loans,
    make_table,
    train_model,
)
from decision_log_helpers import (
    DAY,
    decide_batch,
    decide_row,
    get_decision,
    list_decisions,
    report_outcomes,
    set_up_logging,
)


def list_outcomes(server):
    return [each.outcome for each in list_decisions(server)]


def run_evaluation(server, **fields):
    return await_job(server, call_rpc(server, "Evaluate", model="credit", **fields).job)


def test_outcomes_can_be_corrected_and_withdrawn(any_server):
    decide_batch(set_up_logging(any_server), make_table(income=[1, 2, 3]), "b")
    report_outcomes(any_server, [("b#1", "good"), ("b#2", " BAD"), ("b#3", "bad"), ("b#3", "good")])
    assert list_outcomes(any_server) == ["good", "bad", "good"]

    report_outcomes(any_server, [("b#1", "bad"), ("b#2", "")])
    assert list_outcomes(any_server) == ["bad", "", "good"]


def test_an_unknown_id_or_class_is_reported_by_row_and_nothing_is_stored(any_server):
    decide_batch(set_up_logging(any_server), make_table(income=[1, 2, 3]), "b")
    get_decision(any_server, "b#3", "EraseDecision")

    with expect_rpc_error(
        "INVALID_ARGUMENT", "row 2", '"late" is not a class', "row 3", '"b#3"', "row 4"
    ):
        report_outcomes(
            any_server, [("b#1", "good"), ("b#2", "late"), ("b#3", "good"), ("b", "good")]
        )
    with expect_rpc_error("RESOURCE_EXHAUSTED", "10000", "in chunks"):
        report_outcomes(any_server, [("b#1", "good")] * 10_001)
    assert list_outcomes(any_server) == ["", ""]


def test_evaluating_the_log_equals_evaluating_a_table_of_its_labelled_rows(any_server):
    server = any_server
    train_model(server, options={"family": "naive_bayes"})
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    call_rpc(server, "SetLogging", model="credit", enabled=True, retention=DAY)
    columns = make_loans(2500, seed=1)
    response = decide_batch(server, make_table(income=columns["income"], home=columns["home"]))
    approved_rows = [row for row, code in enumerate(response.actions.codes) if code == 0]
    report_outcomes(
        server, [(response.decision_ids[row], columns["outcome"][row]) for row in approved_rows]
    )

    evaluation = run_evaluation(server, logged={}, policy="lending").evaluation
    rows = make_table(
        **{name: [cells[row] for row in approved_rows] for name, cells in columns.items()}
    )
    assert (
        evaluation.assessments
        == run_evaluation(server, rows=rows, policy="lending").evaluation.assessments
    )
    assert evaluation.assessments[0].metrics.rows == len(approved_rows) > 100
    assert evaluation.notes[-3:-1] == [
        f'Action "approve": {len(approved_rows)} logged, {len(approved_rows)} with an outcome.',
        f'Action "reject": {2500 - len(approved_rows)} logged, 0 with an outcome.',
    ]
    assert "biased" in evaluation.notes[-1]


def test_a_time_range_filters_decisions_and_an_omitted_field_counts_as_missing(server):
    set_up_logging(server)
    decide_row(server, "a", region="north")
    decide_row(server, "b", region="south", income="2")
    decide_row(server, "c", region=7)
    decide_row(server, "d")
    assert "has an outcome" in run_evaluation(server, logged={}).error.message
    report_outcomes(server, zip("abcd", ["good", "bad", "good", "good"], strict=True))
    since_b = {"start_time": get_decision(server, "b").decision.decide_time.ToJsonString()}

    evaluation = run_evaluation(server, logged=since_b, options={"audit": ["region"]}).evaluation
    assert evaluation.assessments[0].metrics.bad_rate == pytest.approx(1 / 3)
    assert {group.group for group in evaluation.assessments[0].audit} == {"south", "7", ""}
    assert 'Requests without "region", in which it counts as missing: 1.' in evaluation.notes
    assert (
        'no column "sex"'
        in run_evaluation(server, logged={}, options={"audit": ["sex"]}).error.message
    )
