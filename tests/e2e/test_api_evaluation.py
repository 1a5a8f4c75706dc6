"""Evaluate jobs, explanations, reasons and advice, through a stock gRPC client."""

import pytest
from api_client import (
    LENDING_POLICY,
    await_job,
    call_rpc,
    expect_rpc_error,
    get_job_state,
    get_stub,
    import_model,
    make_loans,
    make_model,
    make_request,
    make_table,
    scrape_metrics,
    start_long_job,
    train_model,
    upload_data_set,
)

ROWS = make_table(**make_loans(300, seed=1))
PAYSLIP_POLICY = {
    **LENDING_POLICY,
    "sources": [{"name": "payslip", "price": 1, "features": ["income"]}],
}


@pytest.fixture
def credit_server(server):
    train_model(server)
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    return server


def run_evaluation(server, **fields):
    return await_job(server, call_rpc(server, "Evaluate", model="credit", **fields).job)


def test_inline_rows_and_losses_match_an_upload_and_a_stored_policy(credit_server):
    inline = run_evaluation(credit_server, rows=ROWS, losses=LENDING_POLICY).evaluation
    stored = run_evaluation(
        credit_server, data_set=upload_data_set(credit_server, ROWS).data_set, policy="lending"
    ).evaluation

    assert inline.assessments == stored.assessments
    assert inline.assessments[0].metrics.rows == 300
    assert inline.assessments[0].outcomes.actions[0].action == "approve"
    assert (inline.policy_revision, stored.policy_revision) == (0, 1)
    assert (
        not run_evaluation(credit_server, rows=ROWS).evaluation.assessments[0].HasField("outcomes")
    )


def test_a_queued_evaluation_pins_its_versions_and_revision_across_changes_and_a_restart(
    credit_server,
):
    train_model(credit_server)
    call_rpc(credit_server, "Promote", model="credit", version=2, alias="trial")
    blocking_job, _ = start_long_job(credit_server)
    references = {"model": "credit", "against": "credit@trial", "policy": "lending"}
    job = call_rpc(credit_server, "Evaluate", rows=ROWS, **references).job

    call_rpc(credit_server, "Promote", model="credit", version=2)
    call_rpc(credit_server, "Promote", model="credit", version=1, alias="trial")
    call_rpc(credit_server, "PutPolicy", name="lending", policy=PAYSLIP_POLICY)
    credit_server.restart()
    call_rpc(credit_server, "CancelJob", id=blocking_job.id)

    evaluation = await_job(credit_server, job).evaluation
    assert [each.model for each in evaluation.assessments] == ["credit@1", "credit@2"]
    assert evaluation.policy_revision == 1


def test_list_jobs_omits_the_metrics_that_get_job_returns(credit_server):
    job = run_evaluation(credit_server, rows=ROWS)

    listed_job = call_rpc(credit_server, "ListJobs").jobs[0]

    assert (listed_job.id, listed_job.WhichOneof("result")) == (job.id, "evaluation")
    assert listed_job.evaluation.ByteSize() == 0
    assert (
        call_rpc(credit_server, "GetJob", id=job.id).job.evaluation.assessments[0].metrics.auc > 0.9
    )


@pytest.mark.parametrize(
    ("fields", "code", "expected_message"),
    [
        ({}, "INVALID_ARGUMENT", "no data"),
        ({"rows": ROWS, "options": {"folds": 1}}, "INVALID_ARGUMENT", "folds"),
        ({"rows": ROWS, "against": "other"}, "INVALID_ARGUMENT", "classes"),
        ({"rows": ROWS, "against": "credit@9"}, "NOT_FOUND", "no version 9"),
        ({"rows": ROWS, "policy": "lendng"}, "NOT_FOUND", '"lending"'),
        ({"data_set": "gone"}, "NOT_FOUND", "data set"),
    ],
)
def test_an_invalid_request_is_rejected_before_a_job_is_queued(
    credit_server, fields, code, expected_message
):
    import_model(credit_server, "other", make_model(classes=("yes", "no")))

    with expect_rpc_error(code, expected_message):
        call_rpc(credit_server, "Evaluate", model="credit", **fields)
    assert len(call_rpc(credit_server, "ListJobs").jobs) == 1


def test_invalid_rows_fail_the_job(credit_server):
    job = run_evaluation(credit_server, rows=make_table(outcome=["good"], home=["own"]))

    assert get_job_state(job) == "FAILED"
    assert "income" in job.error.message


@pytest.mark.parametrize("family", ["naive_bayes", "parzen"])
def test_row_and_batch_requests_return_the_same_explanation_reasons_and_advice(server, family):
    train_model(server, options={"family": family})
    row, rows = {"income": 30, "home": "rent"}, make_table(income=[30], home=["rent"])
    request_fields = {"model": "credit", "losses": PAYSLIP_POLICY, "with_reasons": True}

    row_response = call_rpc(server, "Explain", model="credit", row=row)
    batch_response = call_rpc(server, "ExplainBatch", model="credit", rows=rows)
    assert (row_response.features, row_response.model_version) == (batch_response.features, 1)
    assert row_response.explanation.contributions == pytest.approx(
        batch_response.explanations[0].contributions
    )

    for decision in (
        call_rpc(server, "Decide", row=row, **request_fields),
        call_rpc(server, "DecideBatch", rows=rows, **request_fields).reasons[0],
    ):
        assert [reason.feature for reason in decision.reasons] == ["income", "home"]

    [advice] = call_rpc(
        server, "Decide", row={"home": "rent"}, unfetched=["payslip"], **request_fields
    ).advice
    [column] = call_rpc(
        server, "DecideBatch", rows=rows, unfetched=["payslip"], **request_fields
    ).advice
    assert (advice.buy, advice.value) == (True, pytest.approx(column.values[0]))


def test_explanations_and_reason_texts_count_toward_the_response_size_limit(server):
    import_model(server, "credit", make_model())
    long_reason_policy = {**LENDING_POLICY, "reasons": {"income": {"text": "x" * 200}}}

    def send_batch(method, row_count, **fields):
        batch_request = make_request(method, model="credit", **fields)
        batch_request.rows.columns.add(name="income").numbers.values.extend([0.0] * row_count)
        return get_stub(server, method)(batch_request)

    assert len(send_batch("DecideBatch", 70_000, losses=long_reason_policy).flags) == 70_000
    with expect_rpc_error("RESOURCE_EXHAUSTED", "rows per call"):
        send_batch("DecideBatch", 70_000, losses=long_reason_policy, with_reasons=True)
    with expect_rpc_error("RESOURCE_EXHAUSTED", "rows per call"):
        send_batch("ExplainBatch", 1_200_000)


def test_novel_rows_are_counted(credit_server):
    call_rpc(credit_server, "Predict", model="credit", row={"income": 1e6, "home": "own"})
    call_rpc(
        credit_server,
        "PredictBatch",
        model="credit",
        rows=make_table(income=[1e6, 50], home=["own"] * 2),
    )

    assert (
        scrape_metrics(credit_server)[
            'minrisk_flagged_rows_total{model="credit",flag="FLAG_NOVEL"}'
        ]
        == 2
    )


def test_large_model_metadata_shortens_pages_without_skipping_versions(server):
    for _ in range(8):
        import_model(server, "credit", {**make_model(), "training": {"notes": ["x" * 600_000]}})

    pages = [call_rpc(server, "ListVersions", model="credit")]
    while token := pages[-1].next_page_token:
        pages.append(call_rpc(server, "ListVersions", model="credit", page_token=token))

    version_numbers = [[version.number for version in page.versions] for page in pages]
    assert version_numbers == [[8, 7], [6, 5], [4, 3], [2, 1]]
