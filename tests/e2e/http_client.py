"""Low-level HTTP client functions for test servers."""

import http.client
import json
import socket


def open_socket(address):
    """Returns a raw socket connected to `address`, for malformed or partial requests."""
    host, _, port = address.rpartition(":")
    return socket.create_connection((host, int(port)), timeout=30)


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.body = response.read()
    return response


def send_http_request(address, path, body=None, headers=None, method=None):
    """Sends one request on a new connection, and returns the response with `body` read."""
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response
    finally:
        connection.close()


def post_rpc(server, method, headers=None, **fields):
    """Posts `fields` to /v1/`method`, and returns the HTTP status and the parsed JSON body."""
    response = send_http_request(server.http_address, f"/v1/{method}", json.dumps(fields), headers)
    return response.status, json.loads(response.body)


def make_post_headers(path, **headers):
    """Returns a POST's request line and `headers` as bytes. Underscores in names become hyphens."""
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items()]
    return f"POST {path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode()
