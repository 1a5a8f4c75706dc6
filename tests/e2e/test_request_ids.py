"""Idempotency: a retry with the same request_id returns the original response."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from api_client import (
    await_job,
    call_rpc,
    expect_rpc_error,
    get_stub,
    import_model,
    make_loans,
    make_model,
    make_request,
    make_table,
    predict_row,
    start_training,
    train_model,
    upload_data_set,
    wait_until,
)
from conftest import ROOT

from minrisk.v1 import registry_pb2, registry_pb2_grpc


@pytest.fixture
def server(any_server):
    return any_server


def test_concurrent_duplicate_train_requests_create_one_job(server):
    with ThreadPoolExecutor(4) as pool:
        jobs = list(pool.map(lambda _: start_training(server, request_id="a"), range(4)))

    assert all(job == jobs[0] for job in jobs)
    assert await_job(server, jobs[0]).version == 1
    assert len(call_rpc(server, "ListJobs").jobs) == 1


def test_a_retry_returns_the_stored_response_after_its_resources_are_deleted(server):
    train_model(server)
    data_set = upload_data_set(server, make_table(**make_loans())).data_set

    def send_requests():
        evaluate_fields = {"model": "credit", "options": {"label": "outcome"}, "request_id": "b"}
        return [
            start_training(server, data_set=data_set, request_id="a"),
            call_rpc(server, "Evaluate", data_set=data_set, **evaluate_fields).job,
        ]

    first = send_requests()
    await_job(server, first[1])
    call_rpc(server, "DeleteDataSet", data_set=data_set)
    call_rpc(server, "DeleteModel", model="credit", force=True)

    assert send_requests() == first
    assert not call_rpc(server, "ListJobs").jobs


def test_imports_and_alias_moves_are_idempotent_across_a_restart(server):
    def send_requests():
        return [
            *(import_model(server, "credit", make_model(), request_id=name) for name in "abc"),
            call_rpc(
                server, "Promote", model="credit", version=2, expected_version=1, request_id="d"
            ),
            call_rpc(server, "Promote", model="credit", version=3, request_id="e"),
            call_rpc(server, "Rollback", model="credit", request_id="f"),
        ]

    first = send_requests()
    server.restart()

    assert send_requests() == first
    assert predict_row(server).model_version == 2
    assert len(call_rpc(server, "ListVersions", model="credit").versions) == 3
    assert len(call_rpc(server, "ListAliasMoves", model="credit").moves) == 4


def test_an_id_is_bound_to_one_successful_request_for_24_hours(server):
    with expect_rpc_error("NOT_FOUND"):
        call_rpc(server, "Rollback", model="credit", request_id="a")
    import_model(server, "credit", make_model(), request_id="a")

    with expect_rpc_error("INVALID_ARGUMENT", '"a"', "different request"):
        import_model(server, "credit", make_model(p_bad=0.5), request_id="a")
    with expect_rpc_error("INVALID_ARGUMENT", "different request"):
        call_rpc(server, "Rollback", model="credit", request_id="a")

    server.run_sql("UPDATE requests SET expires = expires - 24 * 3600 - 1")
    server.restart()
    wait_until(lambda: server.run_sql("SELECT COUNT(*) FROM requests") == "0")
    assert import_model(server, "credit", make_model(), request_id="a").number == 2


@pytest.fixture
def no_retry_channel(server):
    """A channel that does not retry, and so forwards the grpc-previous-rpc-attempts header."""
    options = [("grpc.enable_retries", 0), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(server.address, options) as channel:
        yield channel


@pytest.fixture
def lossy_registry(no_retry_channel):
    """A stub with the published service config, behind a proxy that drops the first response."""
    responses = []

    def forward_rollback(message, context):
        forward = no_retry_channel.unary_unary("/minrisk.v1.RegistryService/Rollback")
        try:
            responses.append(forward(message, metadata=context.invocation_metadata()))
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())
        if len(responses) == 1:
            context.abort(grpc.StatusCode.UNAVAILABLE, "the response was lost")
        return responses[-1]

    methods = {"Rollback": grpc.unary_unary_rpc_method_handler(forward_rollback)}
    handler = grpc.method_handlers_generic_handler("minrisk.v1.RegistryService", methods)
    proxy = grpc.server(ThreadPoolExecutor(1), [handler])
    address = f"127.0.0.1:{proxy.add_insecure_port('127.0.0.1:0')}"
    proxy.start()
    config = (ROOT / "client/service_config.json").read_text()
    options = [("grpc.service_config", config), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(address, options) as channel:
        yield registry_pb2_grpc.RegistryServiceStub(channel)
    proxy.stop(None)


@pytest.mark.parametrize("request_id", ["", "a"])
def test_a_retried_rollback_undoes_one_promotion(server, lossy_registry, request_id):
    for number in (1, 2, 3):
        import_model(server, "credit", make_model())
        call_rpc(server, "Promote", model="credit", version=number)
    rollback = make_request("Rollback", model="credit", request_id=request_id)

    if request_id:
        assert lossy_registry.Rollback(rollback).move.to_version == 2
    else:
        with expect_rpc_error("ABORTED", "retry", "request_id"):
            lossy_registry.Rollback(rollback)

    assert predict_row(server).model_version == 2


def test_every_write_that_takes_an_id_rejects_a_retry_without_one(server, no_retry_channel):
    server.channel = no_retry_channel
    retry_metadata = [("grpc-previous-rpc-attempts", "1")]
    text = json.dumps(make_model()).encode()

    def import_chunks(request_id):
        first = registry_pb2.ImportModelRequest(model="credit", request_id=request_id)
        chunks = [first, registry_pb2.ImportModelRequest(json=text)]
        return get_stub(server, "ImportModel")(iter(chunks), metadata=retry_metadata)

    for method in ("Train", "Evaluate", "Promote"):
        with expect_rpc_error("ABORTED", "request_id"):
            get_stub(server, method)(make_request(method, model="credit"), metadata=retry_metadata)
    with expect_rpc_error("ABORTED", "request_id"):
        import_chunks("")

    assert import_chunks("a").version.number == 1
    assert get_stub(server, "ListModels")(
        make_request("ListModels"), metadata=retry_metadata
    ).models
