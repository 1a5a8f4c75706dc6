"""Request rejection on the HTTP port, and handling of slow, idle and disconnected clients."""

import contextlib
import functools
import http.client
import http.server
import json
import re
import socket
import ssl
import subprocess
import threading

import pytest
from api_client import (
    LENDING_POLICY,
    call_rpc,
    import_model,
    make_loans,
    make_model,
    make_table,
    scrape_metrics,
    wait_until,
)
from certificate_authority import CertificateAuthority
from conftest import BIN, Server
from decision_log_helpers import list_decision_ids, make_decide_fields, set_up_logging
from http_client import make_post_headers, open_socket, post_rpc, read_response, send_http_request
from test_limits import make_parzen_model

pytest_plugins = ["report_page"]

ADMIN_SECRET = "the-secret-of-the-first-admin"
PREDICT_BODY = json.dumps({"model": "credit", "row": {"income": 1}}).encode()


@pytest.fixture
def launch_server(tmp_path):
    """A function that starts a server with additional flags."""
    servers = []

    def start_with_flags(*flags):
        servers.append(Server(tmp_path, *flags))
        return servers[-1]

    yield start_with_flags
    for server in servers:
        assert server.stop() == 0


def get_call_count(server, method, code):
    return scrape_metrics(server).get(f'minrisk_calls_total{{method="{method}",code="{code}"}}', 0)


def test_a_non_loopback_http_listener_requires_tls_and_tokens(tmp_path):
    command = [BIN / "minrisk-server", "--http-listen=0.0.0.0:0"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert "--http-listen 0.0.0.0:0 is not loopback" in result.stderr


def test_tokens_and_roles_are_checked_before_the_body_is_read(launch_server, tmp_path):
    (tmp_path / "token").write_text(ADMIN_SECRET)
    server = launch_server(f"--admin-token-file={tmp_path / 'token'}")
    with open_socket(server.http_address) as connection:
        connection.sendall(make_post_headers("/v1/Decide", Content_Length=100))
        response = read_response(connection)
    assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")

    admin_headers = {"Authorization": f"Bearer {ADMIN_SECRET}"}
    _, created_token = post_rpc(
        server, "CreateToken", admin_headers, name="backend", role="ROLE_DECIDE"
    )
    backend_headers = {"authorization": f"Bearer {created_token['secret']}"}
    assert post_rpc(server, "ListModels", backend_headers)[0] == 200
    assert post_rpc(server, "DeleteModel", backend_headers, model="credit")[0] == 403
    statuses = {
        "/v2/health/live": 200,
        "/v2/health/ready": 200,
        "/v2/models/credit/ready": 503,
        "/v2/models/credit": 401,
        "/v2/models/credit/config": 401,
        "/v2": 401,
    }
    assert {
        path: send_http_request(server.http_address, path).status for path in statuses
    } == statuses
    assert send_http_request(server.http_address, "/v2/models/credit/infer", "{}").status == 401


def test_mutual_tls_is_enforced_and_the_last_valid_certificate_is_retained(launch_server, tmp_path):
    authority = CertificateAuthority(tmp_path)
    cert, key = authority.issue_certificate("server")
    server = launch_server(
        f"--tls-cert={cert}", f"--tls-key={key}", f"--tls-client-ca={authority.ca}"
    )

    def get_server_serial(cert_and_key):
        context = ssl.create_default_context(cafile=authority.ca)
        if cert_and_key:
            context.load_cert_chain(*cert_and_key)
        connection = http.client.HTTPSConnection(server.http_address, context=context, timeout=30)
        with contextlib.closing(connection):
            connection.request("POST", "/v1/ListModels", b" " * 100_000 + b"{}", {"Host": "a.test"})
            assert connection.getresponse().status == 200
            return connection.sock.getpeercert()["serialNumber"]

    for untrusted_client in [
        None,
        CertificateAuthority(tmp_path, "other").issue_certificate("foreign"),
    ]:
        with pytest.raises(ssl.SSLError):
            get_server_serial(untrusted_client)
    client = authority.issue_certificate("client")
    first_serial = get_server_serial(client)
    key.write_text("half written")
    server.wait_for_event("secret_unusable")
    assert get_server_serial(client) == first_serial
    authority.issue_certificate("server")
    wait_until(lambda: get_server_serial(client) != first_serial)


def test_an_oversized_body_is_rejected_unread_with_status_413(server):
    for size in [(4 << 20) + 1, 2**64 - 1]:
        with open_socket(server.http_address) as connection:
            connection.sendall(
                make_post_headers("/v1/Decide", Content_Length=size, Expect="100-continue")
            )
            assert connection.recv(12) == b"HTTP/1.1 413"
    for body in [b" " * (32 << 20), iter([b" " * (1 << 20)] * 8)]:
        response = send_http_request(server.http_address, "/v1/Decide", body)
        assert (response.status, b"4 MiB" in response.body) == (413, True)


def test_unsent_request_bodies_consume_neither_memory_nor_threads(server):
    import_model(server, "credit", make_model())
    with contextlib.ExitStack() as stack:
        for _ in range(400):
            connection = stack.enter_context(open_socket(server.http_address))
            connection.sendall(
                make_post_headers("/v1/Train", Content_Length=64 << 20, Expect="100-continue")
            )
            assert connection.recv(12) == b"HTTP/1.1 100"
        assert (
            post_rpc(server, "PredictBatch", model="credit", rows=make_table(income=[1] * 10**5))[0]
            == 200
        )
        assert post_rpc(server, "ListModels")[0] == 200


def test_a_request_is_cancelled_when_the_client_disconnects(server):
    import_model(server, "credit", make_parzen_model(200_000, 1))
    body = json.dumps({"model": "credit", "rows": make_table(income=list(range(200_000)))}).encode()
    cpu_seconds_threshold = scrape_metrics(server)["process_cpu_seconds_total"] + 1
    with open_socket(server.http_address) as connection:
        connection.sendall(make_post_headers("/v1/PredictBatch", Content_Length=len(body)) + body)
        wait_until(
            lambda: scrape_metrics(server)["process_cpu_seconds_total"] > cpu_seconds_threshold
        )
    wait_until(lambda: get_call_count(server, "PredictBatch", "CANCELLED") == 1)


def test_a_half_closed_client_receives_every_response(server):
    set_up_logging(server)
    for index in range(20):
        body = json.dumps(make_decide_fields(f"id{index}")).encode()
        with open_socket(server.http_address) as connection:
            connection.sendall(make_post_headers("/v1/Decide", Content_Length=len(body)) + body)
            connection.shutdown(socket.SHUT_WR)
            response = read_response(connection)
        assert (response.status, json.loads(response.body)["decision_id"]) == (200, f"id{index}")
    assert len(list_decision_ids(server)) == 20


def test_a_half_closed_client_receives_the_complete_stream(server):
    job = call_rpc(
        server,
        "Train",
        model="credit",
        rows=make_table(**make_loans(2000)),
        options={"label": "outcome"},
    ).job
    body = json.dumps({"id": job.id}).encode()
    with open_socket(server.http_address) as connection:
        connection.sendall(make_post_headers("/v1/WatchJob", Content_Length=len(body)) + body)
        connection.shutdown(socket.SHUT_WR)
        last_line = read_response(connection).body.splitlines()[-1]
    assert json.loads(last_line)["job"]["state"] == "JOB_STATE_SUCCEEDED"


@pytest.mark.parametrize("encoding", ["gzip", "identity", "chunked, gzip", "gzip, chunked", ""])
def test_a_transfer_encoding_other_than_chunked_is_rejected_and_closes_the_connection(
    server, encoding
):
    with open_socket(server.http_address) as connection:
        connection.sendall(make_post_headers("/v1/ListModels", Transfer_Encoding=encoding))
        response = read_response(connection)
        assert (response.status, b"Transfer-Encoding" in response.body) == (400, True)
        assert connection.recv(1) == b""


def test_the_idle_timeout_closes_only_connections_that_are_between_requests(launch_server):
    address = launch_server("--http-idle-timeout=1").http_address
    with open_socket(address) as busy, open_socket(address) as idle:
        busy.sendall(make_post_headers("/v1/ListModels", Content_Length=2))
        idle.sendall(make_post_headers("/v1/ListModels"))
        assert read_response(idle).headers["Connection"] == "keep-alive"
        assert idle.recv(1) == b""
        busy.sendall(b"{}")
        assert read_response(busy).status == 200


def test_the_default_idle_timeout_exceeds_that_of_googles_load_balancer():
    usage = subprocess.check_output([BIN / "minrisk-server", "--help"], text=True)
    assert int(re.search(r"--http-idle-timeout\D+(\d+)", usage)[1]) > 600


def test_a_connection_over_the_max_age_is_closed_after_a_response(launch_server):
    with open_socket(launch_server("--max-connection-age=1").http_address) as connection:

        def receives_connection_close():
            connection.sendall(make_post_headers("/v1/ListModels"))
            return read_response(connection).headers["Connection"] == "close"

        wait_until(receives_connection_close)
        assert connection.recv(1) == b""


def test_shutdown_completes_in_flight_requests_and_closes_idle_connections(launch_server):
    server = launch_server("--shutdown-grace=600")
    import_model(server, "credit", make_model())
    with open_socket(server.http_address) as idle, open_socket(server.http_address) as busy:
        busy.sendall(
            make_post_headers(
                "/v1/Predict", Content_Length=len(PREDICT_BODY), Expect="100-continue"
            )
        )
        assert busy.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        server.process.terminate()
        assert idle.recv(1) == b""
        busy.sendall(PREDICT_BODY)
        response = read_response(busy)
    assert (response.status, response.headers["Connection"]) == (200, "close")


def test_browser_originated_requests_are_rejected(server):
    def get_status(http_method="POST", **headers):
        response = send_http_request(
            server.http_address, "/v1/ListModels", None, headers, http_method
        )
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert not any(name.startswith("Access-Control") for name in response.headers)
        return response.status

    assert [get_status(Host=host) for host in ["LocalHost:1", "[::1]", "127.0.0.2"]] == [200] * 3
    assert [get_status(Host=host) for host in ["127.0.0.1.a.test", "a.test:80", "::"]] == [403] * 3
    assert get_status(Origin="null") == get_status(**{"Sec-Fetch-Site": "cross-site"}) == 403
    assert get_status("GET") == get_status("OPTIONS") == 405


@pytest.fixture
def page(browser, tmp_path):
    """Chromium, and the port of a cross-origin server with an empty page."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        try:
            yield browser, site.server_port
        finally:
            site.shutdown()


FETCH_SCRIPT = """const [url, options, done] = arguments;
fetch(url, options).then(response => done(response.status), () => done("failed"));"""

SUBMIT_SCRIPT = """const [action, name, value] = arguments;
const form = Object.assign(document.createElement("form"), {action, method: "post"});
form.enctype = "text/plain";
form.append(Object.assign(document.createElement("input"), {name, value}));
document.body.append(form);
form.submit();"""

# A text/plain form sends NAME=VALUE, so it can send JSON that contains an equals sign.
POLICY_BODY = json.dumps({"name": "a", "policy": LENDING_POLICY}).replace("approve", "a=b")


@pytest.mark.parametrize("site", ["localhost", "127.0.0.1"], ids=["cross-site", "same-site"])
def test_a_cross_origin_page_in_chromium_cannot_call_the_server(server, page, site):
    browser, port = page
    browser.get(f"http://{site}:{port}/")

    def fetch_in_browser(url, **options):
        return browser.execute_async_script(
            FETCH_SCRIPT, url, {"method": "POST", "body": POLICY_BODY} | options
        )

    url = f"http://{server.http_address}/v1/PutPolicy"
    assert (
        fetch_in_browser(url)
        == fetch_in_browser(url, headers={"Content-Type": "application/json"})
        == "failed"
    )
    assert (
        fetch_in_browser(url, mode="no-cors")
        == fetch_in_browser(url, mode="no-cors", referrerPolicy="no-referrer")
        == 0
    )
    grpc_url = f"http://{server.address}/minrisk.v1.RegistryService/PutPolicy"
    assert fetch_in_browser(grpc_url, mode="no-cors") == "failed"
    assert fetch_in_browser(grpc_url, headers={"Content-Type": "application/grpc"}) == "failed"
    browser.execute_script(SUBMIT_SCRIPT, url, *POLICY_BODY.split("="))
    wait_until(lambda: "web pages may not call" in browser.page_source)

    assert not call_rpc(server, "ListPolicies").policies
    assert send_http_request(server.http_address, "/v1/PutPolicy", POLICY_BODY).status == 200


def test_dns_rebinding_requests_are_rejected(server, browser):
    # Chromium resolves every *.localhost hostname to loopback, which simulates DNS rebinding.
    browser.get(f"http://rebound.localhost:{server.http_address.rpartition(':')[2]}/")
    assert browser.execute_async_script(FETCH_SCRIPT, "/v2", {}) == 403
    assert browser.execute_async_script(FETCH_SCRIPT, "/v1/ListModels", {"method": "POST"}) == 403
