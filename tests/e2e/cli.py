"""Runs the minrisk CLI as a subprocess."""

import csv
import io
import os
import pty
import subprocess
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TRAIN_COMMAND = ["train", "credit", EXAMPLES / "credit.csv", "--label", "outcome"]
TRAIN_COMMAND += ["--ignore=application_id", "--ignore=applied_on", "--ignore=sex"]
APPLICANTS = EXAMPLES / "applicants.csv"


class Cli:
    """Runs commands against the server at `address`. Paths are relative to `directory`."""

    def __init__(self, program, address, directory):
        self.program = program
        self.directory = directory
        self.environment = {**os.environ, "MINRISK_SERVER": address}

    def write_file(self, name, content):
        data = content if isinstance(content, bytes) else content.encode()
        (self.directory / name).write_bytes(data)
        return name

    def start(self, *arguments, **streams):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            [self.program, *map(str, arguments)],
            cwd=self.directory,
            env=self.environment,
            text=True,
            **{**pipes, **streams},
        )

    def __call__(self, *arguments, code=0, stdin="", **streams):
        """Runs a command, which must exit with `code`."""
        with self.start(*arguments, **streams) as process:
            stdout, stderr = process.communicate(stdin)
        assert process.returncode == code, stderr
        return subprocess.CompletedProcess(arguments, code, stdout, stderr)

    def get_rows(self, *arguments):
        return list(csv.DictReader(io.StringIO(self(*arguments).stdout)))

    def get_error(self, *arguments):
        return self(*arguments, code=1).stderr

    def run_on_terminal(self, *arguments):
        """Runs a command on a pseudo-terminal, asserts exit code 0, and returns its output."""
        master_fd, slave_fd = pty.openpty()
        output = b""
        with self.start(*arguments, stdout=slave_fd, stderr=slave_fd) as process:
            os.close(slave_fd)
            try:
                while chunk := os.read(master_fd, 4096):
                    output += chunk
            except OSError:  # Linux raises EIO once the slave end is closed.
                pass
        os.close(master_fd)
        assert process.returncode == 0, output
        return output.decode()
