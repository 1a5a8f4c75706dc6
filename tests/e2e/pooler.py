"""A TLS proxy for a test PostgreSQL. Like some poolers and managed databases, it sends full-size
TLS records, whereas PostgreSQL 15 sends half-size records."""

import contextlib
import select
import socket
import socketserver
import ssl
import threading

RECORD_BYTES = 16384
READY_FOR_QUERY = b"Z\0\0\0\5"


def relay_messages(client, database):
    response = b""
    while data := (sender := select.select([client, database], [], [])[0][0]).recv(RECORD_BYTES):
        if sender is client:
            database.sendall(data)
        elif (response := response + data)[-6:-1] == READY_FOR_QUERY:
            client.sendall(response[:-RECORD_BYTES])
            client.sendall(response[-RECORD_BYTES:])
            response = b""


@contextlib.contextmanager
def run_pooler(cluster, cert, key):
    """Runs the proxy in front of `cluster`, and yields its loopback port."""
    tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls_context.load_cert_chain(cert, key)

    def handle_connection(tcp_socket, *_):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as database:
            database.connect(f"{cluster.directory}/.s.PGSQL.5432")
            tcp_socket.recv(8)  # The SSLRequest message.
            tcp_socket.sendall(b"S")
            with tls_context.wrap_socket(tcp_socket, server_side=True) as client:
                relay_messages(client, database)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle_connection) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy.server_address[1]
        proxy.shutdown()
