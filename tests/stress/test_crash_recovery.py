"""SIGKILL at random times during training, imports, promotions and logged decisions."""

import random
import time

import pytest

from .processes import measure_wait
from .write_log import AcknowledgedWriteLog


def test_sigkill_loses_no_acknowledged_write_and_leaves_no_partial_write(
    stress, start_server, registry
):
    server = start_server(registry=registry)
    write_log = AcknowledgedWriteLog(server, stress.seed)
    rng = random.Random(stress.seed)
    kill_count = stress.choose_size(short=12, full=500)

    for _ in range(kill_count):
        with write_log.run_writers():
            time.sleep(rng.uniform(0, 0.08))
            server.kill()
        server.start()
        write_log.check_new_writes()
    job_counts = write_log.check_all_writes()

    stress.record_metric("kills", kill_count)
    stress.record_metric("retried requests", dict(write_log.retry_counts))
    stress.record_metric("versions", len(write_log.tags))
    stress.record_metric("promotions", len(write_log.moves))
    stress.record_metric("logged decisions", len(write_log.decisions))
    stress.record_metric("jobs", dict(job_counts))
    assert job_counts.pop("SUCCEEDED") > 0
    assert all("interrupted" in error for error in job_counts)


LAST_UNUSED_VERSION = (
    "(SELECT max(number) FROM versions WHERE number NOT IN (SELECT version FROM decisions))"
)


@pytest.mark.parametrize(
    ("statement", "expected_error"),
    [
        ("DELETE FROM decisions WHERE request_id LIKE 'one-%'", "decision log mismatch"),
        ("DELETE FROM decisions WHERE position = 7", "decision log mismatch"),
        ("DELETE FROM alias_moves WHERE id = 2", "alias history mismatch"),
        (
            f"DELETE FROM versions WHERE number = {LAST_UNUSED_VERSION}",
            "an acknowledged version is missing",
        ),
        (
            "UPDATE versions SET (file, record) = (SELECT file, record FROM versions"
            " WHERE number = 1) WHERE number = 2",
            "version is missing|version tag mismatch",
        ),
    ],
    ids=["decision", "row of a batch", "promotion", "version", "swapped version"],
)
def test_the_write_log_detects_injected_data_loss(start_server, statement, expected_error):
    server = start_server()
    write_log = AcknowledgedWriteLog(server, seed=0)
    with write_log.run_writers():
        measure_wait(
            lambda: len(write_log.moves) > 2 and {"one", "bat"} <= get_id_prefixes(write_log)
        )
    write_log.prepare_import(tag=0)()  # A version that no alias or decision references.
    write_log.check_all_writes()

    server.kill()
    server.run_sql(statement)
    server.start()

    with pytest.raises(AssertionError, match=expected_error):
        write_log.check_all_writes()


def get_id_prefixes(write_log):
    return {decision_id[:3] for decision_id in list(write_log.decisions)}
