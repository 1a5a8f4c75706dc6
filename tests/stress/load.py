"""Load generators that run the minrisk clients in subprocesses, and checks of their results."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from api_client import make_request
from conftest import BIN, ROOT

from .tagged_models import DECIDE_FIELDS, matches_tag


class CallRecord(NamedTuple):
    start: float  # Comparable with time.monotonic().
    seconds: float
    code: str
    version: int
    p_bad: float


@contextlib.contextmanager
def _run_load(command, servers, **variables):
    """Yields a list that is filled with the call records when the block exits."""
    address = "ipv4:" + ",".join(server.address for server in servers)
    environment = os.environ | {"MINRISK_SERVER": address, "MINRISK_PLAINTEXT": "1", **variables}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    calls = []
    with subprocess.Popen(command, env=environment, **pipes) as process:
        assert process.stdout.readline() == "started\n"
        try:
            yield calls
        finally:
            lines = process.communicate()[0].splitlines()
    assert process.returncode == 0
    for start, seconds, code, version, p_bad in map(str.split, lines):
        calls.append(CallRecord(float(start), float(seconds), code, int(version), float(p_bad)))


@contextlib.contextmanager
def run_cpp_load(*servers, rate, threads=4, message=None):
    """Sends `message` at `rate` calls per second, or in a closed loop if `rate` is 0."""
    message = message or make_request("Decide", **DECIDE_FIELDS)
    method = message.DESCRIPTOR.name.removesuffix("Request")
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(message.SerializeToString())
        command = [BIN / "stress-load", method, file.name, str(threads), str(rate)]
        with _run_load(command, servers) as calls:
            yield calls


def run_python_load(*servers):
    command = [sys.executable, "-P", Path(__file__).with_name("python_load.py")]
    return _run_load(command, servers, PYTHONPATH=str(ROOT / "client/python/src"))


def check_responses(calls, tags):
    """Asserts that each call succeeded, with the posterior of `tags[version]` for its version."""
    assert Counter(record.code for record in calls).keys() == {"OK"}
    mismatches = [record for record in calls if not matches_tag(record.p_bad, tags[record.version])]
    assert not mismatches, "response tag mismatch"


def compute_p99_ms(calls):
    return 1000 * sorted(record.seconds for record in calls)[len(calls) * 99 // 100]
