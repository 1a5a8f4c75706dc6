"""Connection settings: server address, credentials and gRPC channel options."""

import ipaddress
import os
import ssl
from importlib.resources import files
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import urlsplit

import grpc

_MAX_MESSAGE_BYTES = 64 << 20
# The keepalive interval and timeout. Their sum is below the default deadline, so a call to an
# unresponsive replica is retried in time.
_KEEPALIVE_MS = 10_000


class Settings(TypedDict, total=False):
    """Each setting except `timeout` defaults to its environment variable, such as MINRISK_TOKEN."""

    token: str | None
    ca: str | Path | None
    """A PEM file of trusted CA certificates, which replace the system's."""
    cert: str | Path | None
    """A PEM file of the client certificate, for mutual TLS."""
    key: str | Path | None
    plaintext: bool | None
    """Disables TLS, even for a non-loopback host."""
    timeout: float
    """The deadline of each call, in seconds: 30 by default."""


CHANNEL_OPTIONS = [
    ("grpc.service_config", (files("minrisk") / "service_config.json").read_text()),
    # gRPC retries only the requests that fit in this buffer.
    ("grpc.per_rpc_retry_buffer_size", _MAX_MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", _MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", _KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", _KEEPALIVE_MS),
    ("grpc.http2.ping_timeout_ms", _KEEPALIVE_MS),  # Newer gRPC's name for the timeout.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),  # No limit.
    # Ignores http_proxy, so that applicant data is never sent through a proxy.
    ("grpc.enable_http_proxy", 0),
]


def _is_loopback(server: str) -> bool:
    host = urlsplit(f"//{server}").hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read_optional_file(path: str | Path | None) -> bytes | None:
    return Path(path).read_bytes() if path else None


class Endpoint:
    """The settings, with defaults applied. `credentials` is None for plaintext."""

    def __init__(self, server: str | None, settings: Settings) -> None:
        if unknown := settings.keys() - Settings.__annotations__.keys():
            valid_names = ", ".join(Settings.__annotations__)
            raise TypeError(f"unknown setting {min(unknown)!r}. Use one of {valid_names}.")

        def get_setting(name: str) -> Any:
            value = settings.get(name)
            return os.environ.get(f"MINRISK_{name.upper()}", "") if value is None else value

        self.server = server or get_setting("server") or "127.0.0.1:50051"
        self.timeout = settings.get("timeout", 30.0)
        token = get_setting("token").strip()
        if not (token.isascii() and token.isprintable()):
            # gRPC's error message would contain the secret.
            raise ValueError("the token must be one line of ASCII. Copy it again.")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()

        ca, cert, key = get_setting("ca"), get_setting("cert"), get_setting("key")
        if bool(cert) != bool(key):
            raise ValueError("mutual TLS needs both cert and key. Set both or neither.")
        plaintext = str(get_setting("plaintext")).lower() in ("1", "true", "yes", "on")
        self.credentials = None
        if not plaintext and (ca or cert or not _is_loopback(self.server)):
            roots = ca or ssl.get_default_verify_paths().cafile
            self.credentials = grpc.ssl_channel_credentials(
                _read_optional_file(roots), _read_optional_file(key), _read_optional_file(cert)
            )
