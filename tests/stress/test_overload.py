"""Overload from training, expensive calls, many small calls, and clients that never read."""

import contextlib
import time
from collections import Counter

import grpc
import pytest
from api_client import call_rpc, get_stub, import_model, make_request, start_long_job

from .load import check_responses, compute_p99_ms, run_cpp_load
from .messages import make_batch_request, make_parzen_model
from .processes import MEBIBYTE, MEMORY_LIMIT_MIB, check_memory_limit, measure_wait
from .tagged_models import DECIDE_FIELDS, get_status_code, make_tagged_model, request_prediction


def test_p99_latency_during_training_is_at_most_twice_idle(stress, start_server):
    stress.require_full_mode()
    server = start_server()
    import_model(server, "credit", make_tagged_model(1))
    calls = {"idle": [], "training": []}
    cores = []

    def measure_phase(phase):
        with run_cpp_load(server, rate=1000) as phase_calls:
            busy_cores = server.measure_busy_cores(seconds=2)
        check_responses(phase_calls, {1: 1})
        calls[phase] += phase_calls
        return busy_cores

    for _ in range(4):  # Interleaved, so that background noise affects both phases.
        measure_phase("idle")
        job, _ = start_long_job(server)
        cores.append(measure_phase("training"))
        call_rpc(server, "CancelJob", id=job.id)
        measure_wait(lambda: server.measure_busy_cores(seconds=0.1) < 0.2)

    idle, training = map(compute_p99_ms, calls.values())
    stress.record_metric("p99 idle and while training, ms", (round(idle, 2), round(training, 2)))
    stress.check_metric("cores busy while training", sum(cores) / len(cores), minimum=1)
    stress.check_metric("ratio of p99", training / idle, maximum=2)


def test_5x_overload_is_rejected_quickly_and_throughput_is_maintained(stress, start_server):
    server = start_server()
    import_model(server, "credit", make_parzen_model(20_000))
    batch = make_batch_request("DecideBatch", 1000, model="credit", policy="zero_one")
    seconds = stress.choose_size(short=1, full=5)

    def apply_load(**load_options):
        with run_cpp_load(server, message=batch, **load_options) as calls:
            start = time.monotonic()
            time.sleep(seconds)
            end = time.monotonic()
        succeeded = [rpc for rpc in calls if rpc.code == "OK"]
        return calls, sum(start < rpc.start + rpc.seconds < end for rpc in succeeded) / seconds

    _, peak_rate = apply_load(rate=0, threads=2 * int(server.wait_for_event("listening")["cores"]))
    # A one-second estimate of `peak_rate` is too noisy for 5x to guarantee overload.
    rate = stress.choose_size(short=0, full=5 * peak_rate)
    calls, throughput = apply_load(
        rate=rate, threads=stress.choose_size(short=256, full=max(64, int(3 * peak_rate)))
    )

    assert Counter(rpc.code for rpc in calls).keys() == {"OK", "RESOURCE_EXHAUSTED"}
    stress.record_metric("peak, calls/s", peak_rate)
    stress.record_metric(
        "p99 of successes, ms", compute_p99_ms([c for c in calls if c.code == "OK"])
    )
    rejections = [rpc for rpc in calls if rpc.code != "OK"]
    stress.check_metric("fraction of peak throughput", throughput / peak_rate, minimum=0.8)
    stress.check_metric("p99 of rejections, ms", compute_p99_ms(rejections), maximum=100)


@pytest.mark.parametrize("termination", ["expired", "cancelled"])
def test_expired_and_cancelled_calls_stop_using_cpu(stress, start_server, termination):
    server = start_server()
    import_model(server, "credit", make_parzen_model(200_000))
    slow_request = make_batch_request("PredictBatch", 200_000, model="credit")
    send = get_stub(server, "PredictBatch").future
    before = server.get_cpu_seconds()

    batches = [send(slow_request, timeout=2 if termination == "expired" else 60) for _ in range(8)]
    measure_wait(lambda: server.get_cpu_seconds() - before > 0.2)
    for batch in batches:
        if termination == "cancelled":
            assert batch.cancel()
        else:
            assert batch.code() == grpc.StatusCode.DEADLINE_EXCEEDED

    seconds_to_idle = measure_wait(lambda: server.measure_busy_cores(seconds=0.1) < 0.05)
    stress.check_metric("time to idle, s", seconds_to_idle, maximum=1)


def check_recovery(stress, server):
    """Measures the time until one large call and 20 small calls succeed."""
    batch = make_batch_request("PredictBatch", 100_000, model="credit")

    def send_requests():
        get_stub(server, "PredictBatch")(batch, timeout=60)
        for _ in range(20):
            request_prediction(server)

    recovery_seconds = measure_wait(lambda: get_status_code(send_requests) == "OK")
    check_memory_limit(stress, server)
    stress.check_metric("recovery time, s", recovery_seconds, maximum=1)


def test_many_concurrent_small_calls_use_bounded_memory(stress, start_limited_server):
    server = start_limited_server(MEMORY_LIMIT_MIB)
    import_model(server, "credit", make_tagged_model(1))

    with contextlib.ExitStack() as stack:
        connections = range(stress.choose_size(short=1, full=4))
        loads = [
            stack.enter_context(run_cpp_load(server, rate=0, threads=1000)) for _ in connections
        ]
        time.sleep(stress.choose_size(short=1, full=4))

    check_recovery(stress, server)
    for calls in loads:
        check_responses(calls, {1: 1})


@pytest.mark.parametrize(("streams", "id_bytes"), [(1, 1000), (32, MEBIBYTE)])
def test_unread_streams_use_bounded_memory(stress, start_limited_server, streams, id_bytes):
    server = start_limited_server(MEMORY_LIMIT_MIB)
    import_model(server, "credit", make_tagged_model(1))
    message = make_request(
        "DecideStream", id="x" * id_bytes, request=DECIDE_FIELDS
    )  # The id is echoed.
    sent_count, max_count = 0, 4 * MEMORY_LIMIT_MIB * MEBIBYTE // id_bytes

    def generate_requests():
        nonlocal sent_count
        while sent_count < max_count:
            sent_count += 1
            yield message

    def is_blocked():
        before = sent_count
        time.sleep(0.5)
        return 0 < before == sent_count

    # With BDP probing, gRPC would keep enlarging the client's receive window.
    with grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)]) as channel:
        send = channel.stream_stream("/minrisk.v1.InferenceService/DecideStream", serialize_message)
        calls = [send(generate_requests()) for _ in range(streams)]
        measure_wait(is_blocked)
        assert sent_count < max_count, "the server applied no backpressure"
        stress.record_metric("MiB sent until blocked", sent_count * id_bytes // MEBIBYTE)
        stress.record_metric("streams closed by the server", sum(rpc.done() for rpc in calls))
        stress.record_metric(
            "status of a concurrent call", get_status_code(lambda: request_prediction(server))
        )
        for rpc in calls:
            rpc.cancel()

    check_recovery(stress, server)


def serialize_message(message):
    return message.SerializeToString()
