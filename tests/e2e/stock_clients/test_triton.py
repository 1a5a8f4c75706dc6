"""tritonclient and perf_analyzer, with their default settings."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from api_client import call_rpc, make_loans, make_table, scrape_metrics, train_model
from lending_plugin import INPUTS, POLICY, convert_to_list, stack_columns
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

pytest_plugins = ["lending_plugin"]


def make_triton_inputs(library, arrays):
    return [
        library.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array
        )
        for name, array in arrays.items()
    ]


def test_tritonclient_receives_the_native_outputs(expected, transport, address):
    library = getattr(tritonclient, transport)
    as_json = {"as_json": True} if transport == "grpc" else {}
    with library.InferenceServerClient(address) as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        assert client.is_model_ready("credit", "1")
        assert not client.is_model_ready("debit")
        assert client.get_server_metadata(**as_json)["name"] == "minrisk"
        metadata = client.get_model_metadata("credit@live", **as_json)
        assert [each["name"] for each in metadata["inputs"]] == ["home", "income"]

        inputs = make_triton_inputs(library, INPUTS)
        result = client.infer("credit", inputs, parameters=POLICY)
        assert {name: convert_to_list(result.as_numpy(name)) for name in expected} == expected

        with pytest.raises(InferenceServerException, match='need the parameter "policy"'):
            client.infer("credit", inputs, outputs=[library.InferRequestedOutput("action")])


def test_tritonclient_predicts_a_large_matrix(server, transport, address):
    columns = make_loans()
    train_model(
        server, rows=make_table(outcome=columns["outcome"], a=columns["income"], b=range(200))
    )
    matrix = np.random.default_rng(0).normal(50, 20, (50_000, 2))
    native = call_rpc(
        server, "PredictBatch", model="credit", rows=make_table(a=matrix[:, 0], b=matrix[:, 1])
    )
    library = getattr(tritonclient, transport)
    with library.InferenceServerClient(address) as client:
        result = client.infer(
            "credit",
            make_triton_inputs(library, {"input-0": matrix}),
            parameters={"columns": "a,b"},
        )
    assert result.as_numpy("posterior").tolist() == stack_columns(native.posterior)


# perf_analyzer sends request parameters only over gRPC.
@pytest.mark.parametrize(
    ("transport", "with_policy"), [("grpc", True), ("grpc", False), ("http", False)]
)
@pytest.mark.usefixtures("expected")
def test_perf_analyzer_measures_throughput(server, transport, address, with_policy, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps({"data": [{"income": [41.5], "home": ["own"]}]}))
    program = Path(shutil.which("perf_analyzer"))
    [cuda] = program.parents[1].glob("lib/*/site-packages/nvidia/cuda_runtime/lib")
    command = [program, "-m", "credit", "-i", transport, "-u", address, "-b", "8", "-f", "out.csv"]
    command += ["--input-data", "rows.json", "--request-count", "200"]
    if with_policy:
        command += ["--request-parameter", "policy:lending:string"]
    environment = os.environ | {"LD_LIBRARY_PATH": str(cuda)}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=120)

    [measurement] = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert float(measurement["Inferences/Second"]) > 0
    metrics = scrape_metrics(server)
    call_counts = {name: n for name, n in metrics.items() if 'total{method="ModelInfer"' in name}
    assert call_counts == {'minrisk_calls_total{method="ModelInfer",code="OK"}': 200}
    decision_count = sum(
        n for name, n in metrics.items() if name.startswith("minrisk_actions_total")
    )
    assert decision_count == 3 + (1600 if with_policy else 0)
