"""Logged decisions: reading, replay, erasure, expiry, and the versions that they reference."""

import contextlib
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from api_client import (
    LENDING_POLICY,
    call_rpc,
    expect_rpc_error,
    import_model,
    make_model,
    make_table,
    wait_until,
)
from decision_log_helpers import (
    DAY,
    decide_batch,
    decide_row,
    get_decision,
    list_decision_ids,
    list_decisions,
    make_decide_fields,
    promote_new_version,
    read_registry_bytes,
    report_outcomes,
    set_up_logging,
    sum_metric,
)


@pytest.fixture
def log_server(any_server):
    return set_up_logging(any_server)


def backdate_decisions(server, days, where="1 = 1"):
    server.run_sql(
        f"UPDATE decisions SET decided_at = decided_at - {int(days * 86400_000_000)} WHERE {where}"
    )


def test_pagination_returns_each_decision_in_a_time_range_once_and_in_order(log_server):
    decide_row(log_server, "z")
    decide_batch(log_server, make_table(income=list(range(11))), "m:x")
    decide_row(log_server, "a")
    batch_ids = [f"m:x#{row}" for row in range(1, 12)]

    assert list_decision_ids(log_server, page_size=3) == ["z", *batch_ids, "a"]
    start, end = (list_decisions(log_server)[i].decide_time.ToJsonString() for i in (1, -1))
    assert list_decision_ids(log_server, page_size=4, start_time=start, end_time=end) == batch_ids
    with expect_rpc_error("INVALID_ARGUMENT", "page_token"):
        call_rpc(log_server, "ListDecisions", model="credit", page_token="next")


def test_a_page_of_large_decisions_is_truncated(log_server):
    for request_id in "abcdef":
        decide_row(log_server, request_id, note="x" * 900_000)

    assert len(call_rpc(log_server, "ListDecisions", model="credit").decisions) == 2
    assert list_decision_ids(log_server) == list("abcdef")


@pytest.mark.parametrize("unknown_id", ["", "b", "b#0", "b#2", "b#01", "a#0", "\0"])
def test_an_unknown_decision_id_returns_not_found(server, unknown_id):
    decide_row(set_up_logging(server), "a")
    decide_batch(server, make_table(income=[1]), "b")

    for method in ["GetDecision", "ReplayDecision", "EraseDecision"]:
        with expect_rpc_error("NOT_FOUND", "has no decision"):
            get_decision(server, unknown_id, method)


def test_a_replay_uses_the_stored_version_and_revision_and_logs_nothing(log_server):
    first = decide_row(log_server, "a")
    promote_new_version(log_server)
    call_rpc(log_server, "PutPolicy", name="lending", policy={**LENDING_POLICY, "unsure": "reject"})
    log_server.restart()

    replay = get_decision(log_server, "a", "ReplayDecision")
    assert replay.same
    assert replay.replayed == first
    assert list_decision_ids(log_server) == ["a"]
    assert sum_metric(log_server, "minrisk_actions_total") == 0


@pytest.mark.parametrize(("delta", "is_same"), [(1e-11, True), (1e-7, False)])
def test_a_replay_detects_a_response_that_differs_beyond_rounding(server, delta, is_same):
    response = decide_row(set_up_logging(server), "a")
    response.posterior["bad"] += delta
    server.run_sql(f"UPDATE decisions SET response = x'{response.SerializeToString().hex()}'")

    assert get_decision(server, "a", "ReplayDecision").same == is_same


def test_an_erased_decision_is_not_served_and_a_retry_does_not_restore_it(log_server):
    decide_row(log_server, "a", name="Ada")
    decide_batch(log_server, make_table(income=[1, 2, 3]), "b")
    for decision_id in ["a", "a", "b#2"]:
        get_decision(log_server, decision_id, "EraseDecision")

    with expect_rpc_error("NOT_FOUND"):
        get_decision(log_server, "a")
    with expect_rpc_error("FAILED_PRECONDITION", "was erased"):
        decide_row(log_server, "a", name="Ada")
    with expect_rpc_error("FAILED_PRECONDITION", "was erased"):
        decide_batch(log_server, make_table(income=[1, 2, 3]), "b")
    assert list_decision_ids(log_server) == ["b#1", "b#3"]


def test_erased_decisions_are_removed_from_the_sqlite_files(server):
    set_up_logging(server)
    rng = random.Random(0)
    names = [f"applicant-{i:04}-" + "x" * rng.choice([0, 90, 300, 700, 5000]) for i in range(1500)]
    decision_ids = decide_batch(
        server, make_table(income=[1] * len(names), name=names)
    ).decision_ids
    # Growing or deleting a row makes SQLite move adjacent rows between pages.
    report_outcomes(
        server, [(decision_id, "good") for decision_id in rng.sample(list(decision_ids), 1000)]
    )
    erased_rows = set(rng.sample(range(len(names)), 900))
    for row in rng.sample(sorted(erased_rows), len(erased_rows)):
        get_decision(server, decision_ids[row], "EraseDecision")

    file_bytes = read_registry_bytes(server)
    assert {
        row for row, name in enumerate(names) if name[:15].encode() not in file_bytes
    } == erased_rows
    assert server.run_sql("PRAGMA integrity_check") == "ok"


def test_an_expired_decision_is_not_served_and_frees_its_id(log_server):
    decide_row(log_server, "a", income=1)
    decide_batch(log_server, make_table(income=[1, 2, 3]), "b")
    decide_row(log_server, "c")
    report_outcomes(log_server, [("a", "bad"), ("b#1", "bad")])
    backdate_decisions(log_server, 2, "request_id != 'c'")

    assert list_decision_ids(log_server) == ["c"]
    with expect_rpc_error("NOT_FOUND"):
        get_decision(log_server, "a")
    decide_row(log_server, "a", income=2)
    for _ in range(2):
        decide_batch(log_server, make_table(income=[5, 6]), "b")
    assert [(each.decision_id, each.outcome) for each in list_decisions(log_server)] == [
        (decision_id, "") for decision_id in ["c", "a", "b#1", "b#2"]
    ]


def test_expired_decisions_are_erased_even_after_logging_is_disabled(log_server):
    decide_batch(log_server, make_table(income=[1] * 1700, name=["Ada Lovelace"] * 1700), "old")
    decide_row(log_server, "new")
    call_rpc(log_server, "SetLogging", model="credit", enabled=False)
    backdate_decisions(log_server, 2, "request_id = 'old'")

    wait_until(lambda: log_server.run_sql("SELECT count(*) FROM decisions") == "1")
    assert list_decision_ids(log_server) == ["new"]
    wait_until(lambda: b"Lovelace" not in read_registry_bytes(log_server))


def test_a_retention_that_would_erase_decisions_requires_force_and_is_irreversible(any_server):
    log_server = set_up_logging(any_server, retention="864000s")
    decide_row(log_server, "old")
    decide_row(log_server, "new")
    backdate_decisions(log_server, 2, "request_id = 'old'")

    with expect_rpc_error("FAILED_PRECONDITION", "would erase", "force"):
        call_rpc(log_server, "SetLogging", model="credit", enabled=True, retention=DAY)
    call_rpc(log_server, "SetLogging", model="credit", enabled=True, retention="432000s")
    assert list_decision_ids(log_server) == ["old", "new"]
    call_rpc(log_server, "SetLogging", model="credit", enabled=True, retention=DAY, force=True)
    call_rpc(log_server, "SetLogging", model="credit", enabled=True, retention="864000s")
    assert list_decision_ids(log_server) == ["new"]


def test_the_retention_that_emptied_a_log_does_not_apply_to_new_decisions(log_server):
    decide_row(log_server, "old")
    backdate_decisions(log_server, 1 / 2)
    for _ in range(2):
        call_rpc(
            log_server, "SetLogging", model="credit", enabled=False, retention="1s", force=True
        )

    setting = call_rpc(log_server, "SetLogging", model="credit", enabled=True).logging
    decide_row(log_server, "new")

    assert setting.retention.ToJsonString() == DAY
    assert list_decision_ids(log_server) == ["new"]


def test_enabling_logging_requires_a_retention_if_it_was_never_enabled(server):
    import_model(server, "credit", make_model())
    call_rpc(server, "SetLogging", model="credit", enabled=False, retention="1s")

    with expect_rpc_error("INVALID_ARGUMENT", "Specify a retention"):
        call_rpc(server, "SetLogging", model="credit", enabled=True)


@pytest.mark.parametrize("retention", [None, "0s", "-5s", "1.5s", "4000000000s"])
def test_set_logging_requires_a_valid_retention_and_an_existing_model(server, retention):
    import_model(server, "credit", make_model())
    with expect_rpc_error("INVALID_ARGUMENT", "retention"):
        call_rpc(server, "SetLogging", model="credit", enabled=True, retention=retention)
    with expect_rpc_error("NOT_FOUND", '"credit"'):
        call_rpc(server, "SetLogging", model="credti", enabled=True, retention=DAY)


def test_a_version_cannot_be_deleted_while_a_decision_references_it(log_server):
    decide_row(log_server, "a")
    decide_batch(log_server, make_table(income=[1]), "b")
    promote_new_version(log_server)
    promote_new_version(log_server)
    decide_row(log_server, "c")

    for decision_id in ["a", "b#1"]:
        with expect_rpc_error("FAILED_PRECONDITION", "decision log", "credit@1"):
            call_rpc(log_server, "DeleteVersion", model="credit", version=1)
        get_decision(log_server, decision_id, "EraseDecision")
    call_rpc(log_server, "DeleteVersion", model="credit", version=1)
    assert list_decision_ids(log_server) == ["c"]


def test_a_model_with_decisions_cannot_be_deleted_and_deletion_resets_logging(log_server):
    decide_row(log_server, "a")
    with expect_rpc_error("FAILED_PRECONDITION", "decision log", "retention"):
        call_rpc(log_server, "DeleteModel", model="credit", force=True)
    get_decision(log_server, "a", "EraseDecision")
    call_rpc(log_server, "DeleteModel", model="credit", force=True)
    import_model(log_server, "credit", make_model())

    assert not call_rpc(log_server, "GetLogging", model="credit").logging.HasField("retention")
    assert decide_row(log_server, "a").decision_id == ""
    call_rpc(log_server, "SetLogging", model="credit", enabled=True, retention=DAY)
    assert decide_row(log_server, "a").decision_id == "a"


def try_call(server, method, **fields):
    with contextlib.suppress(grpc.RpcError):
        call_rpc(server, method, **fields)
        return True
    return False


def test_exactly_one_of_a_concurrent_version_deletion_and_decision_succeeds(start_server, postgres):
    deleter = set_up_logging(start_server(registry=postgres))
    decider = start_server(registry=postgres)
    with ThreadPoolExecutor(2) as pool:
        for _ in range(30):
            number = import_model(deleter, "credit", make_model()).number
            pinned = {**make_decide_fields(), "model": f"credit@{number}"}
            call_rpc(decider, "Predict", model=pinned["model"], row=pinned["row"])
            futures = [
                pool.submit(try_call, deleter, "DeleteVersion", model="credit", version=number),
                pool.submit(try_call, decider, "Decide", **pinned),
            ]
            assert sum(each.result() for each in futures) == 1


def test_an_uncommitted_decision_blocks_the_deletion_of_its_version(start_server, postgres):
    server = set_up_logging(start_server(registry=postgres))
    import_model(server, "credit", make_model())
    replica = subprocess.Popen(["psql", "-Xq", postgres], stdin=subprocess.PIPE, text=True)
    with replica, ThreadPoolExecutor(1) as pool:
        row = f"'credit', 'a', 0, {2**60}, 2, '', '', 'x', 'x'"
        print(f"BEGIN; INSERT INTO decisions VALUES ({row});", file=replica.stdin, flush=True)
        count_query = (
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND "
        )
        open_insert_query = (
            count_query + "state = 'idle in transaction' AND query LIKE 'INSERT INTO decisions%'"
        )
        wait_until(lambda: server.run_sql(open_insert_query) == "1")
        deletion = pool.submit(try_call, server, "DeleteVersion", model="credit", version=2)
        wait_until(lambda: server.run_sql(count_query + "wait_event_type = 'Lock'") == "1")
        replica.communicate("COMMIT;")

        assert not deletion.result()
    assert call_rpc(server, "GetVersion", model="credit@2").version.number == 2
