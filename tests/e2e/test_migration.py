"""Upgrading a registry of schema 1."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from api_client import wait_until
from conftest import run_psql, run_sql
from postgres_helpers import create_owner, hold_transaction, is_in_table_files
from released_registries import (
    POSTGRES_FIXTURE,
    assert_recorded_responses,
    copy_sqlite_fixture,
    load_postgres_fixture,
)

SELECT_VERSION = "SELECT version FROM minrisk_schema"


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_migration_that_fails_changes_nothing(
    start_server, get_startup_error, tmp_path, request, store
):
    if store == "sqlite":
        location = copy_sqlite_fixture(tmp_path)
    else:
        location = load_postgres_fixture(request.getfixturevalue("postgres"))
    run_sql(location, "CREATE TABLE table_rewrites (name TEXT)")

    assert "already exists" in get_startup_error(registry=location)
    assert run_sql(location, SELECT_VERSION) == "1"

    run_sql(location, "DROP TABLE table_rewrites")
    start_server(registry=location)  # It would fail if an earlier statement had been committed.
    assert run_sql(location, SELECT_VERSION) == "2"


@pytest.mark.parametrize("table", ["decisions", "log_settings"])
def test_concurrently_starting_replicas_migrate_once_after_a_reader_ends(
    start_server, postgres, table
):
    load_postgres_fixture(postgres)
    blocked_query = "SELECT COUNT(*) FROM pg_locks WHERE NOT granted AND locktype = 'relation'"

    with ThreadPoolExecutor(3) as pool:
        with hold_transaction(postgres, f"SELECT COUNT(*) FROM {table}"):
            futures = [pool.submit(start_server, registry=postgres) for _ in range(3)]
            wait_until(lambda: run_psql(postgres, blocked_query) != "0")
            # The migration leaves the lock queue at its timeout, so running replicas can read.
            assert run_psql(postgres, f"SELECT COUNT(*) > 0 FROM {table}") == "t"
            assert run_psql(postgres, SELECT_VERSION) == "1"
        servers = [future.result() for future in futures]

    assert run_psql(postgres, SELECT_VERSION) == "2"
    assert_recorded_responses(servers[-1], POSTGRES_FIXTURE)


def test_a_migration_does_not_deadlock_with_a_decision_being_logged(start_server, postgres):
    load_postgres_fixture(postgres)
    locks_query = "SELECT COUNT(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation = "
    is_waiting = f"{locks_query}'versions'::regclass AND NOT granted"
    holds_decisions = f"{locks_query}'decisions'::regclass"

    # A replica has read `versions`, and is about to write `decisions`.
    with ThreadPoolExecutor(1) as pool:
        with hold_transaction(postgres, "SELECT COUNT(*) FROM versions"):
            future = pool.submit(start_server, registry=postgres)
            states = []

            def is_migration_waiting():
                states.append(run_psql(postgres, f"SELECT ({is_waiting}), ({holds_decisions})"))
                return states[-1].startswith("1")

            wait_until(is_migration_waiting)
        future.result()

    assert states[-1] == "1|0"


def test_a_migration_removes_deleted_requests_from_statistics_and_table_files(
    start_server, postgres, cluster
):
    owner_url = load_postgres_fixture(create_owner(cluster, postgres))
    run_psql(owner_url, "UPDATE decisions SET request = 'Ada Lovelace' WHERE request_id = 'batch'")
    run_psql(owner_url, "ANALYZE")
    run_psql(owner_url, "DELETE FROM decisions WHERE request_id = 'batch'")
    count_query = (
        "SELECT COUNT(*) FROM pg_stats WHERE tablename = 'decisions' AND attname = 'request'"
    )
    assert run_psql(postgres, count_query) == "1"
    assert is_in_table_files(cluster, postgres, "Lovelace")

    start_server(registry=owner_url)

    assert run_psql(postgres, count_query) == "0"
    run_psql(postgres, "ANALYZE")
    assert run_psql(postgres, count_query) == "0"
    wait_until(lambda: not is_in_table_files(cluster, postgres, "Lovelace"))
