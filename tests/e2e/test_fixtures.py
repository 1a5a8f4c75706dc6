"""Every release opens the files in tests/fixtures, and names a newer format when rejecting it."""

import csv
import hashlib
import json
import shutil
import subprocess

import pytest
from api_client import LENDING_POLICY, call_rpc, expect_rpc_error, get_stub, make_request
from cli import Cli
from conftest import BIN, ROOT

from minrisk.v1 import registry_pb2

FIXTURES = ROOT / "tests/fixtures"
EXPECTED_DECISIONS = list(csv.DictReader((FIXTURES / "answers.csv").read_text().splitlines()))
VERSIONS = sorted({int(decision["model_version"]) for decision in EXPECTED_DECISIONS})

# In the format of sha256sum. Add lines; never change one.
CHECKSUMS = """
85dbf42558cf825495e8380acb423f158aa59dc827a19d221c35f4603e0ca471  answers.csv
7615944e9be23169f3cf6583c8f67e2f80c1bf13c6501f3e17299e19c83852a2  applicants.csv
f6ea19fc05e78bd3dd62c01e4f3b832e5623e86ccf0aba906c9f936b21f14ea3  logged_registry.db
9a2b927c02738e3169d9ade5a1e37e4c7c116f768a93f6291b25838598dbffaf  logged_registry.sql
bbaeb0f40b0b28904c6394a6ffe0efa651fb93405d87fbe3ab5e1da4b89ea174  logged_responses.json
b6c3c9796e16089c1f74b1db910872b352e68e02ba6cdbc668f74ad2cf28dd67  model.json
558cd82d16c37a4d0306287004cdd3f25655ecebd7fa167a34587f6cb68012e2  policy.json
3dd6550fa5481363bc2f08839e6d586234c371b60372d0fcd07e25d831f87383  registry.db
"""


def assert_expected_decisions(cli, version):
    actual = cli.get_rows(
        "decide", f"credit@{version}", FIXTURES / "applicants.csv", "--policy=lending"
    )
    expected = [
        decision for decision in EXPECTED_DECISIONS if decision["model_version"] == str(version)
    ]
    numeric_columns = [column for column in expected[0] if column.startswith(("p_", "risk_"))]

    assert [decision["action"] for decision in actual] == [
        decision["action"] for decision in expected
    ]
    assert [float(each[column]) for each in actual for column in numeric_columns] == pytest.approx(
        [float(each[column]) for each in expected for column in numeric_columns], rel=1e-9, abs=1e-9
    )


def test_no_released_fixture_has_changed():
    files = [file for file in FIXTURES.iterdir() if file.name != "README.md"]
    actual = {f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}" for file in files}

    assert actual == set(CHECKSUMS.strip().splitlines())


@pytest.fixture
def registry(tmp_path):
    return f"sqlite:{shutil.copy(FIXTURES / 'registry.db', tmp_path)}"


@pytest.mark.parametrize("copied_to_postgres", [False, True])
def test_the_released_registry_opens_with_all_its_records(
    start_server, registry, tmp_path, request, copied_to_postgres
):
    if copied_to_postgres:
        source, registry = registry, request.getfixturevalue("postgres")
        subprocess.run([BIN / "minrisk-server", "copy", source, registry], check=True)
    server = start_server(registry=registry)
    cli = Cli(BIN / "minrisk", server.address, tmp_path)

    for version in VERSIONS:
        assert_expected_decisions(cli, version)
    assert cli.get_rows("model", "list")[0]["aliases"] == "live=1 trial=3"
    assert (
        len({each["family"] for each in cli.get_rows("model", "list", "credit")})
        == len(VERSIONS)
        == 8
    )
    history = [
        (each["move"], each["to_version"]) for each in cli.get_rows("model", "history", "credit")
    ]
    assert history == [("promote", "3"), ("rollback", "1"), ("promote", "2"), ("promote", "1")]
    assert "amount" in cli("policy", "show", "lending@1").stdout
    assert call_rpc(server, "GetJob", id=9).job.evaluation.policy_revision == 2
    assert cli.get_rows("audit")[-1]["subject"] == "lending@1"
    assert "credit@9" in cli("model", "import", "credit", FIXTURES / "model.json").stderr


def test_the_released_model_and_policy_return_the_recorded_decisions(cli):
    cli("model", "import", "credit", FIXTURES / "model.json")
    cli("policy", "put", "lending", FIXTURES / "policy.json")

    assert_expected_decisions(cli, 1)


def test_a_newer_registry_is_rejected_with_its_schema_version(any_server, get_startup_error):
    any_server.run_sql("UPDATE minrisk_schema SET version = 99")
    any_server.stop()

    assert "schema version 99" in get_startup_error(registry=any_server.registry)


@pytest.mark.parametrize("new_fields", [{}, {"a_new_field": 1}])
def test_a_newer_model_is_rejected_with_its_format_version(cli, new_fields):
    newer_model = (
        new_fields | json.loads((FIXTURES / "model.json").read_text()) | {"format_version": 99}
    )

    error = cli.get_error(
        "model", "import", "credit", cli.write_file("newer.json", json.dumps(newer_model))
    )

    assert "format_version 99" in error


def test_a_newer_policy_format_is_rejected_in_a_file_a_request_and_a_record(cli, server):
    newer_policy = json.loads((FIXTURES / "policy.json").read_text()) | {"a_new_field": 1}
    assert "a_new_field" in cli.get_error(
        "policy", "put", "a", cli.write_file("a.json", json.dumps(newer_policy))
    )

    put_request = make_request("PutPolicy", name="lending", policy=LENDING_POLICY)
    get_stub(server, "PutPolicy")(put_request)
    put_request.policy.actions[0].MergeFromString(b"\xf8\x07\x01")  # Field 127.
    with expect_rpc_error("FAILED_PRECONDITION", "newer format"):
        get_stub(server, "PutPolicy")(put_request)

    record = registry_pb2.PolicyRevision(name="lending", revision=1, policy=put_request.policy)
    server.run_sql(f"UPDATE policy_revisions SET record = x'{record.SerializeToString().hex()}'")
    server.restart()
    with expect_rpc_error("FAILED_PRECONDITION", "lending@1", "newer format"):
        call_rpc(server, "GetPolicy", policy="lending")
