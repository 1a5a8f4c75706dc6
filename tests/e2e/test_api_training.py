import contextlib
import math
import os
from pathlib import Path

import pytest
from api_client import (
    await_job,
    call_rpc,
    expect_rpc_error,
    get_job_state,
    import_model,
    make_loans,
    make_model,
    make_request,
    make_table,
    predict_row,
    scrape_metrics,
    start_long_job,
    start_training,
    train_model,
    upload_data_set,
    wait_until,
)


@pytest.fixture
def server(any_server):
    return any_server


def get_version(server, reference):
    return call_rpc(server, "GetVersion", model=reference).version


def test_a_chunked_upload_trains_the_same_model_as_inline_rows(server):
    columns = make_loans()
    chunks = [
        make_table(**{name: values[start : start + 100] for name, values in columns.items()})
        for start in (0, 100)
    ]
    uploaded = upload_data_set(server, *chunks)

    jobs = [
        train_model(server, data_set=uploaded.data_set),
        train_model(server, rows=make_table(**columns)),
    ]

    assert uploaded.row_count == 200
    assert [(get_job_state(job), job.progress, job.version) for job in jobs] == [
        ("SUCCEEDED", 1, 1),
        ("SUCCEEDED", 1, 2),
    ]
    assert get_version(server, "credit@1").checksum == get_version(server, "credit@2").checksum


def test_training_changes_the_live_version_only_with_promote(server):
    train_model(server)
    train_model(server)
    assert get_version(server, "credit").number == 1

    train_model(server, promote=True)
    assert get_version(server, "credit").number == 3


def test_an_incompatible_promotion_fails_the_job_but_stores_the_version(server):
    train_model(server, options={"ignore": ["home"]})

    job = train_model(server, promote=True)

    assert (get_job_state(job), job.error.code) == ("FAILED", 9)
    assert all(
        expected_substring in job.error.message
        for expected_substring in ["credit@1", "credit@2", '"home"']
    )
    assert get_version(server, "credit").number == 1
    assert get_version(server, "credit@2").number == 2


@pytest.mark.parametrize(
    ("fields", "code", "expected_substring"),
    [
        ({"options": {"family": "gm"}}, "INVALID_ARGUMENT", '"gmm"'),
        ({"options": {"family": "gmm", "settings": {"width": 1}}}, "INVALID_ARGUMENT", "width"),
        ({"name": "a/b"}, "INVALID_ARGUMENT", '"a/b"'),
        ({"rows": None}, "INVALID_ARGUMENT", "no data"),
        ({"data_set": "lost"}, "NOT_FOUND", "upload it again"),
    ],
)
def test_an_invalid_request_is_rejected_and_queues_no_job(server, fields, code, expected_substring):
    with expect_rpc_error(code, expected_substring):
        start_training(server, **fields)

    assert not call_rpc(server, "ListJobs").jobs


@pytest.mark.parametrize(
    ("columns", "expected_substring"),
    [
        ({"outcome": [], "income": []}, "no rows"),
        ({"outcome": ["good", "good"], "income": [1, 2]}, '"good"'),
        ({"outcome": ["good", "bad"], "income": [1]}, 'column "income"'),
        ({"outcome": ["good", "bad"], "income": [1, math.inf]}, 'row 2, column "income"'),
        ({"outcom": ["good", "bad"], "income": [1, 2]}, 'Did you mean "outcom"?'),
    ],
)
def test_invalid_data_fails_the_job_and_the_next_job_runs(server, columns, expected_substring):
    job = train_model(server, rows=make_table(**columns))

    assert (get_job_state(job), job.error.code) == ("FAILED", 3)
    assert expected_substring in job.error.message
    assert train_model(server).version == 1


def test_an_invalid_upload_is_rejected(server):
    with expect_rpc_error("INVALID_ARGUMENT", "no rows"):
        upload_data_set(server)
    with expect_rpc_error("INVALID_ARGUMENT", 'column "b"'):
        upload_data_set(server, make_table(a=[1, 2], b=[1]))
    with expect_rpc_error("INVALID_ARGUMENT", "from row 3", '"b"'):
        upload_data_set(server, make_table(a=[1, 2]), make_table(b=[1]))


@pytest.mark.parametrize("trailing_chunk_count", [0, 1])
def test_an_upload_with_a_malformed_chunk_is_rejected_entirely(server, trailing_chunk_count):
    chunk = make_request("UploadDataSet", rows=make_table(town=["Koln"])).SerializeToString()
    latin_1 = chunk.replace(b"Koln", "Köln".encode("latin-1"))
    send = server.channel.stream_unary("/minrisk.v1.TrainingService/UploadDataSet")

    with expect_rpc_error("INVALID_ARGUMENT", "UTF-8"):
        send(iter([chunk, latin_1] + [chunk] * trailing_chunk_count))


def test_cancelled_jobs_create_no_version_and_release_the_worker_and_data_set(server):
    running, data_set = start_long_job(server)
    queued = start_training(server)
    with expect_rpc_error("FAILED_PRECONDITION", f"job {running.id}"):
        call_rpc(server, "DeleteDataSet", data_set=data_set)

    for job in (queued, running):
        assert get_job_state(call_rpc(server, "CancelJob", id=job.id).job) == "CANCELLED"

    call_rpc(server, "DeleteDataSet", data_set=data_set)
    finished_job = train_model(server)
    assert finished_job.version == 1
    assert call_rpc(server, "CancelJob", id=finished_job.id).job == finished_job
    assert [each.name for each in call_rpc(server, "ListModels").models] == ["credit"]
    with expect_rpc_error("NOT_FOUND", "job 99"):
        call_rpc(server, "CancelJob", id=99)


def test_the_queue_is_bounded_and_listed_newest_first(server):
    _, data_set = start_long_job(server)
    for _ in range(99):
        start_training(server, data_set=data_set)

    with expect_rpc_error("RESOURCE_EXHAUSTED", "100 jobs"):
        start_training(server)

    wait_until(lambda: scrape_metrics(server)["minrisk_unfinished_jobs"] == 100)
    first = call_rpc(server, "ListJobs", page_size=60)
    second = call_rpc(server, "ListJobs", page_token=first.next_page_token)
    assert [job.id for job in [*first.jobs, *second.jobs]] == list(range(100, 0, -1))
    assert (get_job_state(second.jobs[-1]), second.next_page_token) == ("RUNNING", "")


def test_a_job_uses_low_priority_threads_from_the_first_inference_call_until_it_ends(server):
    def count_low_priority_threads():
        count = 0
        for task in Path(f"/proc/{server.process.pid}/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                count += os.sched_getscheduler(int(task.name)) == os.SCHED_IDLE
        return count

    wait_until(lambda: count_low_priority_threads() == 1)  # The challenger's thread.
    import_model(server, "credit", make_model())
    job, _ = start_long_job(server)
    assert count_low_priority_threads() == 1

    wait_until(lambda: predict_row(server) and count_low_priority_threads() > 1)

    call_rpc(server, "CancelJob", id=job.id)
    wait_until(lambda: count_low_priority_threads() == 1)


def test_a_job_resumes_after_any_number_of_restarts_but_fails_after_three_crashes(server):
    slow_job, _ = start_long_job(server)
    queued_job = start_training(server)
    for _ in range(4):
        server.restart()
        server.wait_for_event("job_running")
    assert get_job_state(call_rpc(server, "GetJob", id=slow_job.id).job) == "RUNNING"

    for _ in range(3):
        server.wait_for_event("job_running")
        server.kill()
        if server.registry.startswith("postgresql:"):
            server.run_sql("UPDATE tasks SET lease_end = 0")  # Expires the lease immediately.
        server.start()

    assert "interrupted 3 times" in await_job(server, slow_job).error.message
    assert await_job(server, queued_job).version == 1


def test_an_upload_expires_an_hour_after_its_last_use(server):
    old, recent = (upload_data_set(server, make_table(**make_loans())).data_set for _ in range(2))
    for minutes, data_set in [(61, old), (55, recent)]:
        server.run_sql(
            f"UPDATE files SET expires = expires - 60 * {minutes} WHERE id = '{data_set}'"
        )
    server.restart()

    wait_until(lambda: server.run_sql("SELECT DISTINCT file FROM chunks") == recent)
    assert train_model(server, data_set=recent).version == 1
    with expect_rpc_error("NOT_FOUND", "expires"):
        start_training(server, data_set=old)


def test_only_failed_jobs_expire_after_a_day(server):
    succeeded = train_model(server)
    old, recent = (train_model(server, rows=make_table(other=[1, 2])) for _ in range(2))
    assert get_job_state(old) == get_job_state(recent) == "FAILED"
    for hours, job in [(25, old), (23, recent)]:
        server.run_sql(
            f"UPDATE jobs SET failed_at = failed_at - 3600 * {hours} WHERE id = {job.id}"
        )
    server.restart()

    wait_until(
        lambda: [job.id for job in call_rpc(server, "ListJobs").jobs] == [recent.id, succeeded.id]
    )


def test_a_version_is_served_before_its_job_reports_success(server):
    for _ in range(50):
        job = start_training(server, promote=True)
        while not job.HasField("end_time"):
            job = call_rpc(server, "GetJob", id=job.id).job
        response = call_rpc(server, "Predict", model="credit", row={"income": 1, "home": "own"})
        assert response.model_version == job.version
