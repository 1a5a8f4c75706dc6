"""Copies of the released registries in tests/fixtures, and checks against their responses."""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import time

import pytest
from api_client import get_stub, make_request
from conftest import ROOT, run_psql
from google.protobuf import json_format

FIXTURES = ROOT / "tests/fixtures"
SQLITE_FIXTURE = "logged_registry.db"
POSTGRES_FIXTURE = "logged_registry.sql"
RECORDED_CALLS = json.loads((FIXTURES / "logged_responses.json").read_text())


def make_drift_update():
    """Returns SQL that moves the drift counts to the current hour: they expire after 30 days."""
    hour = int(time.time()) // 3600
    return f"UPDATE drift_counts SET hour = hour - (SELECT MAX(hour) FROM drift_counts) + {hour}"


def copy_sqlite_fixture(directory):
    """Returns the location of a copy of SQLITE_FIXTURE in `directory`."""
    path = shutil.copyfile(FIXTURES / SQLITE_FIXTURE, directory / SQLITE_FIXTURE)
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(make_drift_update())
    return f"sqlite:{path}"


def load_postgres_fixture(url):
    """Loads POSTGRES_FIXTURE into the empty database at `url`, and returns `url`."""
    command = ["psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--single-transaction"]
    command += [f"--file={FIXTURES / POSTGRES_FIXTURE}", url]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    run_psql(url, make_drift_update())
    return url


def call_with_token(server, secret, method, **fields):
    metadata = [("authorization", f"Bearer {secret}")]
    return get_stub(server, method)(make_request(method, **fields), metadata=metadata, timeout=60)


def assert_contains(actual, expected, location):
    """Compares JSON values. `actual` may have more keys, since messages gain fields."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, location
            assert_contains(actual[key], value, f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{location}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-9), location
    else:
        assert actual == expected, location


def assert_recorded_responses(server, fixture_name):
    """Replays the recorded calls: audit, tokens, logging, drift, the log, and retried decisions."""
    recorded = RECORDED_CALLS[fixture_name]
    for recorded_call in recorded["calls"]:
        method = recorded_call["method"]
        secret = recorded["secrets"]["backend" if method.startswith("Decide") else "operator"]
        response = call_with_token(server, secret, method, **recorded_call["request"])
        actual = json_format.MessageToDict(response, preserving_proto_field_name=True)
        assert_contains(actual, recorded_call["response"], method)
