"""Emulates containers as processes with the same user, mounts, environment and read-only root.

They share one loopback interface, on which each may bind its own 192.0.2.N instead of 0.0.0.0.
"""

import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.request
from dataclasses import dataclass, field, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MINRISK_BIN", ROOT / "build/release/bin")).resolve()
DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"(MINRISK_\w+)=(\S+)", DOCKERFILE))
IMAGE_USER = int(re.search(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[1])
IMAGE_FILES = {
    "/usr/local/bin/minrisk": BIN / "minrisk",
    "/usr/local/bin/minrisk-server": BIN / "minrisk-server",
    "/usr/local/bin/minrisk-ready": ROOT / "scripts/image_ready.sh",
}
# The directory does not exist if the compiler uses the system's C++ runtime.
if (RUNTIME := BIN.parent / "lib/minrisk").is_dir():
    IMAGE_FILES["/usr/local/lib/minrisk"] = RUNTIME
HOSTS = """\
127.0.0.1 localhost
192.0.2.2 serve minrisk-headless
192.0.2.3 minrisk-headless
192.0.2.4 train
192.0.2.5 postgres
"""
TIMEOUT_SECONDS = 90

TRAIN = ["train", "credit", "/examples/credit.csv", "--label=outcome"]
TRAIN += ["--ignore=application_id", "--ignore=applied_on", "--ignore=sex"]
PUT_POLICY = ["policy", "put", "lending", "/examples/policy.json"]
DECIDE = ["decide", "credit", "/examples/applicants.csv", "--policy=lending"]


def run_command(*command, **options):
    """Returns the stdout of `command`. Raises CommandError if its exit status is nonzero."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        raise CommandError(result.stdout + result.stderr)
    return result.stdout


class CommandError(Exception):
    pass


def wait_until(condition):
    """Polls `condition` and returns its first truthy result. Ignores errors until the timeout."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except CommandError, OSError, AssertionError:
            pass
        time.sleep(0.2)
    result = condition()
    assert result
    return result


def fetch_url(url, data=None, headers=None, tls=None):
    """Returns the status code and body of the HTTP response from `url`."""
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    request = urllib.request.Request(url, data, headers or {})
    try:
        response = urllib.request.build_opener(*handlers).open(request, timeout=TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


@dataclass
class Container:
    """An emulated container. The mount dicts map container paths to host paths."""

    directory: Path
    command: list = field(default_factory=list)
    environment: dict = field(default_factory=dict)
    read_only_mounts: dict = field(default_factory=dict)
    writable_mounts: dict = field(default_factory=dict)
    user: int = IMAGE_USER
    group: int = IMAGE_USER
    address: str = "0.0.0.0"

    def start(self):
        with (self.directory / f"{self.address}.log").open("a") as log:
            self.process = subprocess.Popen(
                self._make_sandbox_command(self.command), stdout=log, stderr=log
            )
        return self

    def run_command(self, *command, **options):
        """Runs `command` in the container, like `docker exec`."""
        return run_command(*self._make_sandbox_command(command), **options)

    def send_signal(self, signal_number):
        pid = self.process.pid
        os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal_number)

    def stop(self, signal_number=signal.SIGTERM):
        """Sends `signal_number` if the process is running, and returns its exit code."""
        if self.process.poll() is None:
            self.send_signal(signal_number)
        return self.process.wait(TIMEOUT_SECONDS)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGINT)
        print((self.directory / f"{self.address}.log").read_text())

    def _make_sandbox_command(self, command):
        hosts = self.directory / "hosts"
        if not hosts.exists():
            hosts.write_text(HOSTS)
        system_paths = ["/usr", "/bin", "/lib", "/lib64", "/etc/passwd", "/etc/alternatives"]
        read_only_mounts = {**IMAGE_FILES, "/etc/hosts": hosts, **self.read_only_mounts}
        argv = ["bwrap", "--cap-add", "ALL", "--proc", "/proc", "--dev", "/dev", "--dir", "/etc"]
        for path in system_paths:
            argv += ["--ro-bind-try", path, path]
        argv += ["--tmpfs", "/usr/local"]
        for flag, mounts in [("--ro-bind", read_only_mounts), ("--bind", self.writable_mounts)]:
            for inside, outside in mounts.items():
                argv += ["--dir", Path(inside).parent, flag, outside, inside]
        argv += ["--remount-ro", "/", "setpriv", "--no-new-privs", "--bounding-set=-all"]
        argv += ["--inh-caps=-all", f"--reuid={self.user}", f"--regid={self.user}"]
        argv += [f"--groups={self.group}", "env", "-i", "PATH=/usr/local/bin:/usr/bin"]
        argv += [f"{name}={value}" for name, value in self.environment.items()]
        return [str(word).replace("0.0.0.0", self.address) for word in [*argv, *command]]


@dataclass
class CliClient:
    """Runs the CLI in a separate container with examples/ mounted."""

    ca: Path
    token: str
    server: str
    flags: tuple = ()

    def __call__(self, *arguments, **options):
        settings = {"MINRISK_SERVER": f"{self.server}:50051", "MINRISK_TOKEN": self.token}
        mounts = {"/examples": ROOT / "examples", "/tls": self.ca.parent}
        settings["MINRISK_CA"] = f"/tls/{self.ca.name}"
        # Resolve a name to all of its addresses in HOSTS, without querying a DNS server.
        settings |= {"GRPC_DNS_RESOLVER": "native", "RESOLV_MULTI": "on"}
        container = Container(self.ca.parent, [], settings, mounts, user=0)
        return container.run_command("minrisk", *arguments, *self.flags, **options)

    def copy_with(self, **changes):
        return replace(self, **changes)


def make_owned_directory(path, user, group, mode):
    path.mkdir(exist_ok=True)
    os.chown(path, user, group)
    path.chmod(mode)
    return path


def make_certificate(stem, days=30):
    """Writes STEM.crt, a self-signed certificate for `serve` and 127.0.0.1, and STEM.key."""
    certificate, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={stem.name} -days {days}"
    names = "subjectAltName=DNS:serve,IP:127.0.0.1"
    run_command("openssl", *request.split(), "-addext", names, "-out", certificate, "-keyout", key)
    return certificate, key
