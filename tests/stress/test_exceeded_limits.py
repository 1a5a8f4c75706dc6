"""Requests above each limit in docs/api.md, and concurrent large ones, with limited memory."""

import functools
import itertools
import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from api_client import (
    await_job,
    call_rpc,
    expect_rpc_error,
    get_stub,
    import_model,
    make_model,
    make_request,
    make_table,
    start_long_job,
    start_training,
)

from minrisk.v1 import registry_pb2

from .messages import make_batch_request, make_parzen_model, make_sized_request
from .processes import MEBIBYTE, MEMORY_LIMIT_MIB, check_memory_limit, measure_wait
from .tagged_models import DECIDE_FIELDS, get_status_code, request_prediction


@pytest.fixture
def start_credit_server(start_limited_server):
    def start_and_import(mebibytes=MEMORY_LIMIT_MIB):
        server = start_limited_server(mebibytes)
        import_model(server, "credit", make_model())
        return server

    return start_and_import


def check_server_health(stress, server):
    check_memory_limit(stress, server)
    measure_wait(lambda: get_status_code(lambda: request_prediction(server)) == "OK")


def send_messages(server, method, messages):
    """Sends the serialized `messages` in one call on a new connection. Discards the responses."""
    method_path = get_stub(server, method)._method.decode()
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
    with grpc.insecure_channel(server.address, options) as channel:
        for _ in channel.stream_stream(method_path)(iter(messages), timeout=300):
            pass


def serialize_once(message):
    return [message.SerializeToString()]


def serialize_repeated(message, count):
    return itertools.repeat(message.SerializeToString(), count)


def stream_import(chunks, name="large"):
    for chunk in chunks:
        yield registry_pb2.ImportModelRequest(model=name, json=chunk).SerializeToString()


def generate_parzen_json(mebibytes):
    """Yields JSON chunks of a model whose serialized size is `mebibytes`."""
    fragments = json.dumps(make_parzen_model(1)).replace("[0.0]", "[1]").encode().split(b"[1]")
    ones = b"1," * (MEBIBYTE // 32)
    yield fragments[0]
    for fragment in fragments[1:]:
        yield from [b"[", *[ones] * mebibytes, b"1]" + fragment]


def make_large_policy(count, name_bytes):
    loss = {"good": 1, "bad": 1}
    return {
        "actions": [{"name": f"{n}".ljust(name_bytes, "x"), "loss": loss} for n in range(count)]
    }


# By exceeded limit: the method, its messages, and a substring of the expected error.
OVERSIZED_REQUESTS = {
    "table": lambda: (
        "PredictBatch",
        serialize_once(make_sized_request("PredictBatch", 65, model="credit")),
        "larger than max",
    ),
    "import chunk": lambda: ("ImportModel", stream_import([b" " * 65 * MEBIBYTE]), "than max"),
    "other message": lambda: (
        "Decide",
        serialize_once(
            make_request("Decide", **DECIDE_FIELDS | {"row": {"note": "x" * 4 * MEBIBYTE}})
        ),
        "4 MiB",
    ),
    "memory for a call": lambda: (
        "PredictBatch",
        serialize_once(make_sized_request("PredictBatch", 60, model="credit")),
        "MiB for calls",
    ),
    "memory for an import": lambda: (
        "ImportModel",
        stream_import(generate_parzen_json(200)),
        "MiB for calls",
    ),
    "response": lambda: (
        "PredictBatch",
        serialize_once(make_batch_request("PredictBatch", 2_000_001, model="credit")),
        "at most 2000000 rows",
    ),
    "sample": lambda: (
        "Sample",
        serialize_once(make_request("Sample", model="credit", count=2_000_000_000)),
        "at most 4000000 rows",
    ),
    "sample's text": lambda: (
        "Sample",
        serialize_once(make_request("Sample", model="notes", count=1_000_000)),
        "48 MiB",
    ),
    "policy": lambda: (
        "PutPolicy",
        serialize_once(
            make_request("PutPolicy", name="large", policy=make_large_policy(1000, 2000))
        ),
        "1 MiB",
    ),
}


@pytest.mark.parametrize("case", OVERSIZED_REQUESTS)
def test_an_oversized_request_is_rejected_quickly(stress, start_credit_server, case):
    server = start_credit_server()
    words = {"words": {"probabilities": [1], "mean_length": 1000}}
    notes = {"features": [{"name": "note", "text": {"words": ["payment"]}}]}
    import_model(server, "notes", make_model() | notes | {"generative": {"densities": [words] * 2}})
    method, messages, expected_error = OVERSIZED_REQUESTS[case]()

    start = time.monotonic()
    with expect_rpc_error("RESOURCE_EXHAUSTED", expected_error):
        send_messages(server, method, messages)

    stress.check_metric("time to rejection, s", time.monotonic() - start, maximum=2)
    check_server_health(stress, server)


# These declare no size, so they are rejected only when the received bytes exceed the limit.
# An import needs a memory limit large enough to buffer it.
OVERSIZED_STREAMS = {
    "upload": lambda: (
        "UploadDataSet",
        serialize_repeated(make_sized_request("UploadDataSet", 8), 1000),
        "2048 MiB",
        MEMORY_LIMIT_MIB,
    ),
    "import": lambda: ("ImportModel", stream_import([b" " * MEBIBYTE] * 2000), "1024 MiB", 8192),
    "model": lambda: ("ImportModel", stream_import(generate_parzen_json(257)), "256 MiB", 4096),
}


@pytest.mark.parametrize("case", OVERSIZED_STREAMS)
def test_an_oversized_stream_is_rejected_and_stores_no_file(stress, start_credit_server, case):
    stress.require_full_mode()
    method, messages, expected_error, limit_mib = OVERSIZED_STREAMS[case]()
    server = start_credit_server(limit_mib)

    start = time.monotonic()
    with expect_rpc_error("RESOURCE_EXHAUSTED", expected_error):
        send_messages(server, method, messages)

    stress.record_metric("time to rejection, s", time.monotonic() - start)
    measure_wait(lambda: server.run_sql("SELECT count(*) FROM files") == "1")
    check_server_health(stress, server)


def test_name_length_job_count_and_watch_count_limits_are_enforced(stress, start_credit_server):
    server = start_credit_server()
    with expect_rpc_error("INVALID_ARGUMENT", "128"):
        import_model(server, "x" * 129, make_model())

    job, data_set = start_long_job(server)
    for _ in range(99):
        start_training(server, data_set=data_set)
    with expect_rpc_error("RESOURCE_EXHAUSTED", "100"):
        start_training(server, data_set=data_set)

    watches = [call_rpc(server, "WatchJob", id=job.id + 1) for _ in range(400)]
    codes = Counter(get_status_code(watch.next) for watch in watches)
    assert codes.keys() == {"OK", "RESOURCE_EXHAUSTED"}
    assert codes["OK"] <= 256
    assert request_prediction(server).model_version == 1
    check_server_health(stress, server)


@pytest.mark.parametrize(
    ("family", "row_count", "column_count"), [("naive_bayes", 100_000, 1), ("qda", 2500, 200)]
)
def test_an_oversized_training_table_fails_and_the_reported_row_count_fits(
    stress, start_credit_server, family, row_count, column_count
):
    server = start_credit_server()
    chunk = make_request(
        "UploadDataSet", rows=make_table(outcome=["good", "bad"] * (row_count // 2))
    )
    columns = [chunk.rows.columns.add(name=f"x{i}").numbers.values for i in range(column_count)]
    rng = np.random.default_rng(stress.seed)

    def generate_chunks(count):
        for _ in range(count):
            for column in columns:
                column[:] = rng.random(row_count).tolist()  # Duplicate rows would be merged.
            yield chunk

    def train_on_chunks(count):
        data_set = get_stub(server, "UploadDataSet")(generate_chunks(count)).data_set
        return await_job(
            server, start_training(server, "new", {"family": family}, data_set=data_set)
        )

    max_row_count = int(
        re.search(r"memory.* hold (\d+) of its rows", train_on_chunks(30).error.message)[1]
    )
    stress.record_metric("rows that fit", max_row_count)
    assert train_on_chunks(max_row_count // row_count * 9 // 10).version == 1
    check_server_health(stress, server)


def train_many_classes(stress, server, family, row_count, feature_count):
    """Trains on 1,000 overlapping classes, and returns the finished job."""
    generator = np.random.default_rng(stress.seed)
    labels = np.arange(row_count) % 1000
    message = make_request("UploadDataSet")
    column = message.rows.columns.add(name="outcome").texts
    column.dictionary.extend(f"c{label}" for label in range(1000))
    column.codes.extend(labels.tolist())
    for index in range(feature_count):
        values = generator.normal(size=1000)[labels] + generator.normal(size=row_count)
        message.rows.columns.add(name=f"x{index}").numbers.values.extend(values.tolist())
    data_set = get_stub(server, "UploadDataSet")(iter([message])).data_set
    job = start_training(server, "new", {"family": family}, data_set=data_set)
    *_, last_response = get_stub(server, "WatchJob")(make_request("WatchJob", id=job.id))
    return last_response.job


@pytest.mark.parametrize("family", ["scorecard", "naive_bayes"])
def test_1000_classes_train_within_the_memory_limit(stress, start_credit_server, family):
    stress.require_full_mode()
    server = start_credit_server()

    assert train_many_classes(stress, server, family, 40_000, 8).version == 1
    check_server_health(stress, server)


@pytest.mark.parametrize("family", ["scorecard", "qda"])
def test_a_job_whose_parameters_would_not_fit_fails_within_the_memory_limit(
    stress, start_credit_server, family
):
    server = start_credit_server()

    job = train_many_classes(stress, server, family, 3000, 120)

    assert "its next step needs" in job.error.message
    check_server_health(stress, server)


def serialize_empty_columns(mebibytes):
    """Each column is two bytes. The protobuf parser merges concatenated messages."""
    columns = make_request("PredictBatch", model="credit", rows={"columns": [{}] * 2048})
    return [columns.SerializeToString() * (mebibytes * 256)]


def serialize_coded_batch(count, dictionary=("1",)):
    message = make_request("PredictBatch", model="credit")
    column = message.rows.columns.add(name="income").texts
    column.dictionary.extend(dictionary)
    column.codes.extend(bytes(count))
    return serialize_once(message)


def serialize_batch(count):
    return serialize_once(make_batch_request("PredictBatch", count, model="credit"))


# Calls within the request and response size limits: method, messages, and status without load.
LARGE_CALLS = {
    "batches": ("PredictBatch", lambda: serialize_batch(2_000_000), "OK"),
    "largest messages": ("PredictBatch", lambda: serialize_batch(8_000_000), "RESOURCE_EXHAUSTED"),
    "coded batches": ("PredictBatch", lambda: serialize_coded_batch(2_000_000), "OK"),
    "long dictionaries": (
        "PredictBatch",
        lambda: serialize_coded_batch(1, ["1"] * 2_000_000),
        "OK",
    ),
    "empty columns": ("PredictBatch", lambda: serialize_empty_columns(30), "RESOURCE_EXHAUSTED"),
    "samples": (
        "Sample",
        lambda: serialize_once(make_request("Sample", model="credit", count=4_000_000)),
        "OK",
    ),
    "uploads": (
        "UploadDataSet",
        lambda: serialize_once(make_sized_request("UploadDataSet", 30)),
        "OK",
    ),
    "imports": ("ImportModel", lambda: list(stream_import(generate_parzen_json(16))), "OK"),
}


@pytest.mark.parametrize("case", LARGE_CALLS)
def test_concurrent_large_calls_succeed_or_are_rejected_within_the_memory_limit(
    stress, start_credit_server, case
):
    server = start_credit_server()
    method, make_messages, expected_code = LARGE_CALLS[case]
    send_rpc = functools.partial(send_messages, server, method, make_messages())
    thread_count = stress.choose_size(short=8, full=32)

    assert get_status_code(send_rpc) == expected_code
    with ThreadPoolExecutor(thread_count) as pool:
        codes = Counter(
            pool.map(get_status_code, [send_rpc] * stress.choose_size(short=8, full=96))
        )

    stress.record_metric("calls", dict(codes))
    check_server_health(stress, server)
    # When its buffers are full, gRPC closes connections on which no call has begun.
    assert codes.keys() <= {"OK", "RESOURCE_EXHAUSTED", "UNAVAILABLE"}
