"""TLS and mutual TLS, and the requirements for listening on a non-loopback address."""

import subprocess
import time

import pytest
from api_client import scrape_metrics, wait_until
from certificate_authority import CertificateAuthority
from cli import Cli
from conftest import BIN, Server

EXPIRY_METRIC = "minrisk_certificate_expiry_timestamp_seconds"
DAY_SECONDS = 24 * 60 * 60


@pytest.fixture
def authority(tmp_path):
    return CertificateAuthority(tmp_path)


@pytest.fixture
def tls_factory(tmp_path, authority):
    """Starts a server with TLS and any additional `flags`, and returns it and a CLI."""
    servers = []

    def start_with_tls(*flags):
        cert, key = authority.issue_certificate("server")
        servers.append(Server(tmp_path, f"--tls-cert={cert}", f"--tls-key={key}", *flags))
        return servers[-1], Cli(BIN / "minrisk", servers[-1].address, tmp_path)

    yield start_with_tls
    for server in servers:
        assert server.stop() == 0


def is_healthy(cli, *flags):
    with cli.start(*flags, "health") as process:
        process.communicate()
    return process.returncode == 0


def get_startup_stderr(directory, *flags):
    command = [BIN / "minrisk-server", "--metrics-listen=127.0.0.1:0", *flags]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    return result.stderr


def test_only_a_client_that_trusts_the_server_ca_connects(tls_factory, authority, tmp_path):
    _, cli = tls_factory()

    assert is_healthy(cli, "--ca", authority.ca)
    assert "with TLS" in cli.get_error("--ca", CertificateAuthority(tmp_path, "other").ca, "health")
    assert "without TLS" in cli.get_error("health")


def test_mutual_tls_accepts_only_clients_signed_by_the_ca(tls_factory, authority, tmp_path):
    _, cli = tls_factory(f"--tls-client-ca={authority.ca}")
    cert, key = authority.issue_certificate("client")
    other_cert, other_key = CertificateAuthority(tmp_path, "other").issue_certificate("foreign")

    assert is_healthy(cli, "--ca", authority.ca, "--cert", cert, "--key", key)
    assert not is_healthy(cli, "--ca", authority.ca, "--cert", other_cert, "--key", other_key)
    assert not is_healthy(cli, "--ca", authority.ca)


def test_replaced_certificates_are_served_without_a_restart(tls_factory, authority, tmp_path):
    server, cli = tls_factory()
    assert scrape_metrics(server)[EXPIRY_METRIC] == pytest.approx(
        time.time() + 30 * DAY_SECONDS, abs=600
    )

    new_ca = CertificateAuthority(tmp_path, "successor")
    new_ca.issue_certificate("server", days=10)

    wait_until(lambda: is_healthy(cli, "--ca", new_ca.ca))
    assert not is_healthy(cli, "--ca", authority.ca)
    wait_until(
        lambda: (
            scrape_metrics(server)[EXPIRY_METRIC]
            == pytest.approx(time.time() + 10 * DAY_SECONDS, abs=600)
        )
    )


def test_an_invalid_certificate_is_reported_and_replaceable(tls_factory, authority, tmp_path):
    server, cli = tls_factory()

    (tmp_path / "server.crt").write_text("half a file")

    assert "holds no certificate" in server.wait_for_event("secret_unusable")["error"]
    assert scrape_metrics(server)[EXPIRY_METRIC] == 0
    authority.issue_certificate("server")
    wait_until(
        lambda: scrape_metrics(server)[EXPIRY_METRIC] > 0 and is_healthy(cli, "--ca", authority.ca)
    )


def test_invalid_certificate_files_fail_startup(authority, tmp_path):
    cert, key = authority.issue_certificate("server")

    def get_error(*flags):
        return get_startup_stderr(tmp_path, "--listen=127.0.0.1:0", *flags)

    assert "both --tls-cert and --tls-key" in get_error(f"--tls-cert={cert}")
    assert "both --tls-cert and --tls-key" in get_error(f"--tls-client-ca={authority.ca}")
    assert "--tls-key absent cannot be read" in get_error(f"--tls-cert={cert}", "--tls-key=absent")
    assert "holds no private key" in get_error(f"--tls-cert={cert}", f"--tls-key={cert}")
    assert "holds no certificate" in get_error(f"--tls-cert={key}", f"--tls-key={key}")
    assert "is not the key of" in get_error(f"--tls-cert={cert}", f"--tls-key={authority.key}")


def test_a_non_loopback_address_requires_both_tls_and_tokens(authority, tmp_path):
    cert, key = authority.issue_certificate("server")
    listen_flag = "--listen=0.0.0.0:0"

    tls_only_error = get_startup_stderr(
        tmp_path, listen_flag, f"--tls-cert={cert}", f"--tls-key={key}"
    )
    tokens_only_error = get_startup_stderr(tmp_path, listen_flag, "--admin-token-file=admin.token")

    assert "Add --admin-token-file" in tls_only_error
    assert "Add --tls-cert" in tokens_only_error
    assert "--insecure" in tls_only_error
