"""Fixtures for tests that run the built executables.

MINRISK_BIN is the directory of the executables; the default is build/release/bin.
"""

import contextlib
import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc
import pytest
from cli import Cli

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MINRISK_BIN", ROOT / "build/release/bin")).resolve()
TIMEOUT_SECONDS = 30


def pytest_configure(config):
    """Generates the Python stubs before any test module imports them."""
    output_directory = tempfile.mkdtemp(prefix="minrisk-stubs-")
    config.add_cleanup(lambda: shutil.rmtree(output_directory))
    # The standard protos become top-level modules (health_pb2, status_pb2), since
    # packages named google and grpc would shadow the installed ones.
    for base, pattern in [
        ("proto", "minrisk/v1/*.proto"),
        ("proto/google/rpc", "*.proto"),
        ("proto/grpc/health/v1", "*.proto"),
        ("proto/inference", "*.proto"),
    ]:
        directory = ROOT / base
        command = [
            "protoc",
            f"-I{directory}",
            f"--python_out={output_directory}",
            f"--grpc_out={output_directory}",
            f"--plugin=protoc-gen-grpc={shutil.which('grpc_python_plugin')}",
        ]
        subprocess.run([*command, *directory.glob(pattern)], check=True)
    sys.path.insert(0, output_directory)


class Server:
    """A minrisk-server on free loopback ports, with its log in `directory`.

    `flags` are appended to its command line. `registry` defaults to a SQLite file in `directory`.
    """

    def __init__(self, directory, *flags, registry=None):
        self.registry_path = directory / "minrisk.db"
        self.registry = registry or f"sqlite:{self.registry_path}"
        self.log_path = directory / "server.log"
        self.command = [
            BIN / "minrisk-server",
            "--listen=127.0.0.1:0",
            "--http-listen=127.0.0.1:0",
            "--metrics-listen=127.0.0.1:0",
            f"--registry={self.registry}",
            *flags,
        ]
        self.start()

    def start(self):
        """Blocks until the server is listening. Each start binds new ports."""
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log)
        listening = self.wait_for_event("listening")
        self.address = listening.get("address")
        self.http_address = listening["http_address"]
        self.metrics_address = listening["metrics_address"]
        options = [("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(self.address or self.metrics_address, options)

    def wait_for_event(self, name):
        """Returns the first log record with event `name` since the last start."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            is_alive = self.process.poll() is None
            log = self.log_path.read_text()
            for line in log.splitlines(keepends=True):
                if f'"event":"{name}"' in line and line.endswith("\n"):
                    return json.loads(line)
            if not is_alive or time.monotonic() > deadline:
                self.kill()
                pytest.fail(f"the server did not log event {name}:\n{log}")
            time.sleep(0.005)

    def stop(self):
        """Sends SIGTERM, unless the process has exited, and returns its exit code."""
        self.channel.close()
        self.process.terminate()
        try:
            return self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        assert self.stop() == 0
        self.start()

    def run_sql(self, statement):
        """Executes `statement` directly on the registry database, and returns its output."""
        return run_sql(self.registry, statement)


def run_sql(location, statement):
    if not location.startswith("sqlite:"):
        return run_psql(location, statement)
    with contextlib.closing(sqlite3.connect(location.removeprefix("sqlite:"))) as file, file:
        return "\n".join("|".join(map(str, row)) for row in file.execute(statement))


def run_psql(url, statement):
    command = ["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "-c", statement]
    return subprocess.check_output([*command, url], text=True).strip()


@contextlib.contextmanager
def suspend_processes(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


class PostgresCluster:
    """A PostgreSQL server on a private Unix socket. Its databases persist across restarts."""

    def __init__(self, directory):
        self.directory = directory
        self.running = False
        self.database_counter = itertools.count()

    def start(self):
        if not self.running:
            subprocess.run([ROOT / "tests/postgres.sh", "start", self.directory], check=True)
        self.running = True

    def stop(self):
        """Stops the server without a clean shutdown, to simulate a crash."""
        if self.running:
            subprocess.run([ROOT / "tests/postgres.sh", "stop", self.directory], check=True)
        self.running = False

    @contextlib.contextmanager
    def suspend(self):
        """Suspends all server processes, so existing and new connections hang."""
        postmaster = int((self.directory / "data/postmaster.pid").read_text().split()[0])
        with suspend_processes(postmaster):  # First, so that it forks no more children.
            children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text()
            with suspend_processes(*map(int, children.split())):
                yield

    def get_url(self, database, user="minrisk"):
        return f"postgresql://{user}@/{database}?host={self.directory}"

    def create_database(self):
        self.start()
        name = f"test_{next(self.database_counter)}"
        run_psql(self.get_url("postgres"), f"CREATE DATABASE {name}")
        return self.get_url(name)


@pytest.fixture(scope="session")
def cluster():
    """The PostgreSQL server used by the `postgres` fixture. A test may stop and start it."""
    # Not under pytest's temporary directory, which only its owner can access.
    with tempfile.TemporaryDirectory(prefix="minrisk-postgres-") as directory:
        postgres_cluster = PostgresCluster(Path(directory))
        yield postgres_cluster
        postgres_cluster.stop()


@pytest.fixture
def postgres(cluster):
    """The URL of a fresh database."""
    return cluster.create_database()


@pytest.fixture
def start_server(tmp_path_factory):
    """A factory of servers, taking `flags` and `registry`. Each must exit with 0 unless killed."""
    servers = []

    def start_instance(*flags, registry=None):
        servers.append(Server(tmp_path_factory.mktemp("server"), *flags, registry=registry))
        return servers[-1]

    yield start_instance
    surviving = [instance for instance in servers if instance.process.returncode != -signal.SIGKILL]
    assert [instance.log_path.read_text() for instance in surviving if instance.stop() != 0] == []


@pytest.fixture
def server(start_server):
    """A fresh server on SQLite."""
    return start_server()


@pytest.fixture(params=["sqlite", "postgres"])
def any_server(request, start_server):
    """A fresh server, parametrized over the storage backends."""
    on_postgres = request.param == "postgres"
    return start_server(registry=request.getfixturevalue("postgres") if on_postgres else None)


@pytest.fixture
def get_startup_error(bin_dir, tmp_path):
    """A function that runs a server with MINRISK_* `variables` and returns its startup error."""

    def run_server(**variables):
        environment = os.environ | {
            "MINRISK_LISTEN": "127.0.0.1:0",
            "MINRISK_METRICS_LISTEN": "127.0.0.1:0",
            **{f"MINRISK_{name.upper()}": value for name, value in variables.items()},
        }
        result = subprocess.run(
            [bin_dir / "minrisk-server"],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            timeout=30,
        )
        assert result.returncode == 1
        return json.loads(result.stderr.splitlines()[-1])["error"]

    return run_server


@pytest.fixture(scope="session")
def bin_dir():
    return BIN


@pytest.fixture(scope="session")
def shared_data():
    """The `shared` directory next to the checkout. Its data sets are under data/."""
    directory = ROOT.parent / "shared"
    if not (directory / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return directory


@pytest.fixture
def cli(server, tmp_path):
    """The minrisk CLI, configured for a fresh server, in an empty working directory."""
    return Cli(BIN / "minrisk", server.address, tmp_path)
