import json
import queue
import time

import grpc
import health_pb2
import health_pb2_grpc
import pytest
from api_client import (
    LENDING_POLICY,
    call_rpc,
    expect_rpc_error,
    get_stub,
    import_model,
    make_loans,
    make_model,
    make_request,
    make_table,
    scrape_metrics,
    start_long_job,
    train_model,
    wait_until,
)

REFLECT = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
SERVING = health_pb2.HealthCheckResponse.SERVING
NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING


def test_an_invalid_setting_fails_startup_and_the_error_suggests_a_fix(get_startup_error):
    assert "--insecure" in get_startup_error(listen="0.0.0.0:0")
    assert "--insecure" in get_startup_error(listen="0.0.0.0:0", insecure="false")
    assert "HOST:PORT" in get_startup_error(listen='no "port"\n')
    assert "sqlite:PATH" in get_startup_error(registry="minrisk.db")
    assert "No such file" in get_startup_error(registry="sqlite:absent/minrisk.db")


def test_a_second_server_cannot_use_the_same_ports_or_registry(server, get_startup_error):
    assert "another --listen" in get_startup_error(listen=server.address)
    assert "another --metrics-listen" in get_startup_error(metrics_listen=server.metrics_address)
    assert "another server" in get_startup_error(registry=f"sqlite:{server.registry_path}")


def test_only_its_owner_can_read_the_registry(server):
    files = server.registry_path.parent.glob("minrisk.db*")

    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


@pytest.mark.parametrize("service", ["grpc.health.v1.Health", "minrisk.v1.InferenceService"])
def test_reflection_lists_and_describes_a_service(server, service):
    reflect = server.channel.stream_stream(REFLECT)
    list_services = b"\x3a\x00"
    file_containing_symbol = b"\x22" + bytes([len(service)]) + service.encode()

    list_response, file_response = reflect(iter([list_services, file_containing_symbol]))

    assert service.encode() in list_response
    assert b".proto" in file_response


def test_unauthenticated_streams_do_not_starve_registry_calls(server):
    empty_queue = queue.SimpleQueue()
    reflect = server.channel.stream_stream(REFLECT)
    watch = health_pb2_grpc.HealthStub(server.channel).Watch
    watches = [watch(health_pb2.HealthCheckRequest()) for _ in range(300)]
    streams = [reflect(iter(empty_queue.get, None)) for _ in range(300)]

    wait_until(lambda: sum(not each.done() for each in streams) <= 32)

    assert {next(each).status for each in watches} == {SERVING}
    assert not call_rpc(server, "ListModels").models
    for each in watches + streams:
        each.cancel()
        empty_queue.put(None)


def test_frequent_keepalive_pings_do_not_close_the_connection(server):
    ping_options = [("grpc.keepalive_time_ms", 100), ("grpc.http2.max_pings_without_data", 0)]
    with grpc.insecure_channel(
        server.address, [*ping_options, ("grpc.enable_http_proxy", 0)]
    ) as channel:
        health = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(health).status == SERVING
        time.sleep(5)  # One ping per second. By default, the fourth closes the connection.

        server.process.terminate()

        assert next(health).status == NOT_SERVING


def test_metrics_count_calls_actions_flags_and_jobs(server):
    train_model(server)
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    rows = make_table(income=[10, 15, 99], home=["rent", "boat", "own"])
    row = {"income": 10, "home": "boat"}
    call_rpc(server, "DecideBatch", model="credit", policy="lending", rows=rows)
    call_rpc(server, "Decide", model="credit@1", policy="lending@1", row=row)
    call_rpc(server, "Decide", model="credit", losses=LENDING_POLICY, row=row)
    with expect_rpc_error("NOT_FOUND"):
        call_rpc(server, "Decide", model="other", policy="lending", row=row)

    expected = {
        'minrisk_calls_total{method="Decide",code="OK"}': 2,
        'minrisk_calls_total{method="Decide",code="NOT_FOUND"}': 1,
        'minrisk_calls_total{method="PutPolicy",code="OK"}': 1,
        'minrisk_call_seconds_bucket{method="Decide",le="+Inf"}': 3,
        'minrisk_actions_total{model="credit",policy="lending",action="reject"}': 3,
        'minrisk_actions_total{model="credit",policy="lending",action="approve"}': 1,
        'minrisk_actions_total{model="credit",policy="(inline)",action="(inline)"}': 1,
        'minrisk_flagged_rows_total{model="credit",flag="FLAG_UNSEEN_CATEGORY"}': 3,
        'minrisk_jobs_total{state="succeeded"}': 1,
    }
    wait_until(lambda: scrape_metrics(server)["minrisk_unfinished_jobs"] == 0)
    metrics = scrape_metrics(server)
    assert {series: metrics.get(series) for series in expected} == expected


def test_logs_are_json_and_neither_logs_nor_metrics_contain_cell_values(server):
    train_model(server)
    failed_job = train_model(
        server, rows=make_table(**make_loans() | {"outcome": ["Secret"] * 200})
    )
    call_rpc(server, "Predict", model="credit", row={"income": 1, "home": "Secret"})
    with expect_rpc_error("INVALID_ARGUMENT", "Secret"):
        call_rpc(server, "Predict", model="credit", row={"income": "Secret", "home": "own"})
    metrics = scrape_metrics(server)
    server.stop()

    log = server.log_path.read_text()
    events = {json.loads(line)["event"] for line in log.splitlines()}
    assert {"listening", "version_added", "job_succeeded", "job_failed", "stopped"} <= events
    assert "Secret" in failed_job.error.message
    assert "Secret" not in log + str(metrics)


def test_a_drain_fails_health_and_waits_for_calls_in_flight(server):
    server.command.append("--shutdown-grace=600")
    server.restart()
    import_model(server, "credit", make_model())
    health = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
    watch = call_rpc(server, "WatchJob", id=start_long_job(server)[0].id)
    message = make_request("PredictStream", request={"model": "credit", "row": {"income": 1}})
    send_queue = queue.SimpleQueue()
    stream = get_stub(server, "PredictStream")(iter(send_queue.get, None))
    send_queue.put(message)
    assert next(stream).response.model_version == 1
    assert next(health).status == SERVING
    next(watch)

    server.process.terminate()

    assert next(health).status == NOT_SERVING
    send_queue.put(message)
    assert next(stream).response.model_version == 1
    with expect_rpc_error("UNAVAILABLE", "shutting down"):
        list(watch)
    send_queue.put(None)
    health.cancel()
    assert server.stop() == 0
