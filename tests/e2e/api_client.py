"""A plain gRPC client for test servers, and the models and tables that the tests share."""

import contextlib
import json
import math
import random
import time
import urllib.request

import grpc
import pytest
from google.protobuf import json_format

from minrisk.v1 import (
    access_pb2,
    access_pb2_grpc,
    decision_log_pb2,
    decision_log_pb2_grpc,
    drift_pb2,
    drift_pb2_grpc,
    inference_pb2,
    inference_pb2_grpc,
    registry_pb2,
    registry_pb2_grpc,
    training_pb2,
    training_pb2_grpc,
)

SERVICES = [
    (access_pb2, access_pb2_grpc.AccessServiceStub),
    (decision_log_pb2, decision_log_pb2_grpc.DecisionLogServiceStub),
    (drift_pb2, drift_pb2_grpc.DriftServiceStub),
    (inference_pb2, inference_pb2_grpc.InferenceServiceStub),
    (registry_pb2, registry_pb2_grpc.RegistryServiceStub),
    (training_pb2, training_pb2_grpc.TrainingServiceStub),
]

LENDING_POLICY = {
    "actions": [
        {"name": "approve", "loss": {"good": -20, "bad": 500}},
        {"name": "reject", "loss": {"good": 1, "bad": 0}},
    ]
}


def make_request(method, **fields):
    """Returns the request message of `method`, parsed from the JSON `fields`."""
    name = f"{method}Request"
    messages = next(messages for messages, _ in SERVICES if hasattr(messages, name))
    return json_format.ParseDict(fields, getattr(messages, name)())


def get_stub(server, method):
    stubs = [stub_class(server.channel) for _, stub_class in SERVICES]
    return next(getattr(item, method) for item in stubs if hasattr(item, method))


def call_rpc(server, method, **fields):
    return get_stub(server, method)(make_request(method, **fields), timeout=60)


@contextlib.contextmanager
def expect_rpc_error(code, *substrings):
    """Expects an RPC to fail with status `code` and a message that contains all `substrings`."""
    with pytest.raises(grpc.RpcError) as exception_info:
        yield exception_info
    assert exception_info.value.code().name == code, exception_info.value.details()
    for substring in substrings:
        assert substring in exception_info.value.details()


def make_table(**columns):
    """Returns a Table from lists of numbers or strings. None is a missing value."""
    return {
        "columns": [{"name": name, **encode_column(values)} for name, values in columns.items()]
    }


def encode_column(values):
    if not any(isinstance(value, str) for value in values):
        json_literals = {None: "NaN", math.inf: "Infinity"}
        return {"numbers": {"values": [json_literals.get(value, value) for value in values]}}
    texts = sorted(set(values) - {None})
    codes = [-1 if value is None else texts.index(value) for value in values]
    return {"texts": {"dictionary": texts, "codes": codes}}


def make_loans(row_count=200, seed=0):
    """Returns loan columns. Rows of class "bad" have lower incomes and more often rent."""
    rng = random.Random(seed)
    outcomes = rng.choices(["good", "bad"], [3, 1], k=row_count)
    return {
        "outcome": outcomes,
        "income": [rng.gauss(60 if item == "good" else 35, 10) for item in outcomes],
        "home": [rng.choice(["own", "rent", "own" if o == "good" else "rent"]) for o in outcomes],
    }


def make_model(p_bad=0.2, feature="income", classes=("good", "bad")):
    """Returns a model with an uninformative feature, so every posterior equals the prior."""
    density = {"mixture": {"components": [{"weight": 1, "mean": [0], "variances": [1]}]}}
    return {
        "format_version": 1,
        "classes": list(classes),
        "priors": [1 - p_bad, p_bad],
        "features": [{"name": feature, "number": {}}],
        "generative": {"densities": [density, density]},
    }


def import_model(server, name, content, request_id=""):
    """Imports a model, from `content`, a dict or JSON bytes, in two chunks."""
    text = content if isinstance(content, bytes) else json.dumps(content).encode()
    chunks = [
        registry_pb2.ImportModelRequest(model=name, json=text[:10], request_id=request_id),
        registry_pb2.ImportModelRequest(json=text[10:]),
    ]
    return get_stub(server, "ImportModel")(iter(chunks)).version


def export_model(server, reference):
    return b"".join(chunk.json for chunk in call_rpc(server, "ExportModel", model=reference))


def predict_row(server, reference="credit"):
    return call_rpc(server, "Predict", model=reference, row={"income": 1})


def upload_data_set(server, *tables):
    chunks = [make_request("UploadDataSet", rows=rows) for rows in tables]
    return get_stub(server, "UploadDataSet")(iter(chunks))


def start_training(server, name="credit", options=None, **fields):
    if "data_set" not in fields:
        fields.setdefault("rows", make_table(**make_loans()))
    options = {"label": "outcome", **(options or {})}
    return call_rpc(server, "Train", model=name, options=options, **fields).job


def await_job(server, job):
    return list(call_rpc(server, "WatchJob", id=job.id))[-1].job


def train_model(server, name="credit", options=None, **fields):
    return await_job(server, start_training(server, name, options, **fields))


def start_long_job(server):
    """Returns a running job that takes minutes, and the ID of its data set."""
    data_set = upload_data_set(server, make_table(**make_loans(20_000))).data_set
    settings = {"components": 32, "max_iterations": 100_000, "tolerance": 0}
    job = start_training(server, "slow", {"family": "gmm", "settings": settings}, data_set=data_set)
    wait_until(lambda: call_rpc(server, "GetJob", id=job.id).job.progress > 0)
    return job, data_set


def get_job_state(job):
    return training_pb2.JobState.Name(job.state).removeprefix("JOB_STATE_")


def scrape_metrics(server):
    """Returns the server's metric values, keyed by series name and labels."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{server.metrics_address}/metrics") as response:
        lines = response.read().decode().splitlines()
    samples = [line.rpartition(" ") for line in lines if not line.startswith("#")]
    return {series: float(value) for series, _, value in samples}


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
