"""Released registries with logged decisions open without data loss, on both stores."""

import subprocess
from functools import partial

import pytest
from api_client import call_rpc, expect_rpc_error
from conftest import BIN
from released_registries import (
    POSTGRES_FIXTURE,
    RECORDED_CALLS,
    SQLITE_FIXTURE,
    assert_recorded_responses,
    call_with_token,
    copy_sqlite_fixture,
    load_postgres_fixture,
)


@pytest.fixture(params=["sqlite", "postgres", "copied_to_postgres"])
def released_registry(request, start_server, tmp_path):
    """A server on a released registry, and the name of the registry's fixture."""
    if request.param == "postgres":
        location = load_postgres_fixture(request.getfixturevalue("postgres"))
        return start_server(registry=location), POSTGRES_FIXTURE
    location = copy_sqlite_fixture(tmp_path)
    if request.param == "copied_to_postgres":
        source, location = location, request.getfixturevalue("postgres")
        subprocess.run([BIN / "minrisk-server", "copy", source, location], check=True)
    return start_server(registry=location), SQLITE_FIXTURE


def test_the_server_returns_the_recorded_responses(released_registry):
    assert_recorded_responses(*released_registry)


def test_every_decision_replays_and_the_log_accepts_outcomes_and_new_decisions(released_registry):
    server, fixture_name = released_registry
    call_as_admin = partial(
        call_with_token, server, RECORDED_CALLS[fixture_name]["secrets"]["operator"], model="credit"
    )
    decisions = call_as_admin("ListDecisions").decisions
    replays = [call_as_admin("ReplayDecision", decision_id=each.decision_id) for each in decisions]
    assert [replay.same for replay in replays] == [True] * 11

    row = dict(decisions[0].request.row)
    with expect_rpc_error("FAILED_PRECONDITION", "was erased"):
        call_as_admin("Decide", policy="lending", row=row, request_id="erased")
    call_as_admin("Decide", policy="lending", row=row, request_id="new")
    call_as_admin("ReportOutcomes", outcomes=[{"decision_id": "batch#4", "class_name": "good"}])

    outcomes = {each.decision_id: each.outcome for each in call_as_admin("ListDecisions").decisions}
    assert outcomes["new"] == ""
    assert {key: outcome for key, outcome in outcomes.items() if outcome} == {
        "single-approve": "good",
        "batch#1": "good",
        "batch#2": "bad",
        "batch#3": "bad",
        "batch#4": "good",
    }


def test_each_token_keeps_its_role_and_the_revoked_one_is_rejected(released_registry):
    server, fixture_name = released_registry
    secrets = RECORDED_CALLS[fixture_name]["secrets"]

    for name, allowed, denied in [
        ("backend", "ListModels", "ListJobs"),
        ("analyst", "ListJobs", "ListTokens"),
    ]:
        call_with_token(server, secrets[name], allowed)
        with expect_rpc_error("PERMISSION_DENIED"):
            call_with_token(server, secrets[name], denied)
    assert len(call_with_token(server, secrets["operator"], "ListTokens").tokens) == 3
    with expect_rpc_error("UNAUTHENTICATED", "revoked"):
        call_with_token(server, secrets["revoked"], "ListModels")
    with expect_rpc_error("UNAUTHENTICATED", "no token"):
        call_rpc(server, "ListModels")
