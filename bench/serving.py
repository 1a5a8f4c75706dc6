"""Starts servers pinned to a core, and measures their CPU time."""

import ctypes
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.programs import BIN

STARTUP_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Server:
    pid: int
    address: str
    http_address: str = ""

    def get_cpu_seconds(self) -> float:
        """Returns the user and system time of all threads of the process and its descendants."""
        return sum(map(get_process_cpu_seconds, list_process_tree(self.pid)))


def get_process_cpu_seconds(pid: int) -> float:
    """Returns the CPU time of `pid` with nanosecond resolution; that of /proc is 10 ms."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def list_process_tree(pid: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # The process has exited.
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    tree_pids = [pid]
    for tree_pid in tree_pids:
        tree_pids.extend(children.get(tree_pid, []))
    return tree_pids


def select_two_cores() -> tuple[int, int]:
    """Returns the server's core and the client's core."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise SystemExit("This suite requires two cores: one each for the server and the client.")
    return cores[0], cores[-1]


@contextmanager
def pin_to_core(core: int | None) -> Iterator[None]:
    """Pins this process, and subprocesses started in the context, to `core` unless it is None."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores if core is None else {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def read_logged_addresses(log: Path) -> list[str]:
    """Returns the addresses in the `listening` event of `log`, or [] if there is none yet."""
    for line in log.read_text().splitlines(keepends=True):
        if '"event":"listening"' in line and line.endswith("\n"):
            event = json.loads(line)
            return [event["address"], event.get("http_address", "")]
    return []


@contextmanager
def run_server(
    command: Sequence[object],
    core: int | None,
    log: Path,
    find_addresses: Callable[[Path], list[str]] = read_logged_addresses,
) -> Iterator[Server]:
    """Runs `command` in the directory of `log`, and waits until `find_addresses` returns any."""
    with pin_to_core(core), log.open("w") as output:
        argv = list(map(str, command))
        process = subprocess.Popen(argv, cwd=log.parent, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while not (addresses := find_addresses(log)):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"A server did not start:\n{log.read_text()}")
            time.sleep(0.005)
        yield Server(process.pid, *addresses)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def run_minrisk_server(core: int | None, directory: Path, *flags: str) -> Iterator[Server]:
    """Runs minrisk-server with its registry in `directory`, and sets MINRISK_SERVER to it."""
    directory.mkdir(exist_ok=True)
    command = [
        BIN / "minrisk-server",
        "--listen=127.0.0.1:0",
        "--metrics-listen=127.0.0.1:0",
        f"--registry=sqlite:{directory / 'minrisk.db'}",
    ]
    with run_server([*command, *flags], core, directory / "minrisk-server.log") as server:
        os.environ["MINRISK_SERVER"] = server.address
        yield server
