"""Tests compose.yaml, its secrets, and the image's health check."""

import json
import signal
from pathlib import Path

import pytest
import yaml
from containers import DECIDE, PUT_POLICY, TRAIN, CommandError, fetch_url, wait_until
from stack import ComposeStack


def test_compose_publishes_ports_only_on_loopback_and_contains_no_secret(stack):
    services = stack.config["services"].values()
    ports = [
        (p["host_ip"], p["published"]) for service in services for p in service.get("ports", [])
    ]
    assert sorted(ports) == [("127.0.0.1", "3000"), ("127.0.0.1", "50051")]
    config = json.dumps(stack.config["services"])
    assert "insecure" not in config.lower()
    assert not any(stack.read_secret(name) in config for name in stack.config["secrets"])


def test_setup_generates_unique_private_secrets_and_is_idempotent(stack, tmp_path_factory):
    secrets = {name: stack.read_secret(name) for name in stack.config["secrets"]}
    other = ComposeStack(tmp_path_factory.mktemp("other"))
    assert all(other.read_secret(name) != secret for name, secret in secrets.items())
    assert stack.secrets.stat().st_mode & 0o077 == 0
    stack.run_setup_script()
    assert {name: stack.read_secret(name) for name in secrets} == secrets


def test_grafana_is_provisioned_with_password_dashboard_and_data_source(stack):
    grafana = stack.make_container("grafana", "grafana", 472, "127.0.0.1")
    files = {
        inside: Path(outside).read_text() for inside, outside in grafana.read_only_mounts.items()
    }
    assert grafana.environment["GF_SECURITY_ADMIN_PASSWORD__FILE"] in files
    dashboard = Path(grafana.environment["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert json.loads(files[str(dashboard)])["panels"]
    providers = yaml.safe_load(files["/etc/grafana/provisioning/dashboards/minrisk.yml"])
    assert providers["providers"][0]["options"]["path"] == str(dashboard.parent)
    sources = yaml.safe_load(files["/etc/grafana/provisioning/datasources/minrisk.yml"])
    assert sources["datasources"][0]["url"] == "http://prometheus:9090"


def test_serve_service_decides_with_a_model_trained_by_the_train_service(stack):
    admin = stack.make_client("127.0.0.1")
    with (
        stack.run_postgres(),
        stack.make_minrisk_container("serve", "127.0.0.1"),
        stack.make_minrisk_container("train", "192.0.2.4"),
    ):
        wait_until(lambda: admin(*PUT_POLICY))
        admin(*TRAIN)
        assert "approve" in admin(*DECIDE)


@pytest.mark.parametrize("name", ["serve", "train"])
def test_image_health_check_passes_only_while_the_server_is_ready(stack, name):
    server = stack.make_minrisk_container(name)
    server.command.append("--shutdown-delay=60")
    with pytest.raises(CommandError, match="refused"):
        server.run_command("minrisk-ready")
    with stack.run_postgres(), server:
        wait_until(lambda: server.run_command("minrisk-ready") == "")
        server.send_signal(signal.SIGTERM)
        wait_until(lambda: fetch_url("http://127.0.0.1:9464/readyz")[0] == 503)
        with pytest.raises(CommandError, match=r"^$"):  # A response, not a connection error.
            server.run_command("minrisk-ready")
        server.stop(signal.SIGKILL)
