"""Restarts, retries, deadlines and DNS load balancing."""

import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from deployment import ROOT, TIMEOUT_SECONDS, Deployment
from driver import Driver
from google.protobuf.wrappers_pb2 import StringValue

ROW = {"income": 60000, "città": "Zürich", "owner": True, "term": 12}
DECIDE = {"call": "decide", "request": {"model": "loans", "policy": "lending"}, "rows": [ROW]}


@pytest.mark.parametrize(
    "stop_signal", [signal.SIGTERM, signal.SIGKILL], ids=lambda value: value.name
)
def test_no_call_fails_while_the_server_restarts(language, stop_signal, get_programs, tmp_path):
    with (
        Deployment(tmp_path, "tls") as server,
        Driver(get_programs(language).driver, server.settings) as driver,
        ThreadPoolExecutor() as threads,
    ):

        def restart_server():
            server.process.send_signal(stop_signal)
            server.process.wait(TIMEOUT_SECONDS)
            server.start()

        expected = driver.get_responses(DECIDE)
        restarted = threads.submit(restart_server)
        while not restarted.done():
            assert driver.get_responses(DECIDE) == expected
        restarted.result()
        assert driver.get_responses(DECIDE) == expected


def test_a_bracketed_ipv6_address_is_accepted(language, get_programs, tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this system has no IPv6")
    with (
        Deployment(tmp_path, address="[::1]:0") as server,
        Driver(get_programs(language).driver, server.settings) as driver,
    ):
        assert driver.get_responses(DECIDE)[0]["action"] == "approve"


def test_a_certificate_for_another_ip_address_is_rejected(language, get_programs, tmp_path):
    server = Deployment(tmp_path, "tls", address="127.0.0.2:0")  # Its certificate has 127.0.0.1.
    server.start()
    try:
        with Driver(get_programs(language).driver, server.settings) as driver:
            # After a successful handshake, the status would be NOT_FOUND: there is no model.
            assert driver(DECIDE)["error"]["code"] == grpc.StatusCode.UNAVAILABLE.value[0]
    finally:
        server.stop()


def test_a_call_to_an_unresponsive_server_exceeds_its_deadline(language, get_programs):
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        settings = {"server": f"127.0.0.1:{unresponsive_server.getsockname()[1]}"}
        with Driver(get_programs(language).driver, settings, timeout_ms=300) as driver:
            assert driver(DECIDE)["error"]["code"] == grpc.StatusCode.DEADLINE_EXCEEDED.value[0]


@pytest.fixture
def flaky_server():
    """A server whose Decide fails with each code in `failures`, then returns a 5 MiB action."""

    def handle_decide(request, context):
        server.requests.append(request)
        if server.failures:
            context.abort(server.failures.pop(), "Injected failure.")
        return StringValue(value="x" * (5 << 20)).SerializeToString()  # Field 1 is the action.

    methods = {"Decide": grpc.unary_unary_rpc_method_handler(handle_decide)}
    handler = grpc.method_handlers_generic_handler("minrisk.v1.InferenceService", methods)
    options = [("grpc.max_receive_message_length", -1)]
    server = grpc.server(ThreadPoolExecutor(1), [handler], options=options)
    server.requests, server.failures = [], []
    server.settings = {"server": f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"}
    server.start()
    yield server
    server.stop(None)


def test_a_large_call_is_retried_with_its_request_id_and_the_next_has_a_new_id(
    language, get_programs, flaky_server
):
    # With one field, requests that are equal have equal bytes.
    large_call = DECIDE | {"rows": [{"note": "x" * (5 << 20)}]}
    flaky_server.failures = [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED]
    with Driver(get_programs(language).driver, flaky_server.settings) as driver:
        assert len(driver.get_responses(large_call)[0]["action"]) == 5 << 20
        driver.get_responses(large_call)
    first, second, third, next_call = map(hash, flaky_server.requests)
    assert first == second == third != next_call


def test_connection_failure_codes_are_retried(language, get_programs, flaky_server):
    flaky_server.failures = [grpc.StatusCode.UNKNOWN, grpc.StatusCode.INTERNAL]
    with Driver(get_programs(language).driver, flaky_server.settings) as driver:
        driver.get_responses(DECIDE)
    assert len(flaky_server.requests) == 3


def test_a_non_retryable_code_is_not_retried(language, get_programs, flaky_server):
    flaky_server.failures = [grpc.StatusCode.RESOURCE_EXHAUSTED]
    with Driver(get_programs(language).driver, flaky_server.settings) as driver:
        assert driver(DECIDE)["error"]["code"] == grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]
    assert len(flaky_server.requests) == 1


def test_only_idempotent_methods_have_retries():
    [config] = json.loads((ROOT / "client/service_config.json").read_text())["methodConfig"]
    retried = {name["method"] for name in config["name"]}
    assert retried >= {"Predict", "Decide", "GetVersion", "PutPolicy", "Train", "Rollback"}
    assert not retried & {"DecideStream", "UploadDataSet", "DeleteModel", "CreateToken"}


def test_calls_are_balanced_round_robin_over_resolved_addresses(
    language, get_programs, tmp_path_factory, tmp_path
):
    (tmp_path / "hosts").write_text("127.0.0.1 replicas.test\n127.0.0.2 replicas.test\n")
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    # The files are mounted in /etc for the driver only, so it sends no DNS query.
    script = (
        'for f in hosts nsswitch.conf; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@"'
    )
    namespace_command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    if subprocess.run([*namespace_command, "true"]).returncode != 0:
        pytest.skip("this system does not support private mount namespaces")

    with Deployment(tmp_path_factory.mktemp("first")) as first:
        port = first.settings["server"].rpartition(":")[2]
        settings = {"server": f"replicas.test:{port}", "plaintext": "true"}
        with (
            Deployment(tmp_path_factory.mktemp("second"), address=f"127.0.0.2:{port}") as second,
            Driver([*namespace_command, *get_programs(language).driver], settings) as driver,
        ):
            second.train_model()
            versions = []
            while versions[-4:] != [1, 2, 1, 2]:  # One connection may be ready before the other.
                assert len(versions) < 5000, "the calls do not alternate"
                versions.append(int(driver.get_responses(DECIDE)[0]["modelVersion"]))
