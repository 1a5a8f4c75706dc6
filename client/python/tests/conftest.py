"""Real servers for the tests. MINRISK_BIN is the directory of the binaries."""

import json
import os
import subprocess
import time
import uuid
from pathlib import Path

import pandas as pd
import pytest

import minrisk

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("MINRISK_BIN", ROOT / "build/release/bin"))
EXAMPLES = ROOT / "examples"

for variable in ("SERVER", "TOKEN", "CA", "CERT", "KEY", "PLAINTEXT"):
    os.environ.pop(f"MINRISK_{variable}", None)


class Server:
    """A server on a free loopback port, which it keeps across restarts."""

    def __init__(self, directory, *flags):
        self.log = directory / "server.log"
        self.flags = [f"--registry=sqlite:{directory}/minrisk.db", *flags]
        self.address = "127.0.0.1:0"
        self.start()

    def start(self):
        addresses = [f"--listen={self.address}", "--metrics-listen=127.0.0.1:0"]
        with self.log.open("w") as log:
            command = [BIN / "minrisk-server", *addresses, *self.flags]
            self.process = subprocess.Popen(command, stderr=log)
        for _ in range(3000):
            for line in self.log.read_text().splitlines(keepends=True):
                if '"event":"listening"' in line and line.endswith("\n"):
                    self.address = json.loads(line)["address"]
                    return
            if self.process.poll() is not None:
                break
            time.sleep(0.01)
        self.kill()
        pytest.fail(f"the server did not start:\n{self.log.read_text()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def run_cli(self, *arguments):
        environment = os.environ | {"MINRISK_SERVER": self.address}
        return subprocess.check_output([BIN / "minrisk", *arguments], env=environment, text=True)


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    servers = []

    def start_new_server(*flags):
        servers.append(Server(tmp_path_factory.mktemp("server"), *flags))
        return servers[-1]

    yield start_new_server
    for server in servers:
        server.kill()


@pytest.fixture(scope="session")
def server(start_server):
    return start_server()


@pytest.fixture(scope="session")
def loans():
    return pd.read_csv(EXAMPLES / "credit.csv", index_col="application_id")


@pytest.fixture
def applicants():
    return pd.read_csv(EXAMPLES / "applicants.csv", index_col="application_id")


@pytest.fixture(scope="session")
def client(server, loans):
    """Its server has the models `credit` and `mixture` and the policies `lending`, `by_amount`."""
    with minrisk.Client(server.address) as client:
        options = {"label": "outcome", "ignore": ["applied_on", "sex"]}
        client.train("credit", loans, **options)
        settings = {"components": 2, "covariance": "diagonal"}
        client.train("mixture", loans[:1000], family="gmm", settings=settings, **options)
        for name, file in [("lending", "policy.json"), ("by_amount", "policy_by_amount.json")]:
            client.put_policy(name, json.loads((EXAMPLES / file).read_text()))
        yield client


@pytest.fixture
def name():
    """A unique model or policy name."""
    return f"m{uuid.uuid4().hex}"
