"""Times CLI commands on a large file against a pandas and scikit-learn script, on one core."""

import os
import subprocess
import sys
import timeit
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bench.programs import BIN, write_json
from bench.references import assert_close
from bench.report import Comparison
from bench.serving import pin_to_core, run_minrisk_server
from bench.trainer import draw_loans

ROW_COUNT = 1_000_000
POLICY = {
    "actions": [
        {"name": "approve", "loss": {"good": -1, "bad": 3}},
        {"name": "reject", "loss": {"good": 0, "bad": 0}},
    ]
}


def time_command_ms(command: Sequence[str | Path], output: Path) -> float:
    def run_once() -> None:
        with output.open("w") as stdout:
            subprocess.run(command, stdout=stdout, stderr=subprocess.DEVNULL, check=True)

    return 1e3 * min(timeit.repeat(run_once, number=1, repeat=2))


def run_suite(temp_directory: Path) -> Iterator[Comparison]:
    file, pickle_path = temp_directory / "loans.csv", temp_directory / "model.pickle"
    table = pa.Table.from_pandas(draw_loans(ROW_COUNT, seed=1).round(4))
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(quoting_style="none"))
    policy = write_json(temp_directory / "policy.json", POLICY)
    outputs = [temp_directory / "minrisk.csv", temp_directory / "reference.csv"]
    script = Path(__file__).with_name("pandas_commands.py")
    subcommands: dict[str, tuple[list[str], list[Path]]] = {
        "train": (["--label=y", "--family=naive_bayes", "--textbook"], [pickle_path]),
        "decide": ([f"--policy={policy}"], [pickle_path, policy]),
    }
    core = max(os.sched_getaffinity(0))
    with run_minrisk_server(core, temp_directory / "commands"), pin_to_core(core):
        for subcommand, (flags, files) in subcommands.items():
            minrisk_ms = time_command_ms(
                [BIN / "minrisk", subcommand, "loans", file, *flags], outputs[0]
            )
            reference_ms = time_command_ms(
                [sys.executable, script, subcommand, file, *files], outputs[1]
            )
            yield Comparison(
                f"minrisk {subcommand}, a million rows", "ms", minrisk_ms, "pandas", reference_ms, 3
            )
    minrisk_output, reference_output = (pd.read_csv(output, engine="pyarrow") for output in outputs)
    assert_close(minrisk_output["risk_approve"], reference_output["risk_approve"].to_numpy())
    pd.testing.assert_series_equal(minrisk_output["action"], reference_output["action"])
