"""The cgroup's limits change while the server runs, as when a pod is resized in place."""

import json
import os

from api_client import (
    await_job,
    expect_rpc_error,
    get_stub,
    import_model,
    make_model,
    predict_row,
    start_long_job,
    wait_until,
)

from .messages import make_sized_request
from .processes import MEBIBYTE


def set_limits(server, *, mebibytes, cpu_max="max 100000"):
    """Replaces the server's private cgroup files, and returns the limits that it then logs."""
    (server.cgroup_directory / "memory/memory.limit_in_bytes").unlink(missing_ok=True)
    for name, text in [("cpu.max", cpu_max), ("memory.max", str(mebibytes * MEBIBYTE))]:
        temporary_path = server.cgroup_directory / "new"
        temporary_path.write_text(text)
        temporary_path.replace(server.cgroup_directory / name)

    def get_logged_limits():
        lines = server.log_path.read_text().split("\n")[:-1]
        records = [json.loads(line) for line in lines if '"memory_bytes"' in line]
        return records[-1]

    wait_until(lambda: int(get_logged_limits()["memory_bytes"]) == mebibytes * MEBIBYTE)
    return get_logged_limits()


def test_the_call_memory_budget_and_core_count_track_the_cgroup_limits(start_limited_server):
    server = start_limited_server(512)
    import_model(server, "credit", make_model())
    batch = make_sized_request("PredictBatch", 8, model="credit")
    send = get_stub(server, "PredictBatch")

    assert int(set_limits(server, mebibytes=64, cpu_max="50000 100000")["cores"]) == 1
    with expect_rpc_error("RESOURCE_EXHAUSTED", "has 32 MiB for calls"):
        send(batch)

    assert int(set_limits(server, mebibytes=1024)["cores"]) == len(os.sched_getaffinity(0))
    # Only the client's response size limit still applies.
    with expect_rpc_error("RESOURCE_EXHAUSTED", "larger than max"):
        send(batch)


def test_a_running_job_fails_when_the_limit_falls_to_the_memory_in_use(start_limited_server):
    server = start_limited_server(512)
    import_model(server, "credit", make_model())
    job, _ = start_long_job(server)

    set_limits(server, mebibytes=server.get_rss_mib() // 2)

    assert "needs more memory" in await_job(server, job).error.message
    assert predict_row(server).model_version == 1
