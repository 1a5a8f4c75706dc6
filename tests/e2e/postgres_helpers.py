"""Shared helpers for the tests of PostgreSQL's data files, roles and locks."""

import contextlib
import subprocess

from conftest import run_psql


def create_owner(cluster, url):
    """Makes a new unprivileged role the owner of the database at `url`. Returns the role's URL."""
    name = run_psql(url, "SELECT current_database()")
    run_psql(
        url, f"CREATE ROLE {name} LOGIN PASSWORD 'secret'; ALTER DATABASE {name} OWNER TO {name}"
    )
    return cluster.get_url(name, user=f"{name}:secret")


def is_in_table_files(cluster, url, text):
    """Whether any file of the database at the superuser's `url` contains `text`."""
    run_psql(url, "CHECKPOINT")
    oid = run_psql(url, "SELECT oid FROM pg_database WHERE datname = current_database()")
    while True:
        with contextlib.suppress(FileNotFoundError):  # A rewrite has replaced the file.
            files = (cluster.directory / "data/base" / oid).iterdir()
            return any(text.encode() in file.read_bytes() for file in files)


@contextlib.contextmanager
def hold_transaction(url, query):
    """Holds the snapshot and the locks of `query`, which returns one row, throughout the block."""
    command = ["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as session:
        print(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {query};", file=session.stdin, flush=True)
        assert session.stdout.readline()
        yield
