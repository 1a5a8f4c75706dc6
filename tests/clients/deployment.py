"""A real server with the tests' models, in plaintext, with TLS and tokens, or with mutual TLS."""

import json
import os
import secrets
import subprocess
import time
from pathlib import Path

TEST_DIRECTORY = Path(__file__).resolve().parent
ROOT = TEST_DIRECTORY.parents[1]
BIN = Path(os.environ.get("MINRISK_BIN", ROOT / "build/release/bin")).resolve()
TIMEOUT_SECONDS = 60


def make_environment(settings):
    """Returns `os.environ` with its MINRISK_* variables replaced by `settings`."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("MINRISK_")
    }
    return inherited | {
        f"MINRISK_{k.upper()}": str(v) for k, v in settings.items() if v is not None
    }


def run_command(*command, **options):
    """Returns the stdout of `command`, and asserts that it succeeds."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def make_certificates(directory):
    """Creates the CAs `ca` and `untrusted_ca`, and `server` and `client`, which `ca` signs."""
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-days", "1"]
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name, flags in {
        "ca": [],
        "untrusted_ca": [],
        "server": [*signed, "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"],
        "client": signed,
    }.items():
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        run_command(*request, "-subj", f"/CN={name}", *files, *flags, cwd=directory)


class Deployment:
    """`security` is "plaintext", "tls" or "mutual_tls". `settings` are those of an admin."""

    def __init__(self, directory, security="plaintext", address="127.0.0.1:0"):
        self.directory = directory
        self.settings = {"server": address}
        self.flags = ["--metrics-listen=127.0.0.1:0", "--registry=sqlite:minrisk.db"]
        if security != "plaintext":
            make_certificates(directory)
            self.settings |= {"ca": directory / "ca.crt", "token": secrets.token_hex()}
            (directory / "admin").write_text(self.settings["token"])
            self.flags += ["--tls-cert=server.crt", "--tls-key=server.key"]
            self.flags += ["--admin-token-file=admin"]
        if security == "mutual_tls":
            self.settings |= {"cert": directory / "client.crt", "key": directory / "client.key"}
            self.flags += ["--tls-client-ca=ca.crt"]

    def __enter__(self):
        self.start()
        try:
            self.train_model()
            self.run_cli("policy", "put", "lending", TEST_DIRECTORY / "policy.json")
            if "token" in self.settings:
                secret = self.run_cli("token", "create", "backend", "--role=decide").strip()
                self.tokens = {"decide": secret, "unknown": secrets.token_hex(), None: None}
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        """Returns once the server listens, on the same address after a restart."""
        log = self.directory / "server.log"
        command = [BIN / "minrisk-server", f"--listen={self.settings['server']}", *self.flags]
        with log.open("w") as out:
            self.process = subprocess.Popen(
                command, cwd=self.directory, env=make_environment({}), stderr=out
            )
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            for line in log.read_text().splitlines(keepends=True):
                if '"event":"listening"' in line and line.endswith("\n"):
                    self.settings["server"] = json.loads(line)["address"]
                    return
            time.sleep(0.01)
        self.process.kill()
        raise AssertionError(f"the server did not start:\n{log.read_text()}")

    def stop(self):
        self.process.terminate()
        self.process.wait(TIMEOUT_SECONDS)

    def run_cli(self, *arguments):
        return run_command(BIN / "minrisk", *arguments, env=make_environment(self.settings))

    def train_model(self):
        """Trains a new live version of `loans`, the model that oracle.py implements."""
        flags = ["--family=naive_bayes", "--textbook", "--categorical=term", "--promote"]
        self.run_cli("train", "loans", TEST_DIRECTORY / "loans.csv", "--label=outcome", *flags)

    def override_settings(self, overrides):
        """Returns `settings` with `overrides`, which name tokens by kind and files by file name."""
        settings = dict(self.settings)
        for name, value in overrides.items():
            settings[name] = (
                self.tokens[value] if name == "token" else value and self.directory / value
            )
        return settings
