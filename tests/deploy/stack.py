"""Runs the services of compose.yaml as plain processes."""

import json
import pwd
import shutil
from contextlib import contextmanager
from pathlib import Path

from containers import (
    IMAGE_ENVIRONMENT,
    IMAGE_USER,
    ROOT,
    CliClient,
    Container,
    make_owned_directory,
    run_command,
    wait_until,
)


class ComposeStack:
    """A copy of deploy/ in which setup.sh has run."""

    def __init__(self, directory):
        self.directory = directory
        self.deploy = directory / "deploy"
        ignore = shutil.ignore_patterns("secrets")
        shutil.copytree(ROOT / "deploy", self.deploy, symlinks=True, ignore=ignore)
        self.secrets = self.deploy / "compose/secrets"
        self.run_setup_script()
        config = run_command(
            "docker-compose", "config", "--format=json", cwd=self.deploy / "compose"
        )
        self.config = json.loads(config)

    def run_setup_script(self):
        return run_command(self.deploy / "compose/setup.sh")

    def read_secret(self, name):
        return (self.secrets / name).read_text().strip()

    def make_container(self, name, program, user, address):
        service = self.config["services"][name]
        command = [program, *(service["command"] or [])]
        environment = dict(service.get("environment", {}))
        container = Container(
            self.directory, command, environment, user=user, group=user, address=address
        )
        for secret in service.get("secrets", []):
            container.read_only_mounts[secret["target"]] = self.config["secrets"][secret["source"]][
                "file"
            ]
        for volume in service.get("volumes", []):
            if volume["type"] == "bind":
                container.read_only_mounts[volume["target"]] = volume["source"]
            else:
                directory = make_owned_directory(
                    self.directory / volume["source"], user, user, 0o700
                )
                container.writable_mounts[volume["target"]] = directory
        return container

    def make_minrisk_container(self, name, address="0.0.0.0"):
        container = self.make_container(name, "minrisk-server", IMAGE_USER, address)
        container.environment = IMAGE_ENVIRONMENT | container.environment
        return container

    def make_client(self, server="serve"):
        return CliClient(self.secrets / "tls.crt", self.read_secret("admin_token"), server)

    def make_prometheus_container(self):
        nobody = pwd.getpwnam("nobody").pw_uid
        return self.make_container("prometheus", "prometheus", nobody, "127.0.0.1")

    @contextmanager
    def run_postgres(self):
        """Runs Debian's PostgreSQL, initialized with the same steps as the official image."""
        bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"))
        user = pwd.getpwnam("postgres").pw_uid
        server = self.make_container("postgres", bin_directory / "postgres", user, "192.0.2.5")
        server.command += ["-h", server.address, "-k", "", "--dynamic-shared-memory-type=mmap"]
        (data,) = server.writable_mounts
        server.environment |= {"PGDATA": data, "PGHOST": "postgres"}
        server.environment["PGPASSWORD"] = self.read_secret("postgres_password")
        password = f"--pwfile={server.environment['POSTGRES_PASSWORD_FILE']}"
        server.run_command(
            bin_directory / "initdb", "--no-sync", "-EUTF8", "--auth=scram-sha-256", password
        )
        with (server.writable_mounts[data] / "pg_hba.conf").open("a") as rules:
            rules.write("host all all all scram-sha-256\n")
        server.run_psql = lambda *arguments: server.run_command(
            bin_directory / "psql", "-vON_ERROR_STOP=1", *arguments
        )
        with server:
            wait_until(lambda: server.run_command(bin_directory / "pg_isready"))
            server.run_psql("--file=/docker-entrypoint-initdb.d/database.sql")
            yield server
