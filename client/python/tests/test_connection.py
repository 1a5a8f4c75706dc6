"""Settings, TLS, tokens, deadlines and retries."""

import asyncio
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pandas as pd
import pytest
from grpc import StatusCode

import minrisk
from minrisk._settings import Endpoint
from minrisk.v1 import access_pb2, access_pb2_grpc, inference_pb2, registry_pb2, registry_pb2_grpc

SECRET = "the-first-admin-secret"


@pytest.fixture(scope="module")
def key_directory(tmp_path_factory):
    """A directory with the admin token and self-signed server and client certificates."""
    directory = tmp_path_factory.mktemp("keys")
    (directory / "admin").write_text(SECRET)
    for subject in ("server", "client"):
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "
            f"-subj /CN={subject} -addext subjectAltName=IP:127.0.0.1 "
            f"-keyout {subject}.key -out {subject}.crt"
        )
        subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return directory


def make_tls_flags(key_directory):
    return f"--tls-cert={key_directory}/server.crt", f"--tls-key={key_directory}/server.key"


@pytest.fixture(scope="module")
def secure_address(start_server, key_directory):
    return start_server(
        *make_tls_flags(key_directory), f"--admin-token-file={key_directory}/admin"
    ).address


def get_status_code(address, **settings):
    """Returns the status code of a call. NOT_FOUND means that it was authenticated."""
    with minrisk.Client(address, **settings) as client, pytest.raises(minrisk.Error) as raised:
        client.version("absent")
    return raised.value.code


def test_every_call_type_sends_the_token_over_tls(
    secure_address, key_directory, loans, monkeypatch
):
    monkeypatch.setenv("MINRISK_SERVER", secure_address)
    monkeypatch.setenv("MINRISK_CA", str(key_directory / "server.crt"))
    monkeypatch.setenv("MINRISK_TOKEN", f"{SECRET}\n")

    async def decide_async():
        async with minrisk.AsyncClient() as client:
            return await client.decide("copy", loans, policy="zero_one")

    with minrisk.Client() as client:
        client.train("credit", loans, label="outcome", family="lda")
        client.import_model("copy", client.export_model("credit"))
        assert asyncio.run(decide_async()).equals(client.decide("credit", loans, policy="zero_one"))


def test_a_token_is_required_and_grants_only_its_role(secure_address, key_directory):
    ca = key_directory / "server.crt"
    assert get_status_code(secure_address, ca=ca) is StatusCode.UNAUTHENTICATED
    with minrisk.Client(secure_address, ca=ca, token=SECRET) as admin:
        request = access_pb2.CreateTokenRequest(name="backend", role=access_pb2.ROLE_DECIDE)
        stub = access_pb2_grpc.AccessServiceStub(admin.channel)
        secret = stub.CreateToken(request, metadata=admin.metadata).secret
    with minrisk.Client(secure_address, ca=ca, token=secret) as backend:
        with pytest.raises(minrisk.Error, match="NOT_FOUND"):
            backend.decide("absent", pd.DataFrame(), policy="absent")
        with pytest.raises(minrisk.Error, match="PERMISSION_DENIED"):
            backend.train("other", pd.DataFrame({"y": range(500_000)}), label="y")


def test_mutual_tls_verifies_both_certificates(start_server, key_directory):
    address = start_server(
        *make_tls_flags(key_directory), f"--tls-client-ca={key_directory}/client.crt"
    ).address
    client_identity = {"cert": key_directory / "client.crt", "key": key_directory / "client.key"}
    assert (
        get_status_code(address, ca=key_directory / "server.crt", **client_identity)
        is StatusCode.NOT_FOUND
    )
    for settings in ({"ca": key_directory / "server.crt"}, client_identity):
        code = get_status_code(address, timeout=0.5, **settings)
        assert code in (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED)


@pytest.mark.parametrize(
    ("address", "settings", "uses_tls"),
    [
        ("127.0.0.1:1", {}, False),
        ("localhost:1", {}, False),
        ("[::1]:1", {}, False),
        ("risk.example:1", {}, True),
        ("127.0.0.1.example:1", {}, True),
        ("192.0.2.1:1", {"plaintext": False}, True),
        ("risk.example:1", {"plaintext": True}, False),
    ],
)
def test_only_loopback_is_plaintext_by_default(address, settings, uses_tls, monkeypatch):
    monkeypatch.setenv("MINRISK_PLAINTEXT", "0")
    assert (Endpoint(address, settings).credentials is not None) == uses_tls


def test_invalid_settings_are_rejected_without_leaking_the_token():
    with pytest.raises(TypeError, match="unknown setting 'tokn'"):
        minrisk.Client(tokn=SECRET)
    with pytest.raises(ValueError, match="both cert and key"):
        minrisk.Client(cert="client.crt")
    with pytest.raises(
        ValueError, match=r"^the token must be one line of ASCII\. Copy it again\.$"
    ):
        minrisk.Client(token="two\nlines")


class FlakyHandler(grpc.GenericRpcHandler):
    """Fails each request's first attempt with `code`. If `code` is None, never responds."""

    def __init__(self):
        self.code = StatusCode.UNAVAILABLE
        self.requests = []
        self.done = threading.Event()

    def service(self, details):
        return grpc.unary_unary_rpc_method_handler(self.handle_request)

    def handle_request(self, request, context):
        self.requests.append(request)
        if self.code is None:
            self.done.wait()
        elif self.requests.count(request) == 1:
            context.abort(self.code, "injected failure")
        return b""


@pytest.fixture
def flaky_server():
    handler = FlakyHandler()
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    handler.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield handler
    handler.done.set()
    server.stop(None).wait()


def test_a_large_call_is_retried_with_the_same_request_id(flaky_server):
    with minrisk.Client(flaky_server.address) as client:
        for _ in range(2):
            client.decide("credit", {"note": "z" * 2**20}, policy="lending")
    ids = [
        inference_pb2.DecideRequest.FromString(request).request_id
        for request in flaky_server.requests
    ]
    assert ids[0] == ids[1] != ids[2] == ids[3]


def test_a_stub_retries_with_one_request_id_and_does_not_modify_the_request(flaky_server):
    rollback = registry_pb2.RollbackRequest(model="credit")

    async def roll_back_async():
        async with minrisk.AsyncClient(flaky_server.address) as client:
            await registry_pb2_grpc.RegistryServiceStub(client.channel).Rollback(rollback)

    with minrisk.Client(flaky_server.address) as client:
        registry_pb2_grpc.RegistryServiceStub(client.channel).Rollback(rollback)
    asyncio.run(roll_back_async())

    ids = [
        registry_pb2.RollbackRequest.FromString(request).request_id
        for request in flaky_server.requests
    ]
    assert "" != ids[0] == ids[1] != ids[2] == ids[3] != ""
    assert rollback.request_id == ""


def test_non_retryable_errors_and_non_idempotent_calls_are_not_retried(flaky_server):
    with minrisk.Client(flaky_server.address) as client:
        delete = client.channel.unary_unary("/minrisk.v1.RegistryService/DeleteModel")
        with pytest.raises(grpc.RpcError):
            delete(registry_pb2.DeleteModelRequest(model="credit").SerializeToString())
    flaky_server.code = StatusCode.RESOURCE_EXHAUSTED
    assert get_status_code(flaky_server.address) is StatusCode.RESOURCE_EXHAUSTED
    assert len(flaky_server.requests) == 2


def test_a_call_fails_at_its_deadline(flaky_server):
    flaky_server.code = None
    assert get_status_code(flaky_server.address, timeout=0.1) is StatusCode.DEADLINE_EXCEEDED
