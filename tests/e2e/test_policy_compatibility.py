"""A policy is checked against the models that it is used with, and a promotion against policies."""

import pytest
from api_client import (
    LENDING_POLICY,
    call_rpc,
    expect_rpc_error,
    make_loans,
    make_table,
    train_model,
    wait_until,
)
from cli import EXAMPLES, TRAIN_COMMAND

AMOUNT_POLICY = (EXAMPLES / "policy_by_amount.json").read_text()
ROW = {"income": 50, "home": "own", "amount": 1000}


@pytest.fixture
def server(any_server):
    return any_server


def train_version(server, name="credit", ignore=()):
    columns = make_loans() | {"amount": [100 * (index % 50) for index in range(200)]}
    options = {"family": "naive_bayes", "ignore": list(ignore)}
    return train_model(server, name, options, rows=make_table(**columns)).version


def build_policy(field="amount", bad="bad", source=None, **fields):
    losses = {"good": -20, bad: {"per_unit": 0.5, "field": field}}
    actions = [
        {"name": "approve", "loss": losses},
        {"name": "reject", "loss": {"good": 0, bad: 0}},
    ]
    sources = [{"name": "bureau", "price": 1, "features": source}] if source else []
    return {"actions": actions, "sources": sources, **fields}


def put_policy(server, policy, name="lending", **fields):
    return call_rpc(server, "PutPolicy", name=name, policy=policy, **fields).revision.revision


def decide_row(server, model="credit", policy="lending", **fields):
    return call_rpc(server, "Decide", model=model, policy=policy, row=ROW, **fields)


INCOMPATIBLE_POLICIES = [
    (build_policy(bad="Bad"), 'its classes are "Bad", "good" instead of "bad", "good"'),
    (build_policy(field="ammount"), 'did you mean "amount"'),
    (build_policy(field="home"), '"home", which is not numeric'),
    (build_policy(source=["hme"]), 'the source "bureau" lists "hme", which is not a feature'),
    (build_policy(reasons={"incme": {"code": "R1"}}), 'a reason for "incme"'),
]


@pytest.mark.parametrize("stage", ["first revision", "unused", "used"])
def test_a_policy_incompatible_with_its_model_requires_force(server, stage):
    train_version(server)
    revision = 0 if stage == "first revision" else put_policy(server, build_policy())
    if stage == "used":
        decide_row(server)

    for policy, difference in INCOMPATIBLE_POLICIES:
        with expect_rpc_error("FAILED_PRECONDITION", "credit@1", difference, "force"):
            put_policy(server, policy)

    assert put_policy(server, build_policy(bad="Bad"), force=True) == revision + 1
    assert put_policy(server, build_policy()) == revision + 2


def test_only_a_first_revision_may_add_a_field_that_is_not_a_feature(server):
    train_version(server)
    put_policy(server, build_policy(field="exposure"))
    put_policy(server, build_policy(field="exposure", unsure="reject"))

    with expect_rpc_error("FAILED_PRECONDITION", 'needs the field "collateral"'):
        put_policy(server, build_policy(field="collateral"))
    assert put_policy(server, build_policy(field="income")) == 3


def test_a_policy_for_a_future_model_or_version_is_accepted(server):
    train_version(server, ignore=["home"])
    assert put_policy(server, {"class_weights": {"ill": 5, "well": 1}}, name="clinic") == 1

    train_version(server)
    assert put_policy(server, build_policy(source=["home"])) == 1


def test_a_revision_is_checked_only_against_the_models_that_use_the_policy(server):
    train_version(server)
    train_version(server, "cards", ignore=["home"])
    for name in ("lending", "shared"):
        put_policy(server, LENDING_POLICY, name=name)
        decide_row(server, policy=name)
    decide_row(server, "cards", "shared")
    decide_row(server, "cards", "lending", unmonitored=True)
    server.restart()

    assert put_policy(server, build_policy(source=["home"])) == 2
    with expect_rpc_error("FAILED_PRECONDITION", "cards@1", '"home"'):
        put_policy(server, build_policy(source=["home"]), name="shared")


def test_a_source_that_callers_leave_unfetched_must_keep_its_features(server):
    train_version(server)
    for name in ("lending", "other"):
        put_policy(server, build_policy(source=["home", "income"]), name=name)
    decide_row(server, unfetched=["bureau"])
    decide_row(server, policy="other")

    with expect_rpc_error("FAILED_PRECONDITION", 'lacks the source "bureau"'):
        put_policy(server, build_policy())
    with expect_rpc_error("FAILED_PRECONDITION", 'lacks "income"'):
        put_policy(server, build_policy(source=["home"]))
    assert put_policy(server, build_policy(), name="other") == 2


@pytest.mark.parametrize("is_used", [False, True])
def test_a_promotion_that_breaks_a_source_is_rejected_until_the_policy_changes(server, is_used):
    train_version(server)
    put_policy(server, build_policy(source=["home"]))
    if is_used:
        decide_row(server, policy="lending@1")  # As the CLI pins the latest revision.
    train_version(server, ignore=["home"])

    with expect_rpc_error("FAILED_PRECONDITION", "lending@1", 'the source "bureau" lists "home"'):
        call_rpc(server, "Promote", model="credit", version=2)

    put_policy(server, build_policy())
    assert call_rpc(server, "Promote", model="credit", version=2).move.to_version == 2


def test_a_promotion_is_checked_against_a_pinned_revision(server):
    train_version(server)
    put_policy(server, build_policy(source=["home"]))
    put_policy(server, build_policy())
    decide_row(server, policy="lending@1")
    train_version(server, ignore=["home"])

    with expect_rpc_error("FAILED_PRECONDITION", "lending@1"):
        call_rpc(server, "Promote", model="credit", version=2)


def test_a_promotion_ignores_the_policies_of_other_models_until_their_use_expires(server):
    for name in ("credit", "cards"):
        train_version(server, name)
    put_policy(server, build_policy(source=["home"]))
    decide_row(server, "cards")
    train_version(server, ignore=["home"])

    call_rpc(server, "Promote", model="credit", version=2)

    call_rpc(server, "Rollback", model="credit", force=True)
    server.run_sql("UPDATE policy_uses SET used_at = used_at - 101 * 86400")
    with expect_rpc_error("FAILED_PRECONDITION", "lending@1"):
        call_rpc(server, "Promote", model="credit", version=2)


def test_uses_are_stored_in_the_background_and_deleted_with_their_model(server):
    train_version(server)
    put_policy(server, LENDING_POLICY)
    decide_row(server)
    wait_until(lambda: server.run_sql("SELECT COUNT(*) FROM policy_uses") == "1")

    call_rpc(server, "DeleteModel", model="credit", force=True)

    assert server.run_sql("SELECT COUNT(*) FROM policy_uses") == "0"


def test_a_corrupt_version_of_another_model_does_not_block_a_policy(server):
    train_version(server, "cards")
    server.run_sql("UPDATE versions SET record = substr(record, 1, 3)")

    assert put_policy(server, LENDING_POLICY) == 1


def test_the_cli_reports_a_misspelt_field_and_force_overrides_the_check(cli):
    cli(*TRAIN_COMMAND, "--family=naive_bayes")
    cli("policy", "put", "lending", cli.write_file("policy.json", AMOUNT_POLICY))
    misspelt = AMOUNT_POLICY.replace('"field": "amount"', '"field": "ammount"')
    put_command = ["policy", "put", "lending", cli.write_file("misspelt.json", misspelt)]

    assert 'did you mean "amount"' in cli.get_error(*put_command)
    assert "lending@2" in cli(*put_command, "--force").stderr
