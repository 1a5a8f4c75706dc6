import socket

import pytest
from cluster import Namespace, run_api_server
from containers import run_command
from stack import ComposeStack


def pytest_sessionstart():
    # The deployments bind fixed ports on every interface.
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("these tests require a private network namespace: run ./dev deploy")
    run_command("ip", "link", "set", "lo", "up")
    run_command("ip", "address", "add", "192.0.2.1/24", "dev", "lo")


@pytest.fixture(scope="session")
def kubeconfig(tmp_path_factory):
    with run_api_server(tmp_path_factory.mktemp("cluster")) as path:
        yield path


@pytest.fixture
def namespace(kubeconfig, tmp_path_factory):
    return Namespace(kubeconfig, tmp_path_factory.mktemp("lending"))


@pytest.fixture
def stack(tmp_path):
    return ComposeStack(tmp_path)
