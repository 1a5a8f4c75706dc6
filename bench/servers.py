"""Compares the CPU time per call of minrisk and other model servers at their best settings."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.naive_bayes import GaussianNB

import minrisk
from bench import load_cases, reference_servers, references
from bench.load_cases import LoadCase
from bench.loads import Load, measure_cpu_costs
from bench.programs import BIN
from bench.reference_servers import BATCHING, ENGINES
from bench.references import Array
from bench.report import Comparison
from bench.service import put_example_policy
from bench.serving import Server, pin_to_core, run_minrisk_server, run_server, select_two_cores
from minrisk.sklearn import convert

SINGLE_ROWS = 256
BATCH_ROWS = 1_000
BATCHES = 8
PILOT_SECONDS = 0.2
ROUND_COUNT = 7
ROUND_SECONDS = 0.3
ENGINE_NAMES = {"sklearn": "scikit-learn", "onnx": "ONNX Runtime"}
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}
UNIT = "CPU µs a call"

LoadCaseFactory = Callable[[Server, str, Any], LoadCase]


@dataclass(frozen=True)
class ServerSet:
    """Every server loads `classifier`. minrisk also has a default model of the same rows."""

    classifier: Any
    client: minrisk.Client
    server: Server
    empty_server: Server
    triton: Server
    mlserver: Server
    grpcio: Server

    def make_minrisk_load(self, make_case: LoadCaseFactory, model: str, rows: Array) -> Load:
        """Verifies `make_case` against scikit-learn, and `model` against the Python client."""
        first_block = rows[0] if rows.ndim == 3 else rows
        references.assert_close(
            make_case(self.server, "imported", rows).p_bad, self.compute_expected(first_block)
        )
        load_case = make_case(self.server, model, rows)
        client_p_bad = self.client.predict(model, load_cases.make_frame(first_block))["p_bad"]
        references.assert_close(client_p_bad, load_case.p_bad)
        return load_case.load

    def make_reference_load(
        self, make_case: LoadCaseFactory, server: Server, model: str, rows: Array
    ) -> Load:
        dtype = ENGINES[model.partition("-")[0]]
        load_case = make_case(server, model, rows.astype(dtype))
        expected = self.compute_expected(rows[0] if rows.ndim == 3 else rows)
        np.testing.assert_allclose(load_case.p_bad, expected, rtol=0, atol=TOLERANCES[dtype])
        return load_case.load

    def compute_expected(self, rows: Array) -> Array:
        return np.asarray(self.classifier.predict_proba(rows)[:, load_cases.BAD])

    def select_best_load(
        self, name: str, make_case: LoadCaseFactory, server: Server, rows: Array
    ) -> dict[str, Load]:
        """Returns the load of the fastest engine and batching mode in a short pilot run."""
        loads = {
            f"{name}, {ENGINE_NAMES[engine]}" + (", merging" if batching == "batched" else ""): (
                self.make_reference_load(make_case, server, f"{engine}-{batching}", rows)
            )
            for engine in ENGINES
            for batching in BATCHING
        }
        pilot_costs = measure_cpu_costs(loads, round_count=2, seconds=PILOT_SECONDS)
        fastest = min(pilot_costs, key=pilot_costs.__getitem__)
        return {fastest: loads[fastest]}

    def make_grpc_reference_loads(self, blocks: Array) -> dict[str, Load]:
        return (
            self.select_best_load("Triton", load_cases.make_model_infer_case, self.triton, blocks)
            | self.select_best_load(
                "MLServer", load_cases.make_model_infer_case, self.mlserver, blocks
            )
            | {
                f"grpcio, {name}": self.make_reference_load(
                    load_cases.make_raw_array_case, self.grpcio, engine, blocks
                )
                for engine, name in ENGINE_NAMES.items()
            }
        )


def compare_single_rows(servers: ServerSet) -> Iterator[Comparison]:
    blocks = references.draw_rows(SINGLE_ROWS, seed=2)[:, np.newaxis]
    reference_loads = servers.make_grpc_reference_loads(blocks)
    minrisk_load = servers.make_minrisk_load(load_cases.make_decide_case, "default", blocks)
    cpu_costs = measure_cpu_costs(
        {"minrisk": minrisk_load} | reference_loads, ROUND_COUNT, ROUND_SECONDS
    )
    for reference, target in zip(reference_loads, [2, 15, 15, None], strict=True):
        yield Comparison(
            "Decide, 20 numbers",
            UNIT,
            cpu_costs["minrisk"],
            reference,
            cpu_costs[reference],
            target,
        )


def compare_batches(servers: ServerSet) -> Iterator[Comparison]:
    blocks = references.draw_rows(BATCHES * BATCH_ROWS, seed=2).reshape(BATCHES, BATCH_ROWS, -1)
    reference_loads = servers.make_grpc_reference_loads(blocks)
    minrisk_loads = {
        f"{method}, {BATCH_ROWS:,} rows, {family}": servers.make_minrisk_load(
            make_case, model, blocks
        )
        for family, model in [("naive_bayes", "imported"), ("scorecard", "default")]
        for method, make_case in [
            ("PredictBatch", load_cases.make_predict_batch_case),
            ("ModelInfer", load_cases.make_model_infer_case),
        ]
    }
    workload, load = next(iter(minrisk_loads.items()))
    baseline_load = {"an empty handler": replace(load, server=servers.empty_server)}
    cpu_costs = measure_cpu_costs(
        minrisk_loads | reference_loads | baseline_load, ROUND_COUNT, ROUND_SECONDS
    )
    yield Comparison(
        workload, UNIT, cpu_costs[workload], "an empty handler", cpu_costs["an empty handler"], None
    )
    fastest = min(reference_loads, key=cpu_costs.__getitem__)
    for workload in minrisk_loads:
        target = 5 if workload.endswith("naive_bayes") else None
        yield Comparison(workload, UNIT, cpu_costs[workload], fastest, cpu_costs[fastest], target)


def compare_http(servers: ServerSet) -> Iterator[Comparison]:
    row = references.draw_rows(1, seed=2)
    reference_loads = servers.select_best_load(
        "MLServer", load_cases.make_http_model_infer_case, servers.mlserver, row
    )
    minrisk_loads = {
        "Decide over HTTP": servers.make_minrisk_load(
            load_cases.make_http_decide_case, "default", row
        ),
        "a row by Open Inference REST": servers.make_minrisk_load(
            load_cases.make_http_model_infer_case, "default", row
        ),
    }
    cpu_costs = measure_cpu_costs(minrisk_loads | reference_loads, ROUND_COUNT, ROUND_SECONDS)
    (reference,) = reference_loads
    for workload in minrisk_loads:
        yield Comparison(workload, UNIT, cpu_costs[workload], reference, cpu_costs[reference], 10)


def run_suite(temp_directory: Path) -> Iterator[Comparison]:
    core, client_core = select_two_cores()
    rows, labels = references.make_labelled_rows()
    classifier = GaussianNB().fit(rows, labels)
    directory = temp_directory / "servers"
    with ExitStack() as stack:
        enter = stack.enter_context
        server = enter(run_minrisk_server(core, directory, "--http-listen=127.0.0.1:0"))
        client = enter(minrisk.Client())
        put_example_policy(client)
        imported_model = convert(classifier, features=references.FEATURES) | {
            "classes": references.CLASSES
        }
        client.import_model("imported", imported_model)
        table = load_cases.make_frame(rows).assign(y=np.take(references.CLASSES, labels))
        client.train("default", table, label="y", progress=False)
        reference_servers.store_model(classifier, directory)
        servers = ServerSet(
            classifier,
            client,
            server=server,
            empty_server=enter(run_server([BIN / "empty-server"], core, directory / "empty.log")),
            triton=enter(reference_servers.run_triton_server(core, directory)),
            mlserver=enter(reference_servers.run_mlserver(core, directory)),
            grpcio=enter(reference_servers.run_grpcio_server(core, directory)),
        )
        enter(pin_to_core(client_core))
        yield from compare_single_rows(servers)
        yield from compare_batches(servers)
        yield from compare_http(servers)
