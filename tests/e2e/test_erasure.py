"""Deleted data is automatically removed from the stores' files, statistics and logs."""

import contextlib
import queue
import sqlite3

import pytest
from api_client import call_rpc, get_stub, make_request, make_table, upload_data_set, wait_until
from conftest import run_psql
from decision_log_helpers import (
    decide_batch,
    decide_row,
    get_decision,
    list_decision_ids,
    list_decisions,
    read_registry_bytes,
    report_outcomes,
    set_up_logging,
)
from postgres_helpers import create_owner, hold_transaction, is_in_table_files


def test_postgres_collects_no_statistics_on_payload_columns(start_server, postgres):
    server = set_up_logging(start_server(registry=postgres))
    decide_batch(server, make_table(income=[1, 2, 3]))

    server.run_sql("ANALYZE")

    columns = server.run_sql("SELECT tablename || '.' || attname FROM pg_stats").split()
    assert "decisions.version" in columns
    assert not {"decisions.request", "decisions.response", "chunks.bytes"} & set(columns)


@pytest.mark.parametrize("is_superuser", [True, False])
@pytest.mark.parametrize("setting", ["log_min_duration_statement = 0", "log_statement = 'mod'"])
def test_the_postgres_statement_log_contains_no_payload(
    start_server, postgres, cluster, is_superuser, setting
):
    run_psql(
        postgres, f"ALTER DATABASE {run_psql(postgres, 'SELECT current_database()')} SET {setting}"
    )
    log_path = cluster.directory / "log"
    log_start = log_path.stat().st_size
    server = start_server(registry=postgres if is_superuser else create_owner(cluster, postgres))

    decide_row(set_up_logging(server), "a", name="Lovelace")
    decide_batch(server, make_table(income=[1, 2], name=["Lovelace", "Byron"]), "b")
    report_outcomes(server, [("b#2", "bad")])
    upload_data_set(server, make_table(name=["Lovelace"]))

    assert [(each.request.row["name"], each.outcome) for each in list_decisions(server)] == [
        ("Lovelace", ""),
        ("Lovelace", ""),
        ("Byron", "bad"),
    ]
    log = log_path.read_bytes()[log_start:].decode()
    assert "INSERT INTO decisions" in log
    assert [text for text in ["Lovelace", b"Lovelace".hex(), "'bad'"] if text in log] == []


def test_erased_data_is_removed_from_postgres_table_files_once_no_snapshot_references_it(
    start_server, postgres, cluster
):
    server = set_up_logging(start_server(registry=create_owner(cluster, postgres)))
    decide_row(server, "a", name="Ada Lovelace")
    decide_row(server, "b", name="Grace Hopper")
    data_set = upload_data_set(server, make_table(name=["Mary Somerville"])).data_set
    assert is_in_table_files(cluster, postgres, "Somerville")
    call_rpc(server, "DeleteDataSet", data_set=data_set)

    with hold_transaction(postgres, "SELECT 1"):
        get_decision(server, "a", "EraseDecision")
        server.wait_for_event("table_rewritten")  # The upload's table; it was deleted pre-snapshot.
        assert is_in_table_files(cluster, postgres, "Lovelace")

    wait_until(lambda: not is_in_table_files(cluster, postgres, "Lovelace"))
    assert not is_in_table_files(cluster, postgres, "Somerville")
    assert is_in_table_files(cluster, postgres, "Hopper")
    assert list_decision_ids(server) == ["b"]


def test_data_erased_during_a_backup_is_later_removed_from_idle_sqlite_files(server):
    decide_row(set_up_logging(server), "a", name="Ada Lovelace")
    server.restart()  # So that no drift counts remain to be written.

    with contextlib.closing(sqlite3.connect(server.registry_path)) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT COUNT(*) FROM decisions").fetchall()
        get_decision(server, "a", "EraseDecision")

    wait_until(lambda: b"Lovelace" not in read_registry_bytes(server))


@contextlib.contextmanager
def hold_upload_open(server):
    """Streams rows until a chunk is stored, and ends the stream after the block."""
    requests = queue.Queue()
    names = [f"Lovelace-{index:01000}" for index in range(1200)]
    requests.put(make_request("UploadDataSet", rows=make_table(name=names)))
    response = get_stub(server, "UploadDataSet").future(iter(requests.get, None))
    try:
        wait_until(lambda: server.run_sql("SELECT COUNT(*) FROM chunks") == "1")
        yield response
    finally:
        requests.put(None)


def test_an_upload_whose_server_is_killed_is_erased_when_sqlite_is_next_opened(server):
    with hold_upload_open(server):
        server.kill()
    assert b"Lovelace" in read_registry_bytes(server)

    server.start()

    wait_until(lambda: b"Lovelace" not in read_registry_bytes(server))


def test_an_upload_whose_replica_is_killed_is_erased_when_its_lease_expires(start_server, postgres):
    killed, other = start_server(registry=postgres), start_server(registry=postgres)

    def erase_expired_files():
        call_rpc(
            other, "DeleteDataSet", data_set=upload_data_set(other, make_table(income=[1])).data_set
        )

    with hold_upload_open(killed):
        erase_expired_files()
        assert other.run_sql("SELECT COUNT(*) FROM chunks") == "1"
        killed.kill()
    other.run_sql("UPDATE partial_files SET lease_end = lease_end - 61")

    erase_expired_files()

    assert other.run_sql("SELECT COUNT(*) FROM chunks") == "0"


def test_a_completed_upload_persists_after_sigkill(server):
    with hold_upload_open(server) as response:
        pass
    data_set = response.result().data_set
    server.kill()
    server.start()

    call_rpc(
        server, "DeleteDataSet", data_set=upload_data_set(server, make_table(income=[1])).data_set
    )

    assert server.run_sql("SELECT DISTINCT file FROM chunks") == data_set
