"""The Open Inference Protocol's wire format. `./dev open-inference` tests the stock clients."""

import json
import math
import struct

import numpy as np
import pytest
from api_client import (
    LENDING_POLICY,
    call_rpc,
    expect_rpc_error,
    export_model,
    import_model,
    make_model,
    make_table,
    scrape_metrics,
    train_model,
)
from http_client import post_rpc, send_http_request
from open_inference_pb2 import ModelInferRequest
from open_inference_pb2_grpc import GRPCInferenceServiceStub

INCOMES, HOMES = [70, None, 20], ["boat", "own", None]
INPUTS = [
    {"data": INCOMES, "name": "income", "datatype": "FP32", "shape": [3]},
    {"name": "home", "datatype": "BYTES", "shape": [3, 1], "data": [[home] for home in HOMES]},
]
LENGTH_HEADER = "Inference-Header-Content-Length"


@pytest.fixture
def qda_server(server):
    train_model(server, options={"family": "qda"})
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    return server


def infer_http(server, inputs, path="credit", outputs=(), **parameters):
    requested_outputs = [{"name": name} for name in outputs]
    body = {
        "id": "1",
        "inputs": inputs,
        "outputs": requested_outputs,
        "parameters": parameters,
        "other": [{}],
    }
    response = send_http_request(server.http_address, f"/v2/models/{path}/infer", json.dumps(body))
    assert response.headers["Content-Type"] == "application/json"
    result = json.loads(response.body)
    return result | {each["name"]: each["data"] for each in result.get("outputs", [])}


def infer_grpc(server, *inputs, raw=()):
    request = ModelInferRequest(model_name="credit", inputs=inputs, raw_input_contents=raw)
    response = GRPCInferenceServiceStub(server.channel).ModelInfer(request, timeout=30)
    return np.frombuffer(response.raw_output_contents[0]).tolist()


def flatten_columns(columns):
    return np.array([column.numbers.values for column in columns]).T.ravel().tolist()


def make_tensor(name, datatype, *shape, **fields):
    return {"name": name, "datatype": datatype, "shape": shape, **fields}


def encode_strings(*items):
    return b"".join(struct.pack("<I", len(item)) + item for item in items)


def test_a_decision_matches_the_native_api(qda_server):
    rows = make_table(income=INCOMES, home=HOMES)
    native = call_rpc(qda_server, "DecideBatch", model="credit", policy="lending", rows=rows)
    response = infer_http(qda_server, INPUTS, policy="lending")

    assert response["posterior"] == flatten_columns(native.posterior)
    assert response["risks"] == flatten_columns(native.risks)
    assert response["action"] == [native.actions.dictionary[code] for code in native.actions.codes]
    assert response["flags"] == list(native.flags)
    assert (response["id"], response["model_name"], response["model_version"]) == (
        "1",
        "credit",
        "1",
    )
    assert json.loads(response["parameters"]["classes"]) == [each.name for each in native.posterior]
    assert json.loads(response["parameters"]["actions"]) == ["approve", "reject"]
    assert (
        sum(
            n
            for name, n in scrape_metrics(qda_server).items()
            if name.startswith("minrisk_actions")
        )
        == 6
    )


def test_a_request_without_a_policy_returns_posteriors_and_no_action(qda_server):
    for outputs in [[], ["risks", "action", "flags", "posterior"]]:
        response = infer_http(qda_server, INPUTS, outputs=outputs)
        assert [each["name"] for each in response["outputs"]] == ["posterior", "flags"]
    assert '"policy"' in infer_http(qda_server, INPUTS, outputs=["action", "posterior"])["error"]
    assert '"policy"' in infer_http(qda_server, INPUTS, policy=1)["error"]
    assert '"score"' in infer_http(qda_server, INPUTS, outputs=["score"])["error"]


def test_matrix_columns_come_from_the_request_or_a_handwritten_model(qda_server):
    expected = infer_http(qda_server, INPUTS)["posterior"]
    metadata = json.loads(send_http_request(qda_server.http_address, "/v2/models/credit").body)
    assert metadata["inputs"] == [
        {"name": "home", "datatype": "BYTES", "shape": [-1, 1]},
        {"name": "income", "datatype": "FP64", "shape": [-1, 1]},
    ]
    rows = list(zip(HOMES, INCOMES, strict=True))
    matrix = [make_tensor("x", "BYTES", 3, 2, data=rows)]
    reordered = [make_tensor("x", "BYTES", 3, 2, data=[row[::-1] for row in rows])]
    assert infer_http(qda_server, matrix, columns="home,income")["posterior"] == expected
    assert infer_http(qda_server, reordered, columns="income,home")["posterior"] == expected
    assert 'parameter "columns"' in infer_http(qda_server, matrix)["error"]

    exported = json.loads(export_model(qda_server, "credit"))
    del exported["training"]
    import_model(qda_server, "credit", exported)
    qda_server.restart()  # Version 2 is now stored but not cached.
    assert (
        send_http_request(qda_server.http_address, "/v2/models/credit/versions/2/ready").status
        == 200
    )
    assert (
        send_http_request(qda_server.http_address, "/v2/models/credit/versions/3/ready").status
        == 503
    )
    assert infer_http(qda_server, matrix, "credit/versions/2")["posterior"] == expected
    assert infer_http(qda_server, INPUTS, "credit%40live")["model_version"] == "1"
    assert '"credit"' in infer_http(qda_server, matrix, "credt")["error"]


def test_every_datatype_returns_the_same_posterior_for_raw_and_typed_contents(qda_server):
    home = make_tensor("home", "BYTES", 2, contents={"bytes_contents": [b"own", b""]})
    income = make_tensor("income", "FP64", 2, contents={"fp64_contents": [70, 20]})
    expected = infer_grpc(qda_server, home, income)
    datatypes = {"FP": ("f", [2, 4, 8]), "INT": ("i", [1, 2, 4, 8]), "UINT": ("u", [1, 2, 4, 8])}
    raw_contents = {
        f"{name}{8 * size}": np.array([70, 20], f"<{code}{size}").tobytes()
        for name, (code, sizes) in datatypes.items()
        for size in sizes
    } | {"BF16": b"\x8c\x42\xa0\x41", "BYTES": encode_strings(b"70", b"20.0")}
    for datatype, raw in raw_contents.items():
        assert (
            infer_grpc(qda_server, home, make_tensor("income", datatype, 2), raw=[raw]) == expected
        )

    fp16_values = np.array([-3e-6, math.nan], "<f2")
    posteriors = [
        infer_grpc(qda_server, home, make_tensor("income", datatype, 2), raw=[values.tobytes()])
        for datatype, values in [("FP16", fp16_values), ("FP64", fp16_values.astype("<f8"))]
    ]
    assert posteriors[0] == posteriors[1] != expected


def test_inconsistent_tensor_sizes_are_rejected(server):
    import_model(server, "credit", make_model())
    cases = [
        (make_tensor("x", "FP64", 2, 1), b"\0" * 15, "16 bytes"),
        (make_tensor("x", "FP64", -1, 1), b"", "shape must be"),
        (make_tensor("x", "FP64", 1, 0), b"", "shape must be"),
        (make_tensor("x", "FP64", 1, 1, 1), b"\0" * 8, "shape must be"),
        (make_tensor("x", "FP64"), b"\0" * 8, "shape must be"),
        (make_tensor("x", "FP64", 2**32, 2**32), b"", 'needs these 1: "income"'),
        (make_tensor("x", "FP128", 1), b"\0" * 16, '"FP128"'),
        (make_tensor("x", "BOOL", 2), b"\1", "2 bytes"),
        (make_tensor("x", "BYTES", 1), b"\xff\xff\xff\xffa", "end within row 1"),
        (make_tensor("x", "BYTES", 2), encode_strings(b"a") + b"\0", "end within row 2"),
        (make_tensor("x", "BYTES", 1), encode_strings(b"a", b"b"), "5 bytes more"),
        (make_tensor("x", "BYTES", 1), encode_strings(b"\xff"), "UTF-8"),
    ]
    for invalid_tensor, raw, text in cases:
        with expect_rpc_error("INVALID_ARGUMENT", 'input "x"', text):
            infer_grpc(server, invalid_tensor, raw=[raw])
    with expect_rpc_error("RESOURCE_EXHAUSTED", "8000000 cells"):
        infer_grpc(server, make_tensor("x", "FP64", 2**61), raw=[b""])
    with expect_rpc_error("INVALID_ARGUMENT", "but it has 0"):
        infer_grpc(server, make_tensor("x", "FP64", 1, contents={"fp32_contents": [1]}))
    with expect_rpc_error("INVALID_ARGUMENT", "2 raw contents"):
        infer_grpc(server, make_tensor("x", "INT8", 1), raw=[b"a", b"b"])

    for data, text in [([[1, 2, 3], [4]], "differ"), ([[1] * 4], "says 2"), (["1"], "element 1")]:
        assert text in infer_http(server, [make_tensor("x", "FP64", 2, 2, data=data)])["error"]
    assert (
        "element 2 is not an integer"
        in infer_http(server, [make_tensor("x", "INT32", 2, data=[1.0, 1.5])])["error"]
    )
    assert "either data or" in infer_http(server, [make_tensor("x", "FP64", 1)])["error"]


def test_binary_and_json_tensors_can_be_mixed(qda_server):
    raw = np.array([70, math.nan, 20]).tobytes()

    def send_request(size=24, length=None):
        income = make_tensor("income", "FP64", 3, parameters={"binary_data_size": size})
        outputs = [{"name": "flags", "parameters": {"binary_data": False}}, {"name": "posterior"}]
        params = {"binary_data_output": True}
        header = json.dumps(
            {"inputs": [INPUTS[1], income], "outputs": outputs, "parameters": params}
        )
        headers = {LENGTH_HEADER: length or str(len(header))}
        return send_http_request(
            qda_server.http_address, "/v2/models/credit/infer", header.encode() + raw, headers
        )

    response, expected = send_request(), infer_http(qda_server, INPUTS)
    length = int(response.headers[LENGTH_HEADER])
    flags, posterior = json.loads(response.body[:length])["outputs"]
    assert (flags["data"], posterior["parameters"]) == (expected["flags"], {"binary_data_size": 48})
    assert np.frombuffer(response.body[length:]).tolist() == expected["posterior"]
    assert {send_request(size=size).status for size in [-1, 16, 25, 1e30]} == {400}
    assert {send_request(length=length).status for length in ["0", "-1", "5", "9999", "x"]} == {400}


def test_a_decision_id_derives_from_request_id_and_never_from_id(qda_server):
    assert (
        post_rpc(qda_server, "SetLogging", model="credit", enabled=True, retention="86400s")[0]
        == 200
    )
    first, second = (
        infer_http(qda_server, INPUTS, policy="lending")["decision_id"] for _ in range(2)
    )
    assert len(set(first + second)) == 6
    response = infer_http(qda_server, INPUTS, policy="lending", request_id="loan")
    assert response["decision_id"] == ["loan#1", "loan#2", "loan#3"]
    assert infer_http(qda_server, INPUTS, policy="lending", request_id="loan") == response

    # The decision log holds no reference to a completed call.
    assert qda_server.stop() == 0
    assert '"event":"stopped"' in qda_server.log_path.read_text()


def test_a_draining_server_reports_not_ready(server):
    server.command.append("--shutdown-delay=600")
    server.restart()
    assert json.loads(send_http_request(server.http_address, "/v2/health/ready").body)["ready"]
    server.process.terminate()
    server.wait_for_event("draining")
    assert send_http_request(server.http_address, "/v2/health/ready").status == 503
    assert json.loads(send_http_request(server.http_address, "/v2/health/live").body) == {
        "live": True
    }
    server.kill()


def test_json_booleans_and_0_or_1_map_to_the_levels_true_and_false(server):
    rows = make_table(outcome=["good"] * 9 + ["bad"] * 11, owner=["true"] * 10 + ["false"] * 10)
    train_model(server, options={"family": "naive_bayes"}, rows=rows)

    def infer_owner(datatype, data):
        return infer_http(
            server, [{"name": "owner", "datatype": datatype, "shape": [3], "data": data}]
        )

    expected = infer_owner("BYTES", ["true", "false", None])
    assert expected["flags"][:2] == [0, 0]
    assert infer_owner("BOOL", [1, 0, None]) == infer_owner("BOOL", [True, False, None]) == expected
    assert 'element 2 is "2"' in infer_owner("BOOL", [1, 2, 0])["error"]


def test_a_nan_literal_is_a_missing_value_in_a_tensor(qda_server):
    inputs = [
        {**INPUTS[0], "data": [70, math.nan, 20]},
        {**INPUTS[1], "data": [["boat"], ["own"], [math.nan]]},
    ]
    assert infer_http(qda_server, inputs) == infer_http(qda_server, INPUTS)


def test_other_non_finite_literals_are_named_in_the_error(qda_server):
    expected = "JSON has no NaN or Infinity"
    for value in [math.inf, -math.inf]:
        assert (
            expected
            in infer_http(qda_server, [{**INPUTS[0], "data": [70, value, 20]}, INPUTS[1]])["error"]
        )
    status, body = post_rpc(
        qda_server, "Predict", model="credit", row={"income": math.nan, "home": "own"}
    )
    assert (status, expected in body["message"]) == (400, True)
