import itertools
import math
import time

import error_details_pb2
import pytest
import status_pb2
from api_client import (
    LENDING_POLICY,
    call_rpc,
    expect_rpc_error,
    get_stub,
    import_model,
    make_loans,
    make_model,
    make_request,
    make_table,
    predict_row,
    scrape_metrics,
    train_model,
    wait_until,
)

from minrisk.v1 import inference_pb2


@pytest.fixture
def credit_server(server):
    import_model(server, "credit", make_model(p_bad=0.2))
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    return server


@pytest.mark.parametrize(
    ("policy_fields", "revision"), [({"policy": "lending"}, 1), ({"losses": LENDING_POLICY}, 0)]
)
def test_a_likely_good_applicant_is_rejected_when_default_is_costly(
    credit_server, policy_fields, revision
):
    response = call_rpc(credit_server, "Decide", model="credit", row={"income": 1}, **policy_fields)

    assert response.action == "reject"
    assert dict(response.risks) == pytest.approx({"approve": 84, "reject": 0.8})
    assert dict(response.posterior) == pytest.approx({"good": 0.8, "bad": 0.2})
    assert (response.model_version, response.policy_revision) == (1, revision)


def test_zero_one_selects_the_most_probable_class_under_the_request_priors(credit_server):
    fields = {"model": "credit", "row": {"income": 1}, "policy": "zero_one"}

    assert call_rpc(credit_server, "Decide", **fields).action == "good"
    assert (
        call_rpc(credit_server, "Decide", **fields, priors={"good": 0.3, "bad": 0.7}).action
        == "bad"
    )


def test_an_imported_model_returns_the_posterior_of_a_positive_test(server):
    def make_density(p_positive):
        tables = [{"probabilities": [p_positive, 1 - p_positive]}]
        return {"mixture": {"components": [{"weight": 1, "tables": tables}]}}

    screening = {
        "format_version": 1,
        "classes": ["ill", "well"],
        "priors": [0.008, 0.992],
        "features": [{"name": "test", "category": {"levels": ["positive", "negative"]}}],
        "generative": {"densities": [make_density(0.98), make_density(0.03)]},
    }
    import_model(server, "screening", screening)

    response = call_rpc(server, "Predict", model="screening", row={"test": "positive"})

    assert response.posterior["ill"] == pytest.approx(0.2085, abs=5e-5)


@pytest.mark.parametrize("family", ["naive_bayes", "gmm", "parzen"])
def test_row_batch_and_stream_responses_match(server, family):
    train_model(server, options={"family": family})
    columns = {"income": [20, 50, 90, None], "home": ["rent", "boat", "own", "own"]}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    for method, policy_fields in [("Predict", {}), ("Decide", {"losses": LENDING_POLICY})]:
        row_responses = [
            call_rpc(server, method, model="credit", row=row, **policy_fields) for row in rows
        ]
        batch = call_rpc(
            server, f"{method}Batch", model="credit", rows=make_table(**columns), **policy_fields
        )
        messages = [
            make_request(
                f"{method}Stream", request={"model": "credit", "row": row, **policy_fields}
            )
            for row in rows
        ]
        stream_responses = get_stub(server, f"{method}Stream")(iter(messages))

        assert [each.response for each in stream_responses] == row_responses
        assert batch.model_version == 1
        assert list(batch.flags) == [sum(each.flags) for each in row_responses] == [0, 2, 0, 1]
        for column in batch.posterior:
            expected = [each.posterior[column.name] for each in row_responses]
            assert list(column.numbers.values) == pytest.approx(expected, abs=1e-9)
    actions = [batch.actions.dictionary[code] for code in batch.actions.codes]
    assert actions == [each.action for each in row_responses]
    assert (actions[0], actions[2]) == ("reject", "approve")


def test_a_malformed_message_closes_its_stream_with_an_error(credit_server):
    row = {"model": "credit", "row": {"income": 1, "town": "Koln"}}
    message = make_request("PredictStream", request=row).SerializeToString()
    latin_1 = message.replace(b"Koln", "Köln".encode("latin-1"))
    send = credit_server.channel.stream_stream("/minrisk.v1.InferenceService/PredictStream")

    responses = send(iter([message, latin_1, message]))

    assert next(responses)
    with expect_rpc_error("INVALID_ARGUMENT", "UTF-8"):
        next(responses)


def test_an_invalid_stream_request_does_not_affect_other_requests(credit_server):
    messages = [
        make_request(
            "DecideStream", id=name, request={"model": name, "row": {"income": 1}, **policy_fields}
        )
        for name, policy_fields in [
            ("credit", {}),
            ("credit@9", {"policy": "lending"}),
            ("credit@1", {"policy": "lending"}),
        ]
    ]

    responses = get_stub(credit_server, "DecideStream")(iter(messages))

    assert [(each.id, each.error.code, each.response.action) for each in responses] == [
        ("credit", 3, ""),
        ("credit@9", 5, ""),
        ("credit@1", 0, "reject"),
    ]


@pytest.mark.parametrize(
    ("overrides", "code", "expected_substrings"),
    [
        ({"row": {"incme": 1}}, "INVALID_ARGUMENT", ['"income"']),
        ({"row": {"income": "plenty"}}, "INVALID_ARGUMENT", ['"income"', '"plenty"']),
        ({"row": {"income": math.inf}}, "INVALID_ARGUMENT", ['"income"', "finite"]),
        ({"model": "credti"}, "NOT_FOUND", ['Did you mean "credit"?']),
        ({"model": "credit@lvie"}, "NOT_FOUND", ['Did you mean "live"?']),
        ({"model": "credit@7"}, "NOT_FOUND", ["no version 7"]),
        ({"model": ""}, "INVALID_ARGUMENT", ["names no model"]),
        ({"model": "é" * 100_000}, "NOT_FOUND", ['Known: "credit"']),
        ({"policy": "lendng"}, "NOT_FOUND", ['Did you mean "lending"?']),
        ({"policy": "lending@2"}, "NOT_FOUND", ["latest is 1"]),
        ({"policy": None}, "INVALID_ARGUMENT", ["neither a policy nor losses", "zero_one"]),
        (
            {"policy": None, "losses": {"actions": [{"name": "a", "loss": {"x": 1, "y": 0}}]}},
            "INVALID_ARGUMENT",
            ['"x"'],
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_invalid_request_is_rejected_and_the_next_one_succeeds(
    credit_server, overrides, code, expected_substrings
):
    valid_fields = {"model": "credit", "row": {"income": 1}, "policy": "lending"}

    with expect_rpc_error(code, *expected_substrings):
        call_rpc(credit_server, "Decide", **valid_fields | overrides)

    assert call_rpc(credit_server, "Decide", **valid_fields).action == "reject"


@pytest.mark.parametrize(
    ("columns", "field", "location"),
    [
        ({"income": ["1", "plenty"]}, "rows[1].income", 'row 2, column "income"'),
        ({"income": [1, 2, math.inf]}, "rows[2].income", 'row 3, column "income"'),
        ({"income": [1, 2], "age": [1]}, "age", 'column "age"'),
        ({"incme": [1]}, "income", 'column "income"'),
    ],
)
def test_a_batch_error_locates_the_invalid_cell_in_its_message_and_details(
    credit_server, columns, field, location
):
    with expect_rpc_error("INVALID_ARGUMENT", location) as caught:
        call_rpc(
            credit_server,
            "DecideBatch",
            model="credit",
            policy="lending",
            rows=make_table(**columns),
        )

    trailers = dict(caught.value.trailing_metadata())
    status = status_pb2.Status.FromString(trailers["grpc-status-details-bin"])
    details = error_details_pb2.BadRequest()
    assert status.details[0].Unpack(details)
    assert [each.field for each in details.field_violations] == [field]


def make_zero_batch(row_count):
    batch = inference_pb2.PredictBatchRequest(model="credit")
    batch.rows.columns.add(name="income").numbers.values.extend([0.0] * row_count)
    return batch


def test_a_batch_over_a_size_limit_is_rejected(credit_server):
    with expect_rpc_error("RESOURCE_EXHAUSTED", "at most 2000000 rows"):
        get_stub(credit_server, "PredictBatch")(make_zero_batch(2_000_001))
    with expect_rpc_error("RESOURCE_EXHAUSTED", str(64 << 20)):
        get_stub(credit_server, "PredictBatch")(make_zero_batch(9_000_000))


def test_a_batch_stops_at_its_deadline_and_does_not_block_row_requests(server):
    incomes = make_loans(50_000)["income"]
    rows = {"weights": [1] * len(incomes), "numbers": [{"values": incomes}]}
    density = {"parzen": {"rows": rows, "widths": [100], "mismatch": 1}}
    slow_model = make_model() | {"generative": {"densities": [density, density]}}
    import_model(server, "credit", slow_model)

    batch = get_stub(server, "PredictBatch").future(make_zero_batch(2_000_000), timeout=3)

    assert predict_row(server).model_version == 1
    with expect_rpc_error("DEADLINE_EXCEEDED"):
        batch.result()
    wait_until(
        lambda: scrape_metrics(server)['minrisk_call_seconds_count{method="PredictBatch"}'] == 1
    )
    assert 'minrisk_calls_total{method="PredictBatch",code="OK"}' not in scrape_metrics(server)


def test_an_unread_stream_gets_backpressure_and_does_not_block_shutdown(credit_server):
    credit_server.command.append("--shutdown-grace=0")
    credit_server.restart()
    row = {"model": "credit", "row": {"income": 1}}
    message = make_request("PredictStream", id="x" * 1_000_000, request=row)
    series = 'minrisk_calls_total{method="PredictStream",code="OK"}'

    stream = get_stub(credit_server, "PredictStream")(itertools.repeat(message))

    def has_stalled():
        before = scrape_metrics(credit_server).get(series)
        time.sleep(0.2)
        return before is not None and before == scrape_metrics(credit_server)[series]

    wait_until(has_stalled)
    assert scrape_metrics(credit_server)[series] < 100
    assert predict_row(credit_server).model_version == 1
    credit_server.process.terminate()
    assert credit_server.process.wait(30) == 0
    stream.cancel()
