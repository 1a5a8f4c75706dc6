"""Load generators, and measurement of the server CPU time per call."""

import re
import statistics
import struct
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import grpc

from bench.programs import run_program
from bench.serving import Server

IN_FLIGHT = 64
INFERENCE = "/minrisk.v1.InferenceService/"


@dataclass(frozen=True)
class GrpcLoad:
    """Sends `messages` round-robin over one gRPC connection."""

    server: Server
    method: str
    messages: Sequence[bytes]
    in_flight: int = IN_FLIGHT
    token: str = ""

    def send_calls(self, call_count: int) -> None:
        self._run_grpc_load(call_count, "stream" if self._is_stream() else "unary", self.in_flight)

    def measure_latencies(self, call_count: int, calls_per_second: int) -> list[float]:
        """Returns microseconds since each scheduled send time, avoiding coordinated omission."""
        return list(map(float, self._run_grpc_load(call_count, "rate", calls_per_second).split()))

    def fetch_responses(self, count: int) -> list[bytes]:
        """Returns the responses to the first `count` messages, using a standard gRPC client."""
        metadata = (("authorization", f"Bearer {self.token}"),) if self.token else ()
        messages = self.messages[:count]
        with grpc.insecure_channel(self.server.address, [("grpc.enable_http_proxy", 0)]) as channel:
            if self._is_stream():
                stream: grpc.StreamStreamMultiCallable[bytes, bytes]
                stream = channel.stream_stream(self.method)
                return list(stream(iter(messages), 60, metadata))
            call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(self.method)
            return [call(message, 60, metadata) for message in messages]

    def get_messages(self, call_count: int) -> Iterable[bytes]:
        return self.messages[:call_count]

    def _is_stream(self) -> bool:
        return self.method.endswith("Stream")

    def _run_grpc_load(self, call_count: int, mode: str, mode_argument: int) -> str:
        with NamedTemporaryFile() as file:
            file.writelines(struct.pack("I", len(m)) + m for m in self.get_messages(call_count))
            file.flush()
            target_arguments = [self.server.address, self.method, file.name]
            return run_program(
                "grpc-load", *target_arguments, call_count, mode, mode_argument, self.token
            )


@dataclass(frozen=True)
class HttpLoad:
    """Posts the JSON `body` over IN_FLIGHT HTTP/1.1 connections, one call in flight on each."""

    server: Server
    path: str
    body: str

    @property
    def url(self) -> str:
        return f"http://{self.server.http_address}{self.path}"

    def send_calls(self, call_count: int) -> None:
        with NamedTemporaryFile() as file:
            Path(file.name).write_text(self.body)
            flags = [
                "--h1",
                f"-n{call_count}",
                f"-c{IN_FLIGHT}",
                "-Hcontent-type: application/json",
            ]
            command = ["h2load", *flags, f"-d{file.name}", self.url]
            output = subprocess.check_output(command, text=True, timeout=60)
        if not re.search(rf"status codes: {call_count} 2xx", output):
            raise SystemExit(f"Calls to {self.url} failed:\n{output}")


# `send_calls` makes `call_count` calls, and exits the benchmark if one fails.
Load = GrpcLoad | HttpLoad


def measure_microseconds_per_call(load: Load, call_count: int) -> float:
    start_seconds = load.server.get_cpu_seconds()
    load.send_calls(call_count)
    return (load.server.get_cpu_seconds() - start_seconds) * 1e6 / call_count


def calibrate_call_count(load: Load, seconds: float) -> int:
    """Returns the number of calls that use `seconds` of server CPU time. Warms up the server."""
    call_count = IN_FLIGHT
    for fraction in (0.5, 1):
        call_count = max(
            IN_FLIGHT,
            round(fraction * seconds * 1e6 / measure_microseconds_per_call(load, call_count)),
        )
    return call_count


def measure_cpu_costs(
    loads: Mapping[str, Load], round_count: int, seconds: float
) -> dict[str, float]:
    """Returns the median server CPU microseconds per call of each load.

    The loads are interleaved in short rounds, so that system noise affects all of them equally.
    """
    call_counts = {name: calibrate_call_count(load, seconds) for name, load in loads.items()}
    round_results = [
        {
            name: measure_microseconds_per_call(load, call_counts[name])
            for name, load in loads.items()
        }
        for _ in range(round_count)
    ]
    return {name: statistics.median(result[name] for result in round_results) for name in loads}
