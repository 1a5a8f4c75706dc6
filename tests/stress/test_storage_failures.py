"""A full disk, corrupted models, and a stopped or hung PostgreSQL, during unlogged decisions."""

import contextlib
import random
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from api_client import expect_rpc_error, import_model, make_request, scrape_metrics
from conftest import ROOT, PostgresCluster, run_psql

from .load import check_responses, run_cpp_load
from .processes import measure_wait
from .tagged_models import (
    DECIDE_FIELDS,
    get_status_code,
    make_tagged_model,
    matches_tag,
    request_prediction,
)
from .write_log import AcknowledgedWriteLog


@contextlib.contextmanager
def run_unlogged_decisions(stress, server):
    """Asserts that all Decide calls to a model without logging succeed during the block."""
    import_model(server, "other", make_tagged_model(1))
    decision = make_request("Decide", **DECIDE_FIELDS | {"model": "other"})
    with run_cpp_load(server, rate=200, message=decision) as calls:
        yield
    check_responses(calls, {1: 1})
    stress.record_metric("unlogged decisions, none failed", len(calls))
    # A higher latency could hide failures that the client has retried.
    stress.check_metric(
        "max unlogged latency, s", max(record.seconds for record in calls), maximum=0.5
    )


def check_outage_recovery(stress, server, inject_failure, code, expected_error):
    """Writes until `inject_failure` fails every writer, then verifies the recovered registry."""
    write_log = AcknowledgedWriteLog(server, stress.seed)
    with run_unlogged_decisions(stress, server):
        for _ in range(stress.choose_size(short=1, full=2)):
            with write_log.run_writers() as writers:
                time.sleep(0.2)
                with inject_failure():
                    rejection_seconds = measure_wait(
                        lambda: all(writer.done() for writer in writers)
                    )
                    time.sleep(stress.choose_size(short=0, full=1))
            for error in (writer.result() for writer in writers):
                assert error.code().name == code, error.details()
                assert expected_error in error.details()
            recovery_seconds = measure_wait(
                lambda: (
                    get_status_code(lambda: import_model(server, "probe", make_tagged_model(0)))
                    == "OK"
                )
            )
            stress.check_metric("time until all writers fail, s", rejection_seconds, maximum=15)
            stress.check_metric("write recovery time, s", recovery_seconds, maximum=5)
            write_log.check_new_writes()
        job_counts = write_log.check_all_writes()
    stress.record_metric("jobs", dict(job_counts))
    assert all(outcome == "SUCCEEDED" or expected_error in outcome for outcome in job_counts)


@contextlib.contextmanager
def fill_disk(directory):
    filler_path = directory / "filler"
    with filler_path.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        file.writelines(iter(lambda: bytes(4096), None))
    yield
    filler_path.unlink()


def test_a_full_disk_under_sqlite_fails_only_writes(
    stress, start_server, make_mount_namespace, tmp_path
):
    disk = make_mount_namespace(f"mount -t tmpfs -o size=32m disk {tmp_path}")
    server = start_server(registry=f"sqlite:{tmp_path}/minrisk.db", namespace=disk)

    check_outage_recovery(
        stress,
        server,
        lambda: fill_disk(disk.get_host_path(tmp_path)),
        "RESOURCE_EXHAUSTED",
        "space",
    )


@pytest.fixture
def small_postgres(make_mount_namespace):
    """A database URL and its tablespace on a small disk. The write-ahead log is on another disk."""
    with tempfile.TemporaryDirectory(prefix="minrisk-postgres-") as directory:
        cluster, tablespace = PostgresCluster(Path(directory)), Path(directory, "tables")
        tablespace.mkdir()
        disk = make_mount_namespace(f"mount -t tmpfs -o size=48m,uid=nobody disk {tablespace}")
        subprocess.run(
            [*disk.command_prefix, ROOT / "tests/postgres.sh", "start", directory], check=True
        )
        cluster.running = True
        try:
            run_psql(
                cluster.get_url("postgres"), f"CREATE TABLESPACE small LOCATION '{tablespace}'"
            )
            run_psql(cluster.get_url("postgres"), "CREATE DATABASE small TABLESPACE small")
            yield cluster.get_url("small"), disk.get_host_path(tablespace)
        finally:
            cluster.stop()


def test_a_full_disk_under_postgres_fails_only_writes(stress, small_postgres, start_server):
    url, tablespace = small_postgres
    server = start_server(registry=url)

    check_outage_recovery(
        stress, server, lambda: fill_disk(tablespace), "RESOURCE_EXHAUSTED", "space"
    )


def test_a_stopped_postgres_fails_only_writes(stress, start_server, cluster, postgres):
    server = start_server(registry=postgres)

    @contextlib.contextmanager
    def stop_postgres():
        cluster.stop()
        yield
        measure_wait(lambda: scrape_metrics(server)["minrisk_registry_up"] == 0)
        cluster.start()

    check_outage_recovery(stress, server, stop_postgres, "UNAVAILABLE", "storage")


def test_a_hung_postgres_fails_only_writes(stress, start_server, cluster, postgres):
    stress.require_full_mode()
    server = start_server(registry=postgres)

    check_outage_recovery(stress, server, cluster.suspend, "UNAVAILABLE", "storage")


def test_a_model_with_one_bit_flipped_is_never_served(stress, start_server, registry):
    server = start_server(registry=registry)
    versions = range(1, stress.choose_size(short=3, full=30) + 1)
    hex_expression, literal_format = (
        ("encode(bytes, 'hex')", "'\\x{}'") if registry else ("hex(bytes)", "x'{}'")
    )
    rng = random.Random(stress.seed)
    repairs = []
    for number in versions:
        import_model(server, "credit", make_tagged_model(number))
        version_filter = f"model = 'credit' AND number = {number}"
        where_clause = f"WHERE file = (SELECT file FROM versions WHERE {version_filter})"
        original = server.run_sql(f"SELECT {hex_expression} FROM chunks {where_clause}")
        corrupted = f"{int(original, 16) ^ 1 << rng.randrange(4 * len(original)):0{len(original)}x}"
        server.run_sql(
            f"UPDATE chunks SET bytes = {literal_format.format(corrupted)} {where_clause}"
        )
        repairs.append(
            f"UPDATE chunks SET bytes = {literal_format.format(original)} {where_clause}"
        )
    server.restart()

    with run_unlogged_decisions(stress, server):
        for reference in ["credit", *(f"credit@{number}" for number in versions)]:
            with expect_rpc_error("DATA_LOSS", "damaged"):
                request_prediction(server, reference)
        for repair in repairs:
            server.run_sql(repair)
        recovery_seconds = measure_wait(
            lambda: get_status_code(lambda: request_prediction(server)) == "OK"
        )

    stress.check_metric("time to serve a restored live version, s", recovery_seconds, maximum=6)
    for number in versions:
        assert matches_tag(request_prediction(server, f"credit@{number}").posterior["bad"], number)
