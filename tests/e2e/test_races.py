"""Concurrent calls to every server component. `./dev races` adds ThreadSanitizer."""

import base64
import collections
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from api_client import (
    LENDING_POLICY,
    get_stub,
    make_loans,
    make_model,
    make_request,
    make_table,
    scrape_metrics,
)
from google.protobuf import json_format
from http_client import open_socket, send_http_request

ADMIN_SECRET = "the-secret-of-the-first-admin"
MIN_ITERATIONS = 12  # Iterations of the slowest workload. The others run until it finishes.
ROW = {"income": 50, "home": "own"}
ROWS = make_table(**make_loans(300))
# Status codes that are expected when a call conflicts with a concurrent call.
CONFLICT_CODES = {"ABORTED", "FAILED_PRECONDITION", "NOT_FOUND", "RESOURCE_EXHAUSTED"}


class CallError(Exception):
    """A call failed. Its arguments are the name of the status code, the method and the message."""


def call_over_grpc(server, method, fields, secret):
    message = make_request(method, **fields)
    try:
        response = get_stub(server, method)(
            iter([message]) if method == "ImportModel" else message,
            metadata=[("authorization", f"Bearer {secret}")],
            timeout=60,
        )
        response = list(response)[-1] if method == "WatchJob" else response
    except grpc.RpcError as error:
        raise CallError(error.code().name, method, error.details()) from error
    return json_format.MessageToDict(response, preserving_proto_field_name=True)


def call_over_http(server, method, fields, secret):
    headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"}
    response = send_http_request(server.http_address, f"/v1/{method}", json.dumps(fields), headers)
    body = json.loads(response.body.splitlines()[-1])
    if response.status == 200:
        return body
    name = next(code.name for code in grpc.StatusCode if code.value[0] == body["code"])
    raise CallError(name, method, body["message"])


class Workloads:
    """Each method whose name starts with `run_` is one iteration of one client's workload."""

    def __init__(self, server, transport):
        self.server, self.transport = server, transport
        self.counter = itertools.count()
        self.call_rpc("PutPolicy", name="lending", policy=LENDING_POLICY)
        for name in ["credit", "credit", "logged"]:
            self.call_rpc("WatchJob", id=self.start_job(name))
        self.call_rpc("Promote", model="credit", version=2, alias="challenger")
        self.call_rpc("SetLogging", model="logged", enabled=True, retention="86400s")

    def call_rpc(self, method, secret=ADMIN_SECRET, **fields):
        return self.transport(self.server, method, fields, secret)

    def decide_row(self, name, **fields):
        return self.call_rpc("Decide", model=name, policy="lending", row=ROW, **fields)

    def start_job(self, name):
        options = {"label": "outcome", "family": "naive_bayes"}
        return self.call_rpc("Train", model=name, rows=ROWS, options=options)["job"]["id"]

    def run_decide(self):
        assert self.decide_row("credit")["model_version"] in {"1", "2"}

    def run_decide_batch(self):
        for name in ["credit", "logged"]:
            response = self.call_rpc("DecideBatch", model=name, policy="lending", rows=ROWS)
            assert len(response["flags"]) == 300

    def run_duplicate_logged_decision(self):
        request_id = f"key-{next(self.counter) // 4}"
        assert self.decide_row("logged", request_id=request_id)["decision_id"] == request_id
        self.call_rpc("ReplayDecision", model="logged", decision_id=request_id)
        outcome = {"decision_id": request_id, "class_name": "good"}
        self.call_rpc("ReportOutcomes", model="logged", outcomes=[outcome])

    def run_erase_decision(self):
        self.call_rpc(
            "EraseDecision", model="logged", decision_id=self.decide_row("logged")["decision_id"]
        )

    def run_policy_and_version_swap(self):
        self.call_rpc("PutPolicy", name="lending", policy=LENDING_POLICY | {"unsure": "reject"})
        self.call_rpc("PutPolicy", name="lending", policy=LENDING_POLICY)
        self.call_rpc("Promote", model="credit", version=2)
        self.call_rpc("Rollback", model="credit")

    def run_unaliased_version_lifecycle(self):
        content = base64.b64encode(json.dumps(make_model()).encode()).decode()
        number = self.call_rpc("ImportModel", model="idle", json=content)["version"]["number"]
        self.decide_row(f"idle@{number}")
        self.call_rpc("DeleteVersion", model="idle", version=number)

    def run_job_cancellation(self):
        completed_id, cancelled_id = self.start_job("trained"), self.start_job("trained")
        self.call_rpc("CancelJob", id=cancelled_id)
        assert self.call_rpc("WatchJob", id=completed_id)["job"]["state"] == "JOB_STATE_SUCCEEDED"

    def run_token_lifecycle(self):
        name = f"token-{next(self.counter)}"
        secret = self.call_rpc("CreateToken", name=name, role="ROLE_DECIDE")["secret"]
        self.decide_row("credit", secret=secret)
        self.call_rpc("DeleteToken", name=name)

    def run_monitoring(self):
        self.call_rpc("GetDrift", model="credit")
        assert scrape_metrics(self.server)["minrisk_registry_up"] == 1

    def run_client_disconnect(self):
        if self.transport is call_over_http:
            with open_socket(self.server.http_address) as connection:
                body = json.dumps({"model": "logged", "policy": "lending", "rows": ROWS})
                connection.sendall(
                    f"POST /v1/DecideBatch HTTP/1.1\r\nHost: localhost\r\n"
                    f"Authorization: Bearer {ADMIN_SECRET}\r\nContent-Type: application/json\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )
            return
        # Logged responses are sent asynchronously by another thread, the others immediately.
        requests = [
            {"model": name, "policy": "lending", "row": ROW} for name in ["logged", "credit"]
        ]
        messages = [
            make_request("DecideStream", id=str(i), request=requests[i % 2]) for i in range(100)
        ]
        for count in [100, 10]:
            responses = get_stub(self.server, "DecideStream")(
                iter(messages), metadata=[("authorization", f"Bearer {ADMIN_SECRET}")], timeout=60
            )
            assert [int(each.id) for each in itertools.islice(responses, count)] == [*range(count)]
            responses.cancel()


@pytest.mark.parametrize("transport", [call_over_grpc, call_over_http])
def test_concurrent_workloads_on_every_component_all_complete(start_server, tmp_path, transport):
    (tmp_path / "token").write_text(ADMIN_SECRET)
    server = start_server(f"--admin-token-file={tmp_path / 'token'}")
    workloads = Workloads(server, transport)
    names = [name for name in dir(workloads) if name.startswith("run_")]
    iterations = collections.Counter(dict.fromkeys(names, 0))
    done = threading.Event()

    def repeat_workload(name):
        try:
            while not done.is_set() and min(iterations.values()) < MIN_ITERATIONS:
                try:
                    getattr(workloads, name)()
                    iterations[name] += 1
                except CallError as error:
                    if error.args[0] not in CONFLICT_CODES:
                        raise
                # Yields the CPU to the slower workloads.
                done.wait(0.002 * (iterations[name] - min(iterations.values())))
        finally:
            done.set()

    with ThreadPoolExecutor(2 * len(names)) as pool:
        results = pool.map(repeat_workload, 2 * names)
        done.wait(300)
        done.set()
        list(results)
    assert min(iterations.values()) >= MIN_ITERATIONS, iterations
