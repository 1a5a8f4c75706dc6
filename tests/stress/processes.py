"""Server processes and mount namespaces for the stress tests, and resource usage from /proc."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from conftest import Server

MEBIBYTE = 1 << 20
MEMORY_LIMIT_MIB = 512


class MountNamespace:
    """A mount namespace initialized by the shell `script`. The host's mounts do not change."""

    def __init__(self, script):
        if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
            pytest.skip("creating a mount namespace requires root")
        command = ["unshare", "--mount", "sh", "-c", f"{script} && echo ready && cat"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"ready\n"
        self.command_prefix = ["nsenter", f"--mount=/proc/{self.process.pid}/ns/mnt"]

    def get_host_path(self, path):
        """Returns the host path of `path` in the namespace."""
        return Path(f"/proc/{self.process.pid}/root{path}")

    def close(self):
        self.process.communicate()


class Replica(Server):
    """A server that keeps its address across restarts, and optionally runs in `namespace`."""

    def __init__(self, directory, *flags, registry=None, namespace=None):
        self.command_prefix = namespace.command_prefix if namespace else []
        self.address = None
        super().__init__(directory, *flags, registry=registry)

    def start(self):
        if self.address is None:
            self.command = [*self.command_prefix, *self.command]
        else:
            self.channel.close()
            listen_flag = f"--listen={self.address}"
            self.command = [listen_flag if "--listen=" in str(arg) else arg for arg in self.command]
        super().start()

    def get_rss_mib(self):
        """Returns the resident set size in MiB."""
        return self._read_status_mib("VmRSS")

    def get_peak_rss_mib(self):
        return self._read_status_mib("VmHWM")

    def get_cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def measure_busy_cores(self, seconds):
        """Returns the mean CPU usage, in cores, over the next `seconds`."""
        before = self.get_cpu_seconds()
        time.sleep(seconds)
        return (self.get_cpu_seconds() - before) / seconds

    def _read_status_mib(self, name):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{name}:\s+(\d+) kB", status)[1]) // 1024


def check_memory_limit(stress, server):
    """Asserts that the server's peak RSS is within the memory limit that it logged."""
    limit_mib = int(server.wait_for_event("listening")["memory_bytes"]) // MEBIBYTE
    stress.record_metric("peak RSS and limit, MiB", (server.get_peak_rss_mib(), limit_mib))
    assert server.get_peak_rss_mib() <= limit_mib, "peak RSS exceeds the memory limit"


def measure_wait(condition):
    start = time.monotonic()
    while not condition():
        assert time.monotonic() - start < 60
        time.sleep(0.005)
    return time.monotonic() - start
