"""Backup and restore, as documented in docs/operations.md."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from api_client import call_rpc, expect_rpc_error, import_model, make_model, predict_row, wait_until
from conftest import BIN, run_sql
from decision_log_helpers import (
    DAY,
    decide_row,
    get_decision,
    list_decision_ids,
    read_registry_bytes,
    set_up_logging,
)
from documented_commands import run_documented_block
from released_registries import (
    POSTGRES_FIXTURE,
    RECORDED_CALLS,
    SQLITE_FIXTURE,
    call_with_token,
    copy_sqlite_fixture,
    load_postgres_fixture,
)


def run_command(*arguments, directory, exit_code=0):
    """Runs minrisk-server, and returns its last log record."""
    command = [BIN / "minrisk-server", *arguments]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert result.returncode == exit_code, result.stderr
    return json.loads(result.stderr.splitlines()[-1])


class Deployment:
    """A registry on either store, with its documented backup and restore commands."""

    def __init__(self, request, store):
        self.start_server = request.getfixturevalue("start_server")
        self.directory = request.getfixturevalue("tmp_path")
        self.cluster = request.getfixturevalue("cluster") if store == "postgres" else None
        self.location = (
            self.cluster.create_database() if self.cluster else f"sqlite:{self.directory}/r.db"
        )

    def load_fixture(self):
        """Returns the secrets of the released registry's tokens."""
        if self.cluster:
            load_postgres_fixture(self.location)
        else:
            self.location = copy_sqlite_fixture(self.directory)
        return RECORDED_CALLS[POSTGRES_FIXTURE if self.cluster else SQLITE_FIXTURE]["secrets"]

    def launch_server(self, *flags):
        return self.start_server(*flags, registry=self.location)

    def create_backup(self):
        text = "pg_dump" if self.cluster else "minrisk-server backup"
        run_documented_block(
            text, self.directory, URL=self.location, MINRISK_REGISTRY=self.location
        )

    def restore_backup(self, is_previous_lost=False):
        if self.cluster:
            previous = "" if is_previous_lost else self.location
            self.location = self.cluster.create_database()
            run_documented_block("pg_restore", self.directory, URL=previous, NEW_URL=self.location)
            return
        if is_previous_lost:
            Path(self.location.removeprefix("sqlite:")).unlink()
        run_documented_block("restore backup.db", self.directory, MINRISK_REGISTRY=self.location)


@pytest.fixture(params=["sqlite", "postgres"])
def deployment(request):
    return Deployment(request, request.param)


def test_an_online_backup_overwrites_the_previous_backup_and_can_be_restored(deployment):
    server = deployment.launch_server()
    deployment.create_backup()
    import_model(server, "credit", make_model())
    deployment.create_backup()
    call_rpc(server, "DeleteModel", model="credit", force=True)
    import_model(server, "later", make_model())
    server.kill()

    deployment.restore_backup()

    assert {file.stat().st_mode & 0o777 for file in deployment.directory.iterdir()} == {0o600}
    assert list(deployment.directory.glob("*.partial*")) == []
    restored = deployment.launch_server()
    assert predict_row(restored).model_version == 1
    assert [each.name for each in call_rpc(restored, "ListModels").models] == ["credit"]
    assert import_model(restored, "credit", make_model()).number == 2


def test_a_restore_preserves_revocations_and_erasures_made_since_the_backup(deployment):
    secrets = deployment.load_fixture()
    deployment.create_backup()  # The backup has schema version 1.
    server = deployment.launch_server()

    def call_as_admin(method, **fields):
        return call_with_token(server, secrets["operator"], method, **fields)

    call_as_admin("DeleteToken", name="backend")
    new_secret = call_as_admin("CreateToken", name="backend", role="ROLE_DECIDE").secret
    call_as_admin("EraseDecision", model="credit", decision_id="batch#2")
    server.kill()

    for _ in range(2):  # The second restore uses the result of the first as its previous registry.
        deployment.restore_backup()
    server = deployment.launch_server()

    with expect_rpc_error("UNAUTHENTICATED", "revoked"):
        call_with_token(server, secrets["backend"], "ListModels")
    call_with_token(server, new_secret, "ListModels")
    with expect_rpc_error("NOT_FOUND"):
        call_as_admin("GetDecision", model="credit", decision_id="batch#2")
    actions = [event.action for event in call_as_admin("ListAuditEvents").events]
    assert actions[:5] == ["Restore", "Restore", "EraseDecision", "CreateToken", "DeleteToken"]
    assert len(call_as_admin("ListDecisions", model="credit").decisions) == 10


def test_a_restore_without_the_previous_registry_revokes_every_token(deployment):
    secrets = deployment.load_fixture()
    deployment.create_backup()

    deployment.restore_backup(is_previous_lost=True)

    server = deployment.launch_server()
    for secret in secrets.values():
        with expect_rpc_error("UNAUTHENTICATED"):
            call_with_token(server, secret, "ListModels")
    with expect_rpc_error("UNAUTHENTICATED", "no token"):
        call_rpc(server, "ListModels")


def test_a_restore_over_a_recreated_registry_reports_that_erasures_must_be_repeated(
    start_server, tmp_path
):
    backup = copy_sqlite_fixture(tmp_path).removeprefix("sqlite:")
    registry = f"sqlite:{tmp_path}/recreated.db"
    start_server(registry=registry).stop()

    command = [BIN / "minrisk-server", "restore", backup, f"--registry={registry}"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "repeat the erasures" in result.stderr


@pytest.mark.parametrize("deletes_model", [False, True])
def test_a_restore_does_not_recover_purged_decisions(deployment, deletes_model):
    server = set_up_logging(deployment.launch_server(), retention="864000s")
    decide_row(server, "old")
    server.run_sql(f"UPDATE decisions SET decided_at = decided_at - {2 * 86400_000_000}")
    deployment.create_backup()
    call_rpc(server, "SetLogging", model="credit", enabled=True, retention=DAY, force=True)
    if deletes_model:
        call_rpc(server, "DeleteModel", model="credit", force=True)
    server.kill()

    deployment.restore_backup()

    restored = deployment.launch_server()
    assert list_decision_ids(restored) == []
    wait_until(lambda: restored.run_sql("SELECT COUNT(*) FROM decisions") == "0")


def test_a_decision_erased_since_the_backup_is_not_in_the_restored_file(server):
    directory = server.registry_path.parent
    decide_row(set_up_logging(server), "a", name="Ada Lovelace")
    run_command("backup", "backup.db", directory=directory)
    get_decision(server, "a", "EraseDecision")
    server.stop()

    assert run_command("restore", "backup.db", directory=directory)["erased_decisions"] == 1

    assert b"Lovelace" in (directory / "backup.db").read_bytes()
    assert b"Lovelace" not in read_registry_bytes(server)


def test_a_corrupt_registry_can_be_restored_and_keeps_its_owner(tmp_path):
    backup = copy_sqlite_fixture(tmp_path).removeprefix("sqlite:")
    registry = tmp_path / "minrisk.db"
    registry.write_bytes(b"corrupt" * 1000)
    owner = 10001 if os.geteuid() == 0 else os.geteuid()
    os.chown(registry, owner, -1)

    assert run_command("restore", backup, directory=tmp_path)["revoked_tokens"] == 3

    assert registry.stat().st_uid == owner
    assert run_sql(f"sqlite:{registry}", "SELECT name FROM tokens") == "restore-placeholder"


def test_a_rejected_command_preserves_the_registry_and_creates_no_file(server):
    directory = server.registry_path.parent
    import_model(server, "credit", make_model())
    run_command("backup", "newer.db", directory=directory)
    run_sql(f"sqlite:{directory}/newer.db", "UPDATE minrisk_schema SET version = 99")
    run_sql(f"sqlite:{directory}/other.db", "CREATE TABLE other (id BIGINT)")

    def get_error(*arguments):
        return run_command(*arguments, directory=directory, exit_code=1)["error"]

    assert "another server" in get_error("restore", "newer.db")
    assert "another server" in get_error("backup", "minrisk.db", "--registry=sqlite:newer.db")
    assert "overwrite the source" in get_error("backup", "minrisk.db-wal")
    server.stop()
    files = set(directory.iterdir())
    for arguments, expected in [
        (["backup", "./minrisk.db"], "overwrite the source"),
        (["backup", "."], "not a regular file"),
        (["backup", "b.db", "--registry=sqlite:absent.db"], "no file"),
        (["backup", "b.db", "--registry=postgresql:///unused"], "pg_dump"),
        (["restore"], "needs a FILE"),
        (["restore", "absent.db"], "no file"),
        (["restore", "server.log"], "not a database"),
        (["restore", "other.db"], "not a minrisk registry"),
        (["restore", "newer.db"], "schema version 99"),
        (["restore", "minrisk.db", "--registry=sqlite:b.db", "--previous=sqlite:c.db"], "no file"),
    ]:
        assert expected in get_error(*arguments)

    assert set(directory.iterdir()) == files
    server.start()
    assert predict_row(server).model_version == 1
