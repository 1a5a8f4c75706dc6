"""Tokens, roles and the audit trail."""

import json
import queue

import grpc
import pytest
from api_client import (
    LENDING_POLICY,
    expect_rpc_error,
    get_stub,
    make_model,
    make_request,
    make_table,
    scrape_metrics,
    wait_until,
)
from cli import APPLICANTS, TRAIN_COMMAND, Cli
from conftest import BIN, ROOT, Server
from google.protobuf import descriptor_pool

ADMIN_SECRET = "the-secret-of-the-first-admin"

# The minimum role of each RPC that is not admin-only. An empty Promote or Rollback request would
# move the "live" alias, so those two require the admin role.
METHODS_BY_MIN_ROLE = {
    "decide": """Predict PredictBatch PredictStream Decide DecideBatch DecideStream Explain
        ExplainBatch GetDensity GetDensityBatch Sample ListModels GetVersion ListVersions
        ListAliasMoves GetPolicy ListPolicies GetLogging""",
    "train": """UploadDataSet DeleteDataSet Train Evaluate GetJob ListJobs WatchJob CancelJob
        ImportModel ExportModel GetDrift MeasureDrift ReportOutcomes""",
}


class AuthContext:
    """A server with authentication enabled, and a token and a CLI client for each role."""

    def __init__(self, directory):
        self.directory = directory
        self.token_file = directory / "admin.token"
        self.token_file.write_text(ADMIN_SECRET + "\n")
        self.server = Server(directory, f"--admin-token-file={self.token_file}")
        self.admin_cli = self.make_cli(ADMIN_SECRET)
        self.secrets = {role: self.create_token(f"a-{role}", role) for role in ["decide", "train"]}
        self.decide_cli, self.train_cli = map(self.make_cli, self.secrets.values())

    def create_token(self, name, role):
        return self.admin_cli("token", "create", name, "--role", role).stdout.strip()

    def make_cli(self, secret):
        cli = Cli(BIN / "minrisk", self.server.address, self.directory)
        cli.environment["MINRISK_TOKEN"] = secret
        return cli

    def list_audit_events(self):
        return [(e["actor"], e["action"], e["subject"]) for e in self.admin_cli.get_rows("audit")]


@pytest.fixture
def auth(tmp_path):
    auth = AuthContext(tmp_path)
    yield auth
    assert auth.server.stop() == 0


def make_metadata(secret):
    return [("authorization", f"Bearer {secret}")]


def list_methods():
    for proto in (ROOT / "proto/minrisk/v1").glob("*.proto"):
        __import__(f"minrisk.v1.{proto.stem}_pb2")
        file = descriptor_pool.Default().FindFileByName(f"minrisk/v1/{proto.name}")
        for service in file.services_by_name.values():
            yield from service.methods


def get_status_code(server, method, metadata, message=b""):
    send = server.channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
    responses = send(iter([message]), metadata=metadata, timeout=30)
    try:
        list(responses)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def test_each_role_is_authorized_for_exactly_its_rpcs(auth):
    allowed = set()
    for role, secret in auth.secrets.items():
        allowed |= set(METHODS_BY_MIN_ROLE[role].split())
        codes = {
            m.name: get_status_code(auth.server, m, make_metadata(secret)) for m in list_methods()
        }

        assert {name for name, code in codes.items() if code != "PERMISSION_DENIED"} == allowed

    codes = {
        get_status_code(auth.server, method, make_metadata(ADMIN_SECRET))
        for method in list_methods()
    }
    assert codes <= {"OK", "INVALID_ARGUMENT", "NOT_FOUND"}


@pytest.mark.parametrize(
    "headers", [[], make_metadata("wrong"), make_metadata(""), [("authorization", ADMIN_SECRET)]]
)
def test_every_rpc_rejects_an_invalid_token(auth, headers):
    codes = {get_status_code(auth.server, method, headers) for method in list_methods()}

    assert codes == {"UNAUTHENTICATED"}
    assert (
        scrape_metrics(auth.server)['minrisk_calls_total{method="Decide",code="UNAUTHENTICATED"}']
        == 1
    )
    assert auth.make_cli("")("health").stdout == "serving\n"


def test_every_rpc_rejects_an_origin_header_even_without_authentication(server):
    codes = {get_status_code(server, method, [("origin", "null")]) for method in list_methods()}

    assert codes == {"PERMISSION_DENIED"}


def test_every_rpc_returns_invalid_argument_for_a_malformed_message(server):
    assert {get_status_code(server, method, [], b"\xff") for method in list_methods()} == {
        "INVALID_ARGUMENT"
    }


def test_serving_changes_require_the_admin_role_and_are_audited(auth):
    second_admin = auth.make_cli(auth.create_token("chief", "admin"))
    policy = second_admin.write_file("policy.json", json.dumps(LENDING_POLICY))
    for _ in range(2):
        auth.train_cli(*TRAIN_COMMAND, "--family=naive_bayes")
    auth.train_cli("model", "promote", "credit@2", "--alias=trial")

    for command in [
        [*TRAIN_COMMAND, "--family=naive_bayes", "--promote"],
        ["model", "promote", "credit@2"],
        ["model", "rollback", "credit"],
        ["policy", "put", "lending", policy],
        ["model", "delete", "credit@trial"],
    ]:
        assert "needs the admin role" in auth.train_cli.get_error(*command)
        second_admin(*command)

    assert auth.decide_cli.get_rows("decide", "credit", APPLICANTS, "--policy=lending")
    second_admin_actions = {
        action for actor, action, _ in auth.list_audit_events() if actor == "chief"
    }
    assert second_admin_actions >= {"Promote", "Rollback", "PutPolicy", "DeleteAlias"}
    assert ("admin", "CreateToken", "chief as admin") in auth.list_audit_events()


def test_reading_the_training_rows_of_a_model_requires_the_admin_role(auth):
    auth.train_cli(*TRAIN_COMMAND, "--family=parzen")

    for command in [["sample", "credit"], ["model", "export", "credit"]]:
        assert "needs the admin role" in auth.train_cli.get_error(*command)
        assert auth.admin_cli(*command).stdout

    assert auth.list_audit_events()[:2] == [
        ("admin", "ExportModel", "credit@1"),
        ("admin", "Sample", "credit@1"),
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"training": {"options": {"audit": ["surname"]}}},
        {"features": [{"name": "surname", "number": {}}]},
    ],
)
def test_reading_cells_quoted_by_a_decision_log_job_requires_the_admin_role(auth, changes):
    def call_with_secret(secret, method, **fields):
        return get_stub(auth.server, method)(
            make_request(method, **fields), metadata=make_metadata(secret)
        )

    train_secret = auth.secrets["train"]
    for content in [make_model(), make_model() | changes]:
        auth.train_cli(
            "model", "import", "credit", auth.admin_cli.write_file("m.json", json.dumps(content))
        )
    auth.admin_cli("log", "on", "credit", "--retention=1d")
    for outcome in ["good", "bad"]:
        row = {"income": 1, "surname": "Secret"}
        call_with_secret(
            ADMIN_SECRET, "Decide", model="credit", policy="zero_one", row=row, request_id=outcome
        )
        outcome_entry = {"decision_id": outcome, "class_name": outcome}
        call_with_secret(train_secret, "ReportOutcomes", model="credit", outcomes=[outcome_entry])
    job = call_with_secret(ADMIN_SECRET, "Evaluate", model="credit@2", logged={}).job

    assert "Secret" in str(list(call_with_secret(ADMIN_SECRET, "WatchJob", id=job.id))[-1])
    assert "Secret" not in str(call_with_secret(train_secret, "ListJobs"))
    for method in ["GetJob", "CancelJob"]:
        with expect_rpc_error("PERMISSION_DENIED", "decision log"):
            call_with_secret(train_secret, method, id=job.id)
    with expect_rpc_error("PERMISSION_DENIED", "decision log"):
        next(call_with_secret(train_secret, "WatchJob", id=job.id))


def test_a_revoked_token_is_rejected_and_its_open_stream_is_closed(auth):
    auth.admin_cli(
        "model", "import", "credit", auth.admin_cli.write_file("m.json", json.dumps(make_model()))
    )
    messages = queue.Queue()
    message = make_request("PredictStream", request={"model": "credit", "row": {"income": 1}})
    stream = get_stub(auth.server, "PredictStream")(
        iter(messages.get, None), metadata=make_metadata(auth.secrets["decide"])
    )
    messages.put(message)
    assert next(stream).response.model_version == 1

    auth.admin_cli("token", "delete", "a-decide")

    messages.put(message)
    with expect_rpc_error("UNAUTHENTICATED", "revoked"):
        next(stream)
    messages.put(None)
    assert "UNAUTHENTICATED" in auth.decide_cli.get_error("model", "list")
    assert [token["token"] for token in auth.admin_cli.get_rows("token", "list")] == ["a-train"]


def test_no_secret_is_stored_logged_or_listed(auth):
    list_output = auth.admin_cli("token", "list", "--json").stdout + auth.admin_cli("audit").stdout
    stored_paths = [*auth.directory.glob("minrisk.db*"), auth.server.log_path]
    all_bytes = b"".join(path.read_bytes() for path in stored_paths) + list_output.encode()

    assert b"a-decide" in all_bytes
    for secret in [ADMIN_SECRET, *auth.secrets.values()]:
        assert secret.encode() not in all_bytes


def test_a_server_without_an_admin_token_file_still_requires_stored_tokens(auth):
    assert auth.server.stop() == 0
    auth.server = Server(auth.directory)

    assert "UNAUTHENTICATED" in auth.make_cli("").get_error("model", "list")
    assert "UNAUTHENTICATED" in auth.make_cli(ADMIN_SECRET).get_error("model", "list")
    auth.make_cli(auth.secrets["decide"])("model", "list")


def test_the_admin_token_is_reloaded_from_its_file_unless_the_file_is_invalid(auth):
    auth.token_file.write_text("short")
    assert "at least 16" in auth.server.wait_for_event("secret_unusable")["error"]
    auth.admin_cli("audit")

    auth.token_file.write_text("the-secret-of-the-next-admin")

    list_models = next(method for method in list_methods() if method.name == "ListModels")
    wait_until(
        lambda: (
            get_status_code(auth.server, list_models, make_metadata(ADMIN_SECRET))
            == "UNAUTHENTICATED"
        )
    )
    auth.make_cli("the-secret-of-the-next-admin")("audit")


def test_the_admin_token_is_replaced_even_by_the_secret_of_a_stored_token(auth):
    auth.token_file.write_text(auth.create_token("chief", "admin"))

    list_models = next(method for method in list_methods() if method.name == "ListModels")
    wait_until(
        lambda: (
            get_status_code(auth.server, list_models, make_metadata(ADMIN_SECRET))
            == "UNAUTHENTICATED"
        )
    )


def test_token_creation_requires_a_unique_name_a_valid_role_and_authentication(auth, cli):
    for name in ["a-train", "admin"]:
        assert "ALREADY_EXISTS" in auth.admin_cli.get_error("token", "create", name, "--role=train")
    assert "decide, train or admin" in auth.admin_cli.get_error(
        "token", "create", "x", "--role=boss"
    )
    assert "--admin-token-file" in auth.admin_cli.get_error("token", "delete", "admin")
    assert "--admin-token-file" in cli.get_error("token", "create", "x", "--role=decide")


def test_only_the_creator_and_admins_can_read_cells_in_a_job_error(auth):
    rows = make_table(w=["1", "private"], x=[1, 2], y=["a", "b"])
    message = make_request("Train", model="m", rows=rows, options={"label": "y", "weight": "w"})
    creator_secret = auth.secrets["train"]
    job_id = get_stub(auth.server, "Train")(message, metadata=make_metadata(creator_secret)).job.id

    def read_errors(secret):
        def call_rpc(method, **fields):
            return get_stub(auth.server, method)(
                make_request(method, **fields), metadata=make_metadata(secret)
            )

        jobs = [list(call_rpc("WatchJob", id=job_id))[-1].job, *call_rpc("ListJobs").jobs]
        jobs += [call_rpc(method, id=job_id).job for method in ("GetJob", "CancelJob")]
        return [(job.error.code, "private" in job.error.message) for job in jobs]

    assert read_errors(creator_secret) == read_errors(ADMIN_SECRET) == [(3, True)] * 4
    assert read_errors(auth.create_token("another-trainer", "train")) == [(3, False)] * 4
