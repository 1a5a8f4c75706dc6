"""Opening and copying a registry, as documented in docs/operations.md."""

import contextlib
import re
import subprocess

import grpc
import pytest
from api_client import (
    call_rpc,
    expect_rpc_error,
    import_model,
    make_loans,
    make_model,
    make_table,
    train_model,
    upload_data_set,
    wait_until,
)
from certificate_authority import CertificateAuthority
from conftest import BIN, run_psql
from decision_log_helpers import decide_batch, decide_row, list_decisions, set_up_logging
from documented_commands import run_documented_block
from pooler import run_pooler
from postgres_helpers import is_in_table_files


def get_copy_error(source, target):
    result = subprocess.run(
        [BIN / "minrisk-server", "copy", source, target], capture_output=True, text=True
    )
    assert result.returncode == 1
    return result.stderr


def test_the_documented_vacuum_removes_deleted_rows_from_table_files(
    start_server, postgres, cluster, tmp_path
):
    server = start_server(registry=postgres)
    upload_data_set(server, make_table(surname=["Uploaded-Surname"]))
    server.run_sql("DELETE FROM chunks")  # This schedules no rewrite.
    assert is_in_table_files(cluster, postgres, "Uploaded-Surname")

    run_documented_block("VACUUM FULL", tmp_path, URL=postgres)

    assert not is_in_table_files(cluster, postgres, "Uploaded-Surname")


def test_a_copy_has_every_row_and_continues_version_numbers(server, start_server, postgres):
    train_model(server)
    data_set = upload_data_set(
        server, make_table(**make_loans()), *[make_table(**make_loans(50_000))] * 12
    ).data_set
    server.stop()

    run_documented_block("minrisk-server copy", server.registry_path.parent, URL=postgres)

    for name in server.run_sql("SELECT name FROM sqlite_schema WHERE type = 'table'").split():
        count_query = f"SELECT COUNT(*) FROM {name}"
        assert run_psql(postgres, count_query) == server.run_sql(count_query)
    size_query = "SELECT SUM(length(bytes)) FROM chunks"
    assert run_psql(postgres, size_query) == server.run_sql(size_query)
    copy = start_server(registry=postgres)
    call_rpc(copy, "DeleteDataSet", data_set=data_set)
    assert train_model(copy).version == 2


def test_a_copy_needs_an_idle_source_and_an_empty_target(server, start_server, postgres, tmp_path):
    import_model(server, "credit", make_model())
    target = start_server(registry=postgres)
    import_model(target, "other", make_model())

    assert "another server" in get_copy_error(server.registry, postgres)
    server.stop()
    assert "not empty" in get_copy_error(server.registry, postgres)
    assert "no file" in get_copy_error(f"sqlite:{tmp_path}/absent.db", postgres)
    assert "from sqlite:PATH to" in get_copy_error(postgres, server.registry)
    assert [each.name for each in call_rpc(target, "ListModels").models] == ["other"]


def test_every_column_type_is_supported_by_both_stores_and_by_copy(server):
    column_types = server.run_sql(
        """SELECT DISTINCT c.type, c."notnull" OR c.pk > 0
           FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"""
    )

    assert set(column_types.split()) == {"BIGINT|1", "TEXT|1", "BLOB|1"}


def test_a_server_does_not_start_while_postgres_is_down(get_startup_error, postgres, cluster):
    cluster.stop()

    assert re.match("registry on PostgreSQL: .*connection", get_startup_error(registry=postgres))


@pytest.mark.parametrize(
    ("password", "message"),
    [
        ("hunter2", "authentication failed"),
        ("hunter%2", "malformed"),
        ("hunter@hunter", "malformed"),
        ("hunter/hunter", "malformed"),
    ],
)
def test_no_error_contains_the_password(get_startup_error, postgres, cluster, password, message):
    error = get_startup_error(registry=cluster.get_url("postgres", user=f"ann:{password}"))

    assert message in error
    assert "hunter" not in error


def test_a_role_that_only_owns_its_database_can_serve(start_server, postgres, cluster):
    run_psql(postgres, "CREATE ROLE lender LOGIN PASSWORD 'a@b/c'")
    run_psql(postgres, "CREATE DATABASE lender OWNER lender")

    server = start_server(registry=cluster.get_url("lender", user="lender:a%40b%2Fc"))

    assert train_model(server).version == 1


def test_a_query_result_that_ends_in_a_full_tls_record_is_read_completely(
    start_server, postgres, cluster, tmp_path
):
    with run_pooler(cluster, *CertificateAuthority(tmp_path).issue_certificate("pooler")) as port:
        url = f"{postgres.partition('?')[0]}?host=127.0.0.1&port={port}&sslmode=require"
        server = set_up_logging(start_server(registry=url))
        decide_batch(server, make_table(income=list(range(300))))

        assert len(list_decisions(server, page_size=1000)) == 300


def test_commits_that_wait_for_a_stalled_standby_do_not_accumulate(start_server, postgres):
    def set_standby_names(names):
        run_psql(postgres, f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
        run_psql(postgres, "SELECT pg_reload_conf()")

    def count_waiting_commits():
        return int(
            run_psql(postgres, "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
        )

    def try_decide(request_id):
        with contextlib.suppress(grpc.RpcError):
            return decide_row(server, request_id)

    server = set_up_logging(start_server(registry=postgres))
    set_standby_names("absent")
    try:
        wait_until(lambda: not try_decide(""))
        for _ in range(5):
            with expect_rpc_error("UNAVAILABLE", "synchronous standby"):
                decide_row(server)
        # At most one per writer connection. None is cancelled.
        assert 1 <= count_waiting_commits() <= 4
    finally:
        set_standby_names("")

    wait_until(lambda: try_decide("later"))
