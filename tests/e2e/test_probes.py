"""The metrics port: the probes, and the HTTP server that serves them."""

import contextlib
import os
import subprocess

import pytest
from api_client import import_model, make_model, predict_row
from http_client import open_socket, read_response, send_http_request


def get_probe_statuses(address):
    return [send_http_request(address, path).status for path in ["/healthz", "/readyz", "/metrics"]]


def test_the_metrics_port_serves_only_metrics_and_probes(server):
    address = server.metrics_address
    assert get_probe_statuses(address) == [200, 200, 200]
    assert (
        send_http_request(address, "/metrics?x=1").headers["Content-Type"].startswith("text/plain")
    )
    assert send_http_request(address, "/").status == 404
    assert send_http_request(address, "/v1/ListModels", b"{}").status == 404
    assert send_http_request(address, "/readyz", b"{}").status == 405
    assert send_http_request(address, "/metrics", headers={"Host": "rebound.example"}).status == 403


def test_a_starting_server_is_live_but_not_ready(server, tmp_path):
    assert server.stop() == 0
    # Reading a FIFO blocks startup until the test writes to it.
    token_file = tmp_path / "admin.token"
    os.mkfifo(token_file)
    command = [*server.command, f"--admin-token-file={token_file}"]
    with server.log_path.open("w") as log:
        server.process = subprocess.Popen(command, stderr=log)
    address = server.wait_for_event("starting")["metrics_address"]
    assert get_probe_statuses(address) == [200, 503, 503]

    secret = "a-secret-of-some-length"
    with token_file.open("w") as pipe:
        (tmp_path / "plain").write_text(secret)
        (tmp_path / "plain").replace(token_file)
        pipe.write(secret)
    server.wait_for_event("listening")
    assert get_probe_statuses(address) == [200, 200, 200]


def test_a_draining_server_is_not_ready_but_still_serves_requests(server):
    server.command.append("--shutdown-delay=600")
    server.restart()
    import_model(server, "credit", make_model())
    server.process.terminate()
    server.wait_for_event("draining")
    assert get_probe_statuses(server.metrics_address) == [200, 503, 200]
    assert predict_row(server).model_version == 1
    server.kill()


def test_idle_and_slow_connections_do_not_block_new_clients(server):
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(open_socket(server.metrics_address)) for _ in range(300)]
        for connection in connections[-100:]:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHo")
        assert get_probe_statuses(server.metrics_address) == [200, 200, 200]
        assert connections[0].recv(1) == b""
        connections[-1].sendall(b"st: localhost\r\n\r\n")
        assert read_response(connections[-1]).status == 200


def test_pipelined_requests_receive_responses_in_order(server):
    with open_socket(server.metrics_address) as connection:
        connection.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\nGET /none HTTP/1.0\r\n\r\n")
        first, second, _ = connection.makefile("rb").read().split(b"\r\n\r\n")
    assert first.startswith(b"HTTP/1.1 200 OK")
    assert second.startswith(b"HTTP/1.1 404 Not Found")


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"hello\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\nLong: " + b"x" * 100_000,
        b"GET /healthz HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
    ],
    ids=["no method", "oversized header", "two lengths", "length and chunked"],
)
def test_malformed_http_is_rejected_and_its_connection_closed(server, request_bytes):
    with open_socket(server.metrics_address) as connection:
        connection.sendall(request_bytes)
        response = read_response(connection)
        assert (response.status, connection.recv(1)) == (400, b"")
    assert b"not valid HTTP" in response.body
