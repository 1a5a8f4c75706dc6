"""Each client closes an unresponsive connection, and retries its call on a new one."""

import socket
import socketserver
import threading
from contextlib import ExitStack, suppress

from driver import Driver
from install import INSTALLERS

ROW = {"income": 60000, "città": "Zürich", "owner": True, "term": 12}
DECIDE = {"call": "decide", "request": {"model": "loans", "policy": "lending"}, "rows": [ROW]}


class FreezingProxy(socketserver.ThreadingTCPServer):
    """Forwards loopback connections to `target`. Drops their data after `freeze_connections`."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.target = target
        self.frozen = threading.Event()

    def freeze_connections(self):
        """Later connections are forwarded as usual."""
        self.frozen.set()
        self.frozen = threading.Event()

    def finish_request(self, request, client_address):
        frozen = self.frozen

        def forward_bytes(source, destination):
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    if not frozen.is_set():
                        destination.sendall(data)

        with socket.create_connection(self.target) as upstream:
            threading.Thread(target=forward_bytes, args=(upstream, request), daemon=True).start()
            forward_bytes(request, upstream)


def test_a_call_on_an_unresponsive_connection_succeeds_within_the_default_deadline(
    get_programs, get_deployment
):
    """The clients share one test, since each takes 20 s to reach its keepalive timeout."""
    host, _, port = get_deployment("plaintext").settings["server"].rpartition(":")
    with ExitStack() as stack:
        proxy = stack.enter_context(FreezingProxy((host, int(port))))
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        stack.callback(proxy.shutdown)
        settings = {"server": f"127.0.0.1:{proxy.server_address[1]}"}
        drivers = {
            language: stack.enter_context(Driver(get_programs(language).driver, settings))
            for language in INSTALLERS
        }
        expected = {language: driver(DECIDE) for language, driver in drivers.items()}
        assert all("responses" in response for response in expected.values())

        proxy.freeze_connections()
        for driver in drivers.values():
            driver.send_call(DECIDE)

        assert {language: driver.read_result() for language, driver in drivers.items()} == expected
