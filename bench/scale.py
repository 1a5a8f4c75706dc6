"""Trains the default model on ten million rows, through a server that uses all cores."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import minrisk
from bench.references import FEATURES
from bench.report import Comparison
from bench.serving import run_minrisk_server
from bench.trainer import draw_loans

MILLION = 1_000_000
# A double for each feature, and a code for the label.
ROW_BYTES = 8 * len(FEATURES) + 4


def measure_training(row_count: int, temp_directory: Path) -> tuple[float, float, int]:
    """Returns the elapsed seconds including the upload, server CPU seconds and peak RSS bytes."""
    frame = draw_loans(row_count, seed=1)
    with (
        run_minrisk_server(None, temp_directory / f"scale-{row_count}") as server,
        minrisk.Client() as client,
    ):
        start = time.perf_counter()
        client.train("loans", frame, label="y", progress=False)
        elapsed = time.perf_counter() - start
        status = Path(f"/proc/{server.pid}/status").read_text()
        return (
            elapsed,
            server.get_cpu_seconds(),
            1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0]),
        )


def run_suite(temp_directory: Path) -> Iterator[Comparison]:
    elapsed, cpu, _ = measure_training(MILLION, temp_directory)
    large_elapsed, large_cpu, peak_bytes = measure_training(10 * MILLION, temp_directory)
    workload, bound = "train ten million rows", "12 times a million"
    yield Comparison(workload, "s", large_elapsed, bound, 12 * elapsed, 1)
    yield Comparison(workload, "CPU s", large_cpu, bound, 12 * cpu, 1)
    yield Comparison(
        workload, "MB at the peak", peak_bytes / 1e6, "twice the table", 2 * 10 * ROW_BYTES, 1
    )
