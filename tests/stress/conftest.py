"""The short and full modes of the stress tests, their metrics, and their server fixtures."""

import contextlib
import signal

import pytest
from conftest import cluster, postgres, pytest_configure  # noqa: F401

from .processes import MEBIBYTE, MountNamespace, Replica


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the stress tests in full mode")
    parser.addoption("--seed", type=int, default=0, help="random seed of the stress tests")


def pytest_terminal_summary(terminalreporter):
    if not terminalreporter.config.getoption("full", default=False):
        return
    terminalreporter.section("metrics")
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        if report.user_properties:
            terminalreporter.line(f"{report.head_line}: {report.outcome}")
        for name, value in report.user_properties:
            terminalreporter.line(f"    {name}: {value}")


class StressRun:
    """The mode and seed of a stress test, and the recorder of its metrics."""

    def __init__(self, config, record_property):
        self.full = config.getoption("full", default=False)
        self.seed = config.getoption("seed", default=0)
        self.record_property = record_property

    def choose_size(self, short, full):
        return full if self.full else short

    def require_full_mode(self):
        if not self.full:
            pytest.skip("only in ./dev stress")

    def record_metric(self, name, value):
        self.record_property(name, round(value, 3) if isinstance(value, float) else value)

    def check_metric(self, name, value, *, minimum=0, maximum=float("inf")):
        """Records a hardware-dependent `value`. Only full mode asserts its bounds."""
        self.record_metric(name, value)
        assert not self.full or minimum <= value <= maximum, name


@pytest.fixture
def stress(pytestconfig, record_property):
    return StressRun(pytestconfig, record_property)


@pytest.fixture
def start_server(tmp_path_factory):
    """A factory of servers, taking `Replica`'s arguments. Each must exit with 0 unless killed."""
    servers = []

    def start_instance(*flags, **options):
        servers.append(Replica(tmp_path_factory.mktemp("server"), *flags, **options))
        return servers[-1]

    yield start_instance
    surviving = [server for server in servers if server.process.returncode != -signal.SIGKILL]
    failure_logs = [
        server.log_path.read_text()[-2000:] for server in surviving if server.stop() != 0
    ]
    for server in servers:
        server.registry_path.unlink(missing_ok=True)  # Some files are gigabytes in size.
    assert failure_logs == []


@pytest.fixture(params=["sqlite", "postgres"])
def registry(request):
    """The `registry` argument for a fresh server, parametrized over the storage backends."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture
def make_mount_namespace():
    """A factory of mount namespaces, which are closed when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda script: stack.enter_context(contextlib.closing(MountNamespace(script)))


@pytest.fixture
def start_limited_server(start_server, make_mount_namespace):
    """A factory of servers that read a memory limit of `mebibytes` from a cgroup file.

    The file is a fake that the kernel does not enforce, so end the test with `check_memory_limit`.
    """

    def start_instance(mebibytes):
        namespace = make_mount_namespace(
            "mount -t tmpfs cap /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory && "
            f"echo {mebibytes * MEBIBYTE} | tee /sys/fs/cgroup/memory.max "
            "> /sys/fs/cgroup/memory/memory.limit_in_bytes"
        )
        server = start_server(namespace=namespace)
        server.cgroup_directory = namespace.get_host_path("/sys/fs/cgroup")
        assert int(server.wait_for_event("listening")["memory_bytes"]) == mebibytes * MEBIBYTE
        return server

    return start_instance
