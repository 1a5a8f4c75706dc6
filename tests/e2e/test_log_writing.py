"""Decision log writes: each decision is committed once, before its response, or not at all."""

import contextlib
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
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
    train_model,
    wait_until,
)
from conftest import suspend_processes
from decision_log_helpers import (
    decide_batch,
    decide_row,
    get_decision,
    list_decision_ids,
    list_decisions,
    make_decide_fields,
    promote_new_version,
    set_up_logging,
    sum_metric,
)


@pytest.fixture
def log_server(any_server):
    return set_up_logging(any_server)


def start_decide_call(server, request_id="", **row):
    return get_stub(server, "Decide").future(
        make_request("Decide", **make_decide_fields(request_id, **row))
    )


def test_a_decision_is_logged_with_its_request_response_caller_and_time(log_server):
    response = decide_row(log_server, income=52.5, name="Ada")
    log_server.kill()
    log_server.start()

    decision = get_decision(log_server, response.decision_id).decision
    assert decision.request == make_request("Decide", **make_decide_fields(income=52.5, name="Ada"))
    assert decision.response == response
    assert (response.action, response.model_version, response.policy_revision) == ("reject", 1, 1)
    assert decision.caller == "(anonymous)"
    create_time = call_rpc(log_server, "GetVersion", model="credit").version.create_time
    assert 0 < decision.decide_time.ToSeconds() - create_time.ToSeconds() + 1 < 60


def test_decisions_are_logged_only_for_a_model_with_logging_enabled(log_server):
    import_model(log_server, "other", make_model())
    assert (
        call_rpc(log_server, "Decide", **{**make_decide_fields("a"), "model": "other"}).decision_id
        == ""
    )
    call_rpc(log_server, "Predict", model="credit", row={"income": 1})
    call_rpc(
        log_server,
        "Decide",
        **{**make_decide_fields("pinned"), "model": "credit@1", "unmonitored": True},
    )
    call_rpc(log_server, "SetLogging", model="credit", enabled=False)

    assert decide_row(log_server, "late").decision_id == ""
    assert list_decision_ids(log_server) == ["pinned"]


def test_a_repeated_id_returns_the_stored_decision_regardless_of_the_live_version(log_server):
    fields = {f"field_{i}": i for i in range(20)}
    first = decide_row(log_server, "a", **fields)
    promote_new_version(log_server)
    assert decide_row(log_server, "a", **dict(reversed(fields.items()))) == first
    assert decide_row(log_server, "b").action == "approve"

    promote_new_version(log_server, feature="debt")
    assert decide_row(log_server, "a", **fields) == first
    with expect_rpc_error("INVALID_ARGUMENT", "debt"):
        decide_row(log_server, "c")
    assert list_decision_ids(log_server) == ["a", "b"]
    assert sum_metric(log_server, "minrisk_actions_total") == 2
    assert sum_metric(log_server, "minrisk_logged_decisions_total") == 2


def test_an_id_reused_for_another_request_is_rejected_without_leaking_the_first(log_server):
    decide_row(log_server, "a", name="Ada")
    decide_batch(log_server, make_table(income=[1, 2]), "b")

    with expect_rpc_error("ALREADY_EXISTS", "a different request") as error:
        decide_row(log_server, "a", name="Bob")
    assert "Ada" not in error.value.details()
    with expect_rpc_error("ALREADY_EXISTS"):
        decide_row(log_server, "b")
    for request_id, incomes in [("a", [1]), ("b", [1]), ("b", [1, 3]), ("b", [1, 2, 3])]:
        with expect_rpc_error("ALREADY_EXISTS"):
            decide_batch(log_server, make_table(income=incomes), request_id)
    assert list_decision_ids(log_server) == ["a", "b#1", "b#2"]
    assert sum_metric(log_server, "minrisk_actions_total") == 3


@pytest.mark.parametrize("request_id", ["a#1", "a b", "é", "x" * 129])
def test_an_invalid_request_id_is_rejected(server, request_id):
    with expect_rpc_error("INVALID_ARGUMENT", "request_id", "UUID"):
        decide_row(set_up_logging(server), request_id)


def test_concurrent_requests_with_one_id_log_one_decision_and_only_duplicates_succeed(log_server):
    futures = [
        (f"id{i // 8}", i % 2, start_decide_call(log_server, f"id{i // 8}", income=i % 2))
        for i in range(400)
    ]
    codes = [each.code().name for _, _, each in futures]

    stored_incomes = {
        each.decision_id: each.request.row["income"] for each in list_decisions(log_server)
    }
    assert codes == [
        "OK" if stored_incomes[request_id] == income else "ALREADY_EXISTS"
        for request_id, income, _ in futures
    ]
    assert sum_metric(log_server, "minrisk_actions_total") == len(stored_incomes) == 50


def test_replicas_share_the_logging_setting_and_deduplicate_request_ids(start_server, postgres):
    replicas = [start_server(registry=postgres) for _ in range(2)]
    set_up_logging(replicas[0])
    assert call_rpc(replicas[1], "GetLogging", model="credit").logging.enabled
    request_ids = [f"id{i}" for i in range(300)]
    futures = [
        start_decide_call(replica, request_id)
        for pair in zip(
            request_ids, random.Random(0).sample(request_ids, len(request_ids)), strict=True
        )
        for replica, request_id in zip(replicas, pair, strict=True)
    ]

    assert sorted(each.result().decision_id for each in futures) == sorted(request_ids * 2)
    assert sorted(list_decision_ids(replicas[1])) == sorted(request_ids)
    assert sum(sum_metric(each, "minrisk_actions_total") for each in replicas) == len(request_ids)


def test_set_logging_waits_until_every_replica_logs(start_server, postgres):
    first, second = (start_server(registry=postgres) for _ in range(2))
    set_up_logging(first)
    call_rpc(first, "SetLogging", model="credit", enabled=False)

    with suspend_processes(second.process.pid):
        future = get_stub(first, "SetLogging").future(
            make_request("SetLogging", model="credit", enabled=True)
        )
        wait_until(lambda: call_rpc(first, "GetLogging", model="credit").logging.enabled)
        with pytest.raises(grpc.FutureTimeoutError):
            future.result(timeout=0.3)
    future.result()

    assert decide_row(second, "a").decision_id == "a"


def test_set_logging_does_not_wait_for_replicas_that_have_exited(start_server, postgres):
    first, stopped, killed = (start_server(registry=postgres) for _ in range(3))
    stopped.stop()
    killed.kill()
    assert first.run_sql("SELECT count(*) FROM replicas") == "2"
    first.run_sql("UPDATE replicas SET lease_end = 0")

    assert decide_row(set_up_logging(first), "a").decision_id == "a"


def test_reasons_are_logged_but_returned_only_on_request(any_server):
    server = any_server
    train_model(server, options={"family": "naive_bayes"})
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    call_rpc(server, "SetLogging", model="credit", enabled=True, retention="1000s")
    row = {"income": 25, "home": "rent"}
    expected = call_rpc(server, "Decide", **make_decide_fields(**row), with_reasons=True).reasons
    assert expected[0].feature == "income"

    for _ in range(2):  # The second call gets the stored response.
        assert not decide_row(server, "one", **row).reasons
        assert not decide_batch(server, make_table(income=[25], home=["rent"]), "batch").reasons
    for decision_id in ["one", "batch#1"]:
        replay = get_decision(server, decision_id, "ReplayDecision")
        assert replay.decision.response.reasons == expected
        assert replay.same


def test_unmonitored_decisions_are_not_in_the_metrics_of_actions_and_flags(server):
    set_up_logging(server)
    density = {"mixture": {"components": [{"weight": 1, "mean": [0, 0], "variances": [1, 1]}]}}
    features = [{"name": name, "number": {}} for name in ["income", "age"]]
    two_feature_model = make_model() | {
        "features": features,
        "generative": {"densities": [density] * 2},
    }
    number = import_model(server, "credit", two_feature_model).number
    call_rpc(server, "Promote", model="credit", version=number, force=True)
    call_rpc(server, "Decide", **make_decide_fields(age=None), unmonitored=True)
    decide_batch(server, make_table(income=[1, 1], age=[1, None]), unmonitored=True)
    metrics = ["minrisk_actions_total", "minrisk_flagged_rows_total"]
    assert [sum_metric(server, name) for name in metrics] == [0, 0]

    decide_row(server, age=None)
    assert [sum_metric(server, name) for name in metrics] == [1, 1]


def test_validate_only_reports_invalid_cells_and_logs_nothing(server):
    set_up_logging(server)
    with expect_rpc_error("INVALID_ARGUMENT", "row 2"):
        decide_batch(server, make_table(income=["1", "much"]), validate_only=True)
    response = decide_batch(server, make_table(income=[1, 2]), "a", validate_only=True)

    assert {field.name for field, _ in response.ListFields()} == {
        "model_version",
        "policy_revision",
    }
    assert list_decision_ids(server) == []


def test_a_batch_stores_column_names_once_and_a_page_is_bounded_by_its_decoded_size(log_server):
    columns = {"income": [1] * 300, "x" * 10_000: [2, None, 3] * 100, "note": ["a", "", None] * 100}
    first = decide_batch(log_server, make_table(**columns), "a")

    assert (
        int(log_server.run_sql("SELECT sum(length(request) + length(response)) FROM decisions"))
        < 50_000
    )
    assert (
        call_rpc(log_server, "ListDecisions", model="credit", page_size=300).ByteSize()
        < 1.1 * 2**20
    )
    rows = [dict(each.request.row.items()) for each in list_decisions(log_server, page_size=300)]
    assert rows == [{name: cells[i] for name, cells in columns.items()} for i in range(300)]
    assert decide_batch(log_server, make_table(**dict(reversed(columns.items()))), "a") == first
    with expect_rpc_error("ALREADY_EXISTS"):
        decide_batch(log_server, make_table(**columns), "a", with_reasons=True)


def test_a_batch_in_schema_1_format_can_be_read_and_retried(server):
    set_up_logging(server)
    expected = decide_batch(server, make_table(income=[1, 2]), "a")
    decisions = list_decisions(server)
    header = type(expected)(actions={"dictionary": expected.actions.dictionary})
    header.model_version = header.policy_revision = 1
    for field in ["risks", "posterior"]:
        for column in getattr(expected, field):
            getattr(header, field).add(name=column.name, numbers={})
    records = [(b"", header.SerializeToString())]
    records += [(d.request.SerializeToString(), d.response.SerializeToString()) for d in decisions]
    for position, (request_bytes, response_bytes) in enumerate(records):
        server.run_sql(
            f"UPDATE decisions SET request = x'{request_bytes.hex()}',"
            f" response = x'{response_bytes.hex()}' WHERE position = {position}"
        )

    assert list_decisions(server) == decisions
    assert decide_batch(server, make_table(income=[1, 2]), "a") == expected
    with expect_rpc_error("ALREADY_EXISTS"):
        decide_batch(server, make_table(income=[1, 3]), "a")


def test_a_batch_is_logged_per_row_and_a_retry_returns_the_full_response(any_server):
    server = any_server
    train_model(server, options={"family": "naive_bayes"})
    policy = {**LENDING_POLICY, "sources": [{"name": "visit", "price": 1, "features": ["home"]}]}
    call_rpc(server, "PutPolicy", name="lending", policy=policy)
    call_rpc(server, "SetLogging", model="credit", enabled=True, retention="1000s")
    columns = make_loans(20, seed=1)
    columns["income"][3], columns["home"][4], columns["home"][5] = None, None, "boat"
    batches = {
        "plain": (make_table(**columns), {}),
        "reasons": (make_table(**columns), {"with_reasons": True}),
        "advice": (make_table(income=[30, 45, 70]), {"unfetched": ["visit"]}),
    }
    first = {
        request_id: decide_batch(server, rows, request_id, **options)
        for request_id, (rows, options) in batches.items()
    }
    policy["actions"] = policy["actions"][::-1]
    call_rpc(server, "PutPolicy", name="lending", policy=policy)

    for request_id, (rows, options) in batches.items():
        assert decide_batch(server, rows, request_id, **options) == first[request_id]
        assert all(
            get_decision(server, each, "ReplayDecision").same
            for each in first[request_id].decision_ids
        )
    assert first["advice"].decision_ids == ["advice#1", "advice#2", "advice#3"]
    assert dict(get_decision(server, "plain#4").decision.request.row.items()) == {
        name: values[3] for name, values in columns.items()
    }
    assert sum_metric(server, "minrisk_logged_decisions_total") == 43


def test_a_batch_with_an_invalid_cell_or_over_a_limit_logs_nothing(server):
    set_up_logging(server)
    with expect_rpc_error("INVALID_ARGUMENT", "row 2"):
        decide_batch(server, make_table(income=["1", "much"]), "a")
    with expect_rpc_error("RESOURCE_EXHAUSTED", "100000", "in chunks"):
        decide_batch(server, make_table(income=[1] * 100_001), "a")
    with expect_rpc_error("RESOURCE_EXHAUSTED", "64 MiB", "in chunks"):
        decide_batch(server, make_table(income=[1] * 1000, note=["x" * 100_000] * 1000), "a")

    assert list_decision_ids(server) == []
    assert decide_batch(server, make_table(income=[1]), "a").decision_ids == ["a#1"]


def test_each_stream_message_is_logged_or_fails_independently(log_server):
    rows = [
        make_decide_fields("a"),
        make_decide_fields("b", income="much"),
        make_decide_fields("a"),
        make_decide_fields("c"),
    ]
    messages = [make_request("DecideStream", request=each) for each in rows]
    responses = list(get_stub(log_server, "DecideStream")(iter(messages)))

    assert [each.response.decision_id for each in responses] == ["a", "", "a", "c"]
    assert list_decision_ids(log_server) == ["a", "c"]


@contextlib.contextmanager
def block_writes(server):
    with contextlib.closing(sqlite3.connect(server.registry_path)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def test_a_stream_preserves_order_when_its_first_response_completes_last(server):
    set_up_logging(server)
    import_model(server, "other", make_model())
    rows = [make_decide_fields("a"), *[{**make_decide_fields(), "model": "other"}] * 99]
    messages = [make_request("DecideStream", id=str(i), request=row) for i, row in enumerate(rows)]

    with block_writes(server):
        responses = list(get_stub(server, "DecideStream")(iter(messages), timeout=20))

    assert [each.id for each in responses] == [each.id for each in messages]
    assert [each.response.action for each in responses] == [""] + ["reject"] * 99


def test_no_decision_is_returned_while_the_log_is_unwritable(server):
    set_up_logging(server)
    import_model(server, "other", make_model())
    with block_writes(server):
        with expect_rpc_error("UNAVAILABLE", "cannot be logged"):
            decide_row(server, "a")
        with expect_rpc_error("UNAVAILABLE", "cannot be logged"):
            decide_batch(server, make_table(income=[1, 2]), "b")
        assert (
            call_rpc(server, "Decide", **{**make_decide_fields(), "model": "other"}).action
            == "reject"
        )

    assert sum_metric(server, 'minrisk_decision_log_failures_total{model="credit"}') == 2
    assert sum_metric(server, 'minrisk_actions_total{model="credit"') == 0
    assert decide_row(server, "a").decision_id == "a"
    assert sum_metric(server, 'minrisk_actions_total{model="credit"') == 1


def test_logging_recovers_after_postgres_restarts(start_server, cluster, postgres):
    server = set_up_logging(start_server(registry=postgres))
    decide_row(server, "a")
    cluster.stop()
    with expect_rpc_error("UNAVAILABLE", "cannot be logged"):
        decide_row(server, "b")
    cluster.start()

    decide_row(server, "b")
    assert list_decision_ids(server) == ["a", "b"]


@pytest.mark.parametrize("stop_method", ["terminate", "kill"])
def test_every_acknowledged_decision_survives_server_termination(log_server, stop_method):
    acknowledged_ids = []

    def send_decide_requests():
        with contextlib.suppress(grpc.RpcError):
            for _ in range(20_000):
                acknowledged_ids.append(decide_row(log_server).decision_id)

    with ThreadPoolExecutor(8) as pool:
        for _ in range(8):
            pool.submit(send_decide_requests)
        wait_until(lambda: len(acknowledged_ids) > 200)
        getattr(log_server.process, stop_method)()
    assert log_server.process.wait() == (0 if stop_method == "terminate" else -9)
    log_server.start()

    assert set(acknowledged_ids) <= set(list_decision_ids(log_server))
