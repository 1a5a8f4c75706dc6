"""The API over HTTP and JSON, and its OpenAPI description."""

import base64
import json
import socket
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from api_client import (
    LENDING_POLICY,
    call_rpc,
    import_model,
    make_loans,
    make_model,
    make_table,
    scrape_metrics,
    start_long_job,
    train_model,
)
from conftest import ROOT
from google.protobuf import json_format
from http_client import make_post_headers, open_socket, post_rpc, read_response, send_http_request

OPENAPI = json.loads((ROOT / "proto/openapi.json").read_text())
ROW = {"income": 41.5, "home": "rent"}
ROWS = make_table(income=[70, None, 20], home=["boat", "own", None])


def make_strict_schema(schema):
    """Returns `schema` with additionalProperties disabled, so undeclared fields fail validation."""
    if not isinstance(schema, dict):
        return schema
    copy = {key: make_strict_schema(value) for key, value in schema.items()}
    return copy | {"additionalProperties": False} if "properties" in schema else copy


def validate_response(method, status_key, response):
    [content] = OPENAPI["paths"][f"/v1/{method}"]["post"]["responses"][status_key][
        "content"
    ].values()
    schema = content["schema"] | {"components": make_strict_schema(OPENAPI["components"])}
    jsonschema.Draft4Validator(schema).validate(response)


def fetch_ndjson(server, method, body):
    response = send_http_request(server.http_address, f"/v1/{method}", body)
    assert (response.status, response.headers["Content-Type"]) == (200, "application/x-ndjson")
    lines = [json.loads(line) for line in response.body.splitlines()]
    for line in lines:
        validate_response(method, "200", line)
    return lines


def test_the_openapi_file_is_current_and_valid():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/openapi.py"])
    assert json.loads(generated) == OPENAPI, "run ./dev generate"
    meta_schema_path = Path("/usr/share/openapi-specification/schemas/v3.0/schema.json")
    jsonschema.validate(OPENAPI, json.loads(meta_schema_path.read_text()))


def test_every_openapi_path_is_served_and_its_response_matches_the_schema(server):
    for path in OPENAPI["paths"]:
        response = send_http_request(server.http_address, path, b"")
        assert b"there is nothing at" not in response.body
        validate_response(
            path[4:], "200" if response.status == 200 else "default", json.loads(response.body)
        )


def test_http_responses_match_grpc_responses_in_protobuf_json(server):
    job = train_model(server, options={"family": "qda"})
    policy = {"actions": [{"name": 'say "né"\n', "loss": {"good": 1e21, "bad": -1e-7}}]}
    assert post_rpc(server, "PutPolicy", name="odd", policy=policy)[0] == 200
    calls = {
        "Decide": {"model": "credit", "row": ROW, "losses": LENDING_POLICY, "withReasons": True},
        "DecideBatch": {"model": "credit", "rows": ROWS, "policy": "odd"},
        "Predict": {"model": "credit", "row": {"income": None, "home": True, "x": [{"y": []}]}},
        "ExplainBatch": {"model": "credit", "rows": ROWS, "priors": {"good": 0.5, "bad": "0.5"}},
        "GetDensity": {"model": "credit@1", "row": ROW},
        "Sample": {"model": "credit", "count": 3.0, "seed": str(2**64 - 1), "row_offset": None},
        "GetVersion": {"model": "credit"},
        "GetPolicy": {"policy": "odd"},
        "GetJob": {"id": job.id},
        "ListAliasMoves": {"model": "credit"},
    }
    for method, fields in calls.items():
        expected = json_format.MessageToDict(
            call_rpc(server, method, **fields),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
        )
        assert post_rpc(server, method, **fields) == (200, expected)
        validate_response(method, "200", expected)


def test_a_model_is_uploaded_trained_exported_and_imported_over_ndjson(server):
    messages = [json.dumps({"rows": make_table(**make_loans(5000, seed))}) for seed in range(3)]
    chunks = iter(
        [
            f"{messages[0]}\r\n\n{messages[1][:9]}".encode(),
            f"{messages[1][9:]}\n{messages[2]}".encode(),
        ]
    )
    uploaded = json.loads(send_http_request(server.http_address, "/v1/UploadDataSet", chunks).body)
    options = {"label": "outcome", "family": "lda"}
    _, started = post_rpc(
        server, "Train", model="a", data_set=uploaded["data_set"], options=options
    )
    job_updates = fetch_ndjson(server, "WatchJob", json.dumps({"id": started["job"]["id"]}))
    assert job_updates[-1]["job"]["state"] == "JOB_STATE_SUCCEEDED"

    exported = fetch_ndjson(server, "ExportModel", '{"model": "a"}')
    assert json.loads(b"".join(base64.b64decode(chunk["json"]) for chunk in exported))["classes"]
    exported[0]["model"] = "b"
    body = "\n".join(map(json.dumps, exported))
    assert send_http_request(server.http_address, "/v1/ImportModel", body).status == 200
    assert post_rpc(server, "Predict", model="a", row=ROW) == post_rpc(
        server, "Predict", model="b", row=ROW
    )

    error_response = send_http_request(
        server.http_address, "/v1/UploadDataSet", messages[0] + '\n{"row": 1}'
    )
    assert (error_response.status, b"line 2" in error_response.body) == (400, True)


def test_a_stream_that_fails_midway_ends_with_its_error(server):
    job, _ = start_long_job(server)
    body = json.dumps({"id": job.id}).encode()
    with open_socket(server.http_address) as connection:
        connection.sendall(make_post_headers("/v1/WatchJob", Content_Length=len(body)) + body)
        assert connection.recv(1, socket.MSG_PEEK) == b"H"
        server.process.terminate()
        last_message = json.loads(read_response(connection).body.splitlines()[-1])
    assert last_message["error"]["code"] == 14


def test_errors_have_the_standard_http_status_and_details(server):
    import_model(server, "credit", make_model())
    status, error = post_rpc(server, "Predict", model="credit", row={"income": "many"})
    assert (status, error["code"]) == (400, 3)
    [detail] = error["details"]
    assert detail["@type"] == "type.googleapis.com/google.rpc.BadRequest"
    assert "income" in detail["field_violations"][0]["field"]
    validate_response("Predict", "default", error)

    assert post_rpc(server, "Predict", model="debit", row=ROW)[0] == 404
    assert '"/v1/Decide"?' in post_rpc(server, "decide")[1]["message"]
    assert post_rpc(server, "ModelInfer")[0] == 404
    status, error = post_rpc(server, "DecideStream")
    assert (status, "DecideStream" in error["message"]) == (501, True)
    assert "uncompressed" in post_rpc(server, "Predict", {"Content-Encoding": "gzip"})[1]["message"]
    assert scrape_metrics(server)['minrisk_calls_total{method="Predict",code="NOT_FOUND"}'] == 1


def test_invalid_json_is_rejected_with_the_error_location(server):
    cases = {
        '{"polcy": "x"}': 'DecideBatchRequest has no such field. Did you mean "policy"',
        '{"rows": {"columns": [{}, {"nme": 1}]}}': 'field "rows.columns[1].nme"',
        '{"rows": {"columns": [{"numbers": {"values": [null]}}]}}': '"NaN" for a missing one',
        '{"rows": {"columns": [{"texts": {"codes": [2147483648]}}]}}': "fits sint32",
        '{"rows": {"row_offset": 1.5}}': "an integer",
        '{"rows": {"row_offset": "nan"}}': "an integer",
        '{"rows": []}': "must be an object",
        '{"model": 1}': "must be a string",
        '{"with_reasons": "yes"}': "true or false",
        '{"with_reasons": true, "withReasons": false}': "given twice",
        '{"priors": {"a": 1, "a": 1}}': "given twice",
        '{"policy": "x", "losses": {}}': "either this or policy",
        '{"losses": {"actions": [{"loss": {"a": '
        + "[" * 99_999
        + "]" * 99_999
        + "}}]}}": "32 deep",
        '{"model": "x" "policy": "y"}': "near byte",
        '{"model": "x"} {}': "More text follows",
        '{"rows": {"row_offset": 1}': "JSON cannot be read",
        '{"model": "\xff"}': "UTF-8",
        "model=credit": "JSON cannot be read",
        "[]": "JSON cannot be read",
    }
    for body, expected_substring in cases.items():
        response = send_http_request(server.http_address, "/v1/DecideBatch", body.encode("latin-1"))
        assert response.status == 400, body
        assert expected_substring in json.loads(response.body)["message"]


@pytest.mark.parametrize("retention", ["a week", 7, "\\ud800"])
def test_an_invalid_duration_is_rejected(server, retention):
    body = json.dumps({"model": "credit", "retention": retention}).replace("\\\\", "\\")
    assert send_http_request(server.http_address, "/v1/SetLogging", body).status == 400
