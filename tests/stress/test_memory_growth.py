"""Small inputs whose memory or storage could grow with the product of two of their dimensions."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import pytest
from api_client import call_rpc, expect_rpc_error, import_model, make_model, predict_row
from cli import Cli
from conftest import BIN
from decision_log_helpers import set_up_logging

from .processes import MEBIBYTE, MEMORY_LIMIT_MIB, check_memory_limit

CLASSES = [f"c{i:03}" for i in range(1000)]


@pytest.fixture
def server(start_limited_server, stress):
    stress.require_full_mode()
    server = start_limited_server(MEMORY_LIMIT_MIB)
    yield server
    check_memory_limit(stress, server)


@pytest.fixture
def cli(server, tmp_path):
    return Cli(BIN / "minrisk", server.address, tmp_path)


def make_many_class_model():
    [density, _] = make_model()["generative"]["densities"]
    priors = [1 / len(CLASSES)] * len(CLASSES)
    return make_model() | {
        "classes": CLASSES,
        "priors": priors,
        "generative": {"densities": [density] * len(CLASSES)},
    }


def write_csv(cli, names, rows):
    return cli.write_file(
        "rows.csv", "".join(",".join(map(str, line)) + "\n" for line in [names, *rows])
    )


def test_class_weights_for_1000_classes_use_linear_memory(stress, server):
    import_model(server, "credit", make_model())
    policies = [{"class_weights": dict.fromkeys(CLASSES, 1 + index)} for index in range(16)]

    for policy in policies:
        call_rpc(server, "PutPolicy", name="weights", policy=policy)
    cpu_seconds = server.get_cpu_seconds()
    with expect_rpc_error("INVALID_ARGUMENT", "classes"):
        call_rpc(server, "Decide", model="credit", row={"income": 1}, losses=policies[0])

    stress.check_metric(
        "CPU seconds of an inline policy", server.get_cpu_seconds() - cpu_seconds, maximum=0.1
    )
    stress.check_metric("peak RSS, MiB", server.get_peak_rss_mib(), maximum=64)


def test_unaliased_versions_with_1000_classes_stay_within_the_idle_budget(stress, start_server):
    stress.require_full_mode()
    server = start_server("--idle-model-memory=16")
    versions = [import_model(server, "credit", make_many_class_model()).number for _ in range(25)]

    for number in versions:
        assert predict_row(server, f"credit@{number}").model_version == number

    stress.check_metric("peak RSS, MiB", server.get_peak_rss_mib(), maximum=96)


def test_listing_200000_decisions_as_json_uses_constant_memory(stress, server, cli):
    set_up_logging(server)
    cli("decide", "credit", write_csv(cli, ["income"], [[1]] * 200_000), "--policy=lending")

    with cli.start("log", "list", "credit", "--json", stderr=subprocess.DEVNULL) as process:
        id_lines = (line for line in process.stdout if '"decision_id"' in line)
        # The id is in each decision and in its response. The CLI blocks on the last 5,000.
        id_count = sum(1 for _ in itertools.islice(id_lines, 390_000))
        status = Path(f"/proc/{process.pid}/status").read_text()
        id_count += sum(1 for _ in id_lines)

    assert id_count == 2 * 200_000
    peak_mebibytes = int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) // 1024
    stress.check_metric("CLI peak RSS, MiB", peak_mebibytes, maximum=128)


def test_a_file_is_decided_and_logged_with_300_actions(server, cli):
    set_up_logging(server)
    actions = [{"name": f"action_{i}", "loss": {"good": -i, "bad": i * i}} for i in range(300)]
    cli("policy", "put", "wide", cli.write_file("wide.json", json.dumps({"actions": actions})))

    rows = cli.get_rows(
        "decide", "credit", write_csv(cli, ["income"], [[1]] * 12_000), "--policy=wide"
    )

    assert len({row["decision_id"] for row in rows}) == 12_000


def test_long_column_names_are_logged_once_per_chunk(stress, server, cli):
    set_up_logging(server)
    names = [f"{'a_long_column_name_' * 3}{index}" for index in range(200)]
    path = write_csv(cli, ["income", *names], [[1, *[1234] * 200]] * 12_000)

    cli("decide", "credit", path, "--policy=lending", *(f"--keep={name}" for name in names))

    file_bytes = (cli.directory / path).stat().st_size
    log_bytes = int(server.run_sql("SELECT SUM(LENGTH(request) + LENGTH(response)) FROM decisions"))
    stress.record_metric("file and log, MiB", (file_bytes // MEBIBYTE, log_bytes // MEBIBYTE))
    assert log_bytes < 2 * file_bytes
