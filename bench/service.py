"""Compares the server CPU time of Decide with an empty handler and with Decide's variants."""

import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

import minrisk
from bench.calls import make_table
from bench.loads import INFERENCE, GrpcLoad, measure_cpu_costs
from bench.programs import BIN
from bench.report import Comparison
from bench.serving import Server, pin_to_core, run_minrisk_server, run_server, select_two_cores
from minrisk._options import generate_request_id
from minrisk.v1 import access_pb2, access_pb2_grpc, decision_log_pb2, decision_log_pb2_grpc
from minrisk.v1 import inference_pb2 as api

EXAMPLES = Path(__file__).parents[1] / "examples"
ROW_COUNT = 1_000
CHECKED_ROWS = 100
ROUND_COUNT = 25
ROUND_SECONDS = 0.15
CALLS_PER_SECOND = 10_000
LATENCY_ROUNDS = 15
LATENCY_CALLS = 5_000
DECIDE = INFERENCE + "Decide"


@dataclass(frozen=True)
class RequestIdLoad(GrpcLoad):
    """A load that sets a unique `request_id` in each call."""

    generate_id: Callable[[], str] = generate_request_id

    def get_messages(self, call_count: int) -> Iterable[bytes]:
        for message in islice(cycle(self.messages), call_count):
            yield message + api.DecideRequest(request_id=self.generate_id()).SerializeToString()


def train_default_model(client: minrisk.Client) -> dict[str, Any]:
    """Trains on the example table as in the README, and returns the serialized model."""
    table = pd.read_csv(EXAMPLES / "credit.csv")
    client.train("trained", table, label="outcome", audit=["sex"], progress=False)
    return client.export_model("trained")


def put_example_policy(client: minrisk.Client) -> None:
    client.put_policy("lending", json.loads((EXAMPLES / "policy.json").read_text()))


def read_applicants(count: int) -> pd.DataFrame:
    """Returns the first `count` rows of the example table, with the columns of applicants.csv."""
    fields = pd.read_csv(EXAMPLES / "applicants.csv").columns
    frame = pd.read_csv(EXAMPLES / "credit.csv", nrows=count)[fields]
    return frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))


def make_decide_requests(frame: pd.DataFrame, model: str, **fields: Any) -> list[api.DecideRequest]:
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [api.DecideRequest(model=model, policy="lending", row=row, **fields) for row in rows]


def create_token(client: minrisk.Client) -> str:
    request = access_pb2.CreateTokenRequest(name="caller", role=access_pb2.ROLE_DECIDE)
    stub = access_pb2_grpc.AccessServiceStub(client.channel)
    return stub.CreateToken(request, metadata=client.metadata).secret


def enable_decision_log(client: minrisk.Client) -> None:
    request = decision_log_pb2.SetLoggingRequest(model="credit", enabled=True)
    request.retention.FromSeconds(86_400)
    decision_log_pb2_grpc.DecisionLogServiceStub(client.channel).SetLogging(request)


def start_loads(stack: ExitStack, core: int, temp_directory: Path) -> dict[str, GrpcLoad]:
    """Uses separate servers for authentication and logging, to isolate their overhead."""
    secret = secrets.token_hex(16)
    (temp_directory / "admin.token").write_text(secret)

    def start_server(name: str, *flags: str) -> tuple[Server, minrisk.Client]:
        server = stack.enter_context(run_minrisk_server(core, temp_directory / name, *flags))
        return server, stack.enter_context(minrisk.Client(token=secret if flags else ""))

    plain, client = start_server("plain")
    authenticated, admin = start_server(
        "authenticated", f"--admin-token-file={temp_directory / 'admin.token'}"
    )
    logged, logged_client = start_server("logged")
    empty = stack.enter_context(
        run_server([BIN / "empty-server"], core, temp_directory / "empty.log")
    )
    model = train_default_model(client)
    for target in (client, admin, logged_client):
        target.import_model("credit", model)
        put_example_policy(target)
    enable_decision_log(logged_client)

    frame = read_applicants(ROW_COUNT)

    def serialize_requests(**fields: bool) -> list[bytes]:
        return [
            message.SerializeToString()
            for message in make_decide_requests(frame, "credit", **fields)
        ]

    def make_batch_load(**fields: Any) -> GrpcLoad:
        request = api.DecideBatchRequest(
            model="credit", policy="lending", rows=make_table(frame), **fields
        )
        return GrpcLoad(plain, DECIDE + "Batch", [request.SerializeToString()], in_flight=4)

    streamed = [
        api.DecideStreamRequest(request=message)
        for message in make_decide_requests(frame, "credit")
    ]
    return {
        "plain": GrpcLoad(plain, DECIDE, serialize_requests()),
        "empty": GrpcLoad(empty, DECIDE, serialize_requests()),
        "unmonitored": GrpcLoad(plain, DECIDE, serialize_requests(unmonitored=True)),
        "reasons": GrpcLoad(plain, DECIDE, serialize_requests(with_reasons=True)),
        "token": GrpcLoad(authenticated, DECIDE, serialize_requests(), token=create_token(admin)),
        "logged": RequestIdLoad(logged, DECIDE, serialize_requests()),
        "random ids": RequestIdLoad(
            logged, DECIDE, serialize_requests(), generate_id=lambda: uuid4().hex
        ),
        "stream": GrpcLoad(plain, DECIDE + "Stream", [m.SerializeToString() for m in streamed]),
        "batch": make_batch_load(),
        "unmonitored batch": make_batch_load(unmonitored=True),
    }


def check_responses(loads: dict[str, GrpcLoad]) -> None:
    """Checks that each variant returns the batch's posteriors and has its feature enabled."""
    responses = {
        name: list(map(api.DecideResponse.FromString, loads[name].fetch_responses(CHECKED_ROWS)))
        for name in ("plain", "unmonitored", "reasons", "token", "logged")
    }
    streamed = loads["stream"].fetch_responses(CHECKED_ROWS)
    responses["stream"] = [
        api.DecideStreamResponse.FromString(message).response for message in streamed
    ]
    first_class = api.DecideBatchResponse.FromString(
        loads["batch"].fetch_responses(1)[0]
    ).posterior[0]
    for variant in responses.values():
        posteriors = [response.posterior[first_class.name] for response in variant]
        expected = first_class.numbers.values[:CHECKED_ROWS]
        np.testing.assert_allclose(posteriors, expected, rtol=0, atol=1e-9)
    assert any(response.reasons for response in responses["reasons"])
    assert all(response.decision_id for response in responses["logged"])


def compare_latency(minrisk_load: GrpcLoad, empty: GrpcLoad) -> Iterator[Comparison]:
    rounds = [
        [load.measure_latencies(LATENCY_CALLS, CALLS_PER_SECOND) for load in (minrisk_load, empty)]
        for _ in range(LATENCY_ROUNDS)
    ]
    for percentile, target in [(50, None), (99, 1 / 1.25)]:
        minrisk_result, reference_result = np.median(
            np.percentile(rounds, percentile, axis=2), axis=0
        )
        workload = f"Decide, {CALLS_PER_SECOND:,} a second"
        yield Comparison(
            workload,
            f"µs, p{percentile}",
            minrisk_result,
            "an empty handler",
            reference_result,
            target,
        )


def run_suite(temp_directory: Path) -> Iterator[Comparison]:
    server_core, client_core = select_two_cores()
    with ExitStack() as stack:
        loads = start_loads(stack, server_core, temp_directory)
        check_responses(loads)
        stack.enter_context(pin_to_core(client_core))
        yield from compare_latency(loads["plain"], loads["empty"])
        cpu_costs = measure_cpu_costs(loads, ROUND_COUNT, ROUND_SECONDS)
    for workload, minrisk_key, reference, reference_key, target in [
        ("Decide", "plain", "an empty handler", "empty", 0.8),
        ("Decide, with reasons", "reasons", "plain Decide", "plain", 0.8),
        ("Decide, with a token", "token", "plain Decide", "plain", 0.95),
        ("Decide, logged", "logged", "plain Decide", "plain", 0.5),
        ("Decide, logged, random ids", "random ids", "plain Decide", "plain", 0.5),
        ("DecideStream, a row", "stream", "plain Decide", "plain", 2.5),
        ("Decide, counted for drift", "plain", "not counted", "unmonitored", None),
        (
            f"{ROW_COUNT:,} rows, counted for drift",
            "batch",
            "not counted",
            "unmonitored batch",
            None,
        ),
    ]:
        yield Comparison(
            workload,
            "CPU µs a call",
            cpu_costs[minrisk_key],
            reference,
            cpu_costs[reference_key],
            target,
        )
