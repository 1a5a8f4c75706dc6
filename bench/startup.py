"""Measures the startup time of a server with many models, and the memory of an idle server."""

import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import minrisk
from bench.loads import GrpcLoad
from bench.report import Comparison
from bench.service import (
    DECIDE,
    make_decide_requests,
    put_example_policy,
    read_applicants,
    train_default_model,
)
from bench.serving import Server, run_minrisk_server

MODEL_COUNT = 1_000
START_COUNT = 5
IDLE_SECONDS = 4  # Longer than the delay before drift counts are first saved.


def read_resident_megabytes(server: Server) -> float:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return 1024 * int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1e6


def run_suite(temp_directory: Path) -> Iterator[Comparison]:
    """Each measurement is of a new process that uses all cores and has decided one row."""
    directory = temp_directory / "startup"
    requests = [make_decide_requests(read_applicants(1), "trained")[0].SerializeToString()]

    with run_minrisk_server(None, directory), minrisk.Client() as client:
        model = train_default_model(client)
        put_example_policy(client)
    with run_minrisk_server(None, directory) as server, minrisk.Client() as client:
        GrpcLoad(server, DECIDE, requests).fetch_responses(1)
        time.sleep(IDLE_SECONDS)
        yield Comparison(
            "idle, one model", "MB", read_resident_megabytes(server), "the limit", 40, 1
        )
        for index in range(1, MODEL_COUNT):
            client.import_model(f"copy-{index}", model)

    def time_first_response_ms() -> float:
        start = time.perf_counter()
        with run_minrisk_server(None, directory) as server:
            GrpcLoad(server, DECIDE, requests).fetch_responses(1)
            return 1e3 * (time.perf_counter() - start)

    elapsed = statistics.median(time_first_response_ms() for _ in range(START_COUNT))
    yield Comparison(f"start, {MODEL_COUNT:,} models", "ms", elapsed, "the limit", 1_000, 1)
