"""Builds the posterior requests of each protocol and parses their responses."""

import json
import subprocess
import urllib.request
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from bench.calls import make_table
from bench.loads import IN_FLIGHT, INFERENCE, GrpcLoad, HttpLoad, Load
from bench.references import CLASSES, FEATURES, Array
from bench.service import make_decide_requests
from bench.serving import Server
from minrisk.v1 import inference_pb2 as api

PROTOS = Path(__file__).parents[1] / "proto"
DATATYPES = {"float64": "FP64", "float32": "FP32"}
BATCHES_IN_FLIGHT = 8
BAD = CLASSES.index("bad")


@dataclass(frozen=True)
class LoadCase:
    """A load that sends one block of rows per call, and the P(bad) returned for the first block."""

    load: Load
    p_bad: Array


def make_grpc_case(
    server: Server,
    method: str,
    blocks: Sequence[Array],
    serialize_request: Callable[[Array], bytes],
    parse_response: Callable[[bytes], Any],
) -> LoadCase:
    in_flight = IN_FLIGHT if len(blocks[0]) == 1 else BATCHES_IN_FLIGHT
    load = GrpcLoad(server, method, list(map(serialize_request, blocks)), in_flight)
    return LoadCase(load, np.array(parse_response(load.fetch_responses(1)[0])))


def make_http_case(
    server: Server, path: str, body: object, parse_response: Callable[[Any], Any]
) -> LoadCase:
    load = HttpLoad(server, path, json.dumps(body))
    request = urllib.request.Request(
        load.url, load.body.encode(), {"Content-Type": "application/json"}
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=60) as response:
        return LoadCase(load, np.array(parse_response(json.load(response))))


def make_frame(rows: Array) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=FEATURES)


def make_decide_case(server: Server, model: str, blocks: Sequence[Array]) -> LoadCase:
    return make_grpc_case(
        server,
        INFERENCE + "Decide",
        blocks,
        lambda row: make_decide_requests(make_frame(row), model)[0].SerializeToString(),
        lambda response: [api.DecideResponse.FromString(response).posterior["bad"]],
    )


def make_http_decide_case(server: Server, model: str, row: Array) -> LoadCase:
    body = {"model": model, "policy": "lending", "row": make_frame(row).to_dict("records")[0]}
    return make_http_case(
        server, "/v1/Decide", body, lambda response: [response["posterior"]["bad"]]
    )


def make_predict_batch_case(server: Server, model: str, blocks: Sequence[Array]) -> LoadCase:
    def serialize_request(rows: Array) -> bytes:
        request = api.PredictBatchRequest(model=model, rows=make_table(make_frame(rows)))
        return request.SerializeToString()

    def parse_response(response: bytes) -> Any:
        posterior = api.PredictBatchResponse.FromString(response).posterior
        return next(column.numbers.values for column in posterior if column.name == "bad")

    return make_grpc_case(
        server, INFERENCE + "PredictBatch", blocks, serialize_request, parse_response
    )


def make_raw_array_case(server: Server, engine: str, blocks: Sequence[Array]) -> LoadCase:
    def parse_response(response: bytes) -> Any:
        return np.frombuffer(response, blocks[0].dtype)[BAD :: len(CLASSES)]

    return make_grpc_case(
        server, f"/reference/{engine}", blocks, lambda rows: rows.tobytes(), parse_response
    )


@cache
def load_open_inference_messages() -> dict[str, Any]:
    command = ["protoc", "-o/dev/stdout", "inference/open_inference.proto"]
    files = descriptor_pb2.FileDescriptorSet.FromString(
        subprocess.check_output(command, cwd=PROTOS)
    )
    return message_factory.GetMessages(files.file, descriptor_pool.DescriptorPool())


def describe_tensor(rows: Array) -> dict[str, Any]:
    return {"name": "rows", "datatype": DATATYPES[rows.dtype.name], "shape": rows.shape}


def make_column_parameters(model: str) -> dict[str, str]:
    """Returns the `columns` parameter that a matrix input needs for a model trained by minrisk."""
    return {"columns": ",".join(FEATURES)} if model == "default" else {}


def make_model_infer_case(server: Server, model: str, blocks: Sequence[Array]) -> LoadCase:
    """Uses Open Inference with raw tensors in the request and the response."""
    messages = load_open_inference_messages()

    def serialize_request(rows: Array) -> bytes:
        request = messages["inference.ModelInferRequest"](
            model_name=model,
            inputs=[describe_tensor(rows)],
            outputs=[{"name": "posterior"}],
            raw_input_contents=[rows.tobytes()],
            parameters={
                key: {"string_param": text} for key, text in make_column_parameters(model).items()
            },
        )
        return bytes(request.SerializeToString())

    def parse_response(payload: bytes) -> Any:
        response = messages["inference.ModelInferResponse"].FromString(payload)
        classes_json = response.parameters["classes"].string_param
        classes = json.loads(classes_json) if classes_json else CLASSES
        posteriors = np.frombuffer(response.raw_output_contents[0], blocks[0].dtype)
        return posteriors[classes.index("bad") :: len(classes)]

    return make_grpc_case(
        server,
        "/inference.GRPCInferenceService/ModelInfer",
        blocks,
        serialize_request,
        parse_response,
    )


def make_http_model_infer_case(server: Server, model: str, row: Array) -> LoadCase:
    def parse_response(response: Any) -> Any:
        classes = json.loads(response.get("parameters", {}).get("classes", json.dumps(CLASSES)))
        return [response["outputs"][0]["data"][classes.index("bad")]]

    tensor = describe_tensor(row) | {"data": row.ravel().tolist()}
    body = {"inputs": [tensor], "parameters": make_column_parameters(model)}
    return make_http_case(server, f"/v2/models/{model}/infer", body, parse_response)
