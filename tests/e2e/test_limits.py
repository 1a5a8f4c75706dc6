"""The limits that docs/api.md states, and requests just below them that must succeed."""

import itertools
import queue
import re
from pathlib import Path

import pytest
from api_client import (
    call_rpc,
    expect_rpc_error,
    export_model,
    get_stub,
    import_model,
    make_model,
    make_request,
    make_table,
    predict_row,
    wait_until,
)

from minrisk.v1 import registry_pb2

MEBIBYTE = 1 << 20


def make_policy(size_bytes):
    return {
        "actions": [
            {"name": f"{n}".ljust(size_bytes // 1000, "x"), "loss": {"good": 1, "bad": 1}}
            for n in range(1000)
        ]
    }


def make_parzen_model(row_count, width):
    rows = {"weights": [1] * row_count, "numbers": [{"values": [0.5] * row_count}]}
    density = {"parzen": {"rows": rows, "widths": [width], "mismatch": 1}}
    return make_model() | {"generative": {"densities": [density, density]}}


def test_a_policy_over_the_size_limit_is_rejected(server):
    with expect_rpc_error("RESOURCE_EXHAUSTED", "1 MiB"):
        call_rpc(server, "PutPolicy", name="large", policy=make_policy(MEBIBYTE))


def test_a_stock_client_can_list_large_policies(server):
    names = list("abcdef")
    for name in names:
        call_rpc(server, "PutPolicy", name=name, policy=make_policy(900_000))

    pages = [call_rpc(server, "ListPolicies")]
    while token := pages[-1].next_page_token:
        pages.append(call_rpc(server, "ListPolicies", page_token=token))

    assert [each.name for page in pages for each in page.policies] == names


def test_an_unbounded_import_stream_is_rejected(server):
    chunk = registry_pb2.ImportModelRequest(model="credit", json=b" " * MEBIBYTE)

    with expect_rpc_error("RESOURCE_EXHAUSTED", "1024 MiB"):
        get_stub(server, "ImportModel")(itertools.repeat(chunk))


@pytest.mark.parametrize(
    ("method", "fields", "limit_mebibytes"),
    [
        ("UploadDataSet", {"rows": make_table(income=[1])}, 2048),
        ("ImportModel", {"model": "credit", "json": "IA=="}, 1024),
    ],
)
def test_a_stream_with_total_bytes_over_the_limit_is_rejected_at_its_first_message(
    server, method, fields, limit_mebibytes
):
    messages = queue.SimpleQueue()
    messages.put(make_request(method, total_bytes=limit_mebibytes * MEBIBYTE + 1, **fields))

    with expect_rpc_error("RESOURCE_EXHAUSTED", f"limit of {limit_mebibytes} MiB"):
        get_stub(server, method)(iter(messages.get, None), timeout=30)  # The stream stays open.
    messages.put(None)


def test_an_upload_may_declare_exactly_the_limit(server):
    message = make_request(
        "UploadDataSet", rows=make_table(income=[1]), total_bytes=2048 * MEBIBYTE
    )

    assert get_stub(server, "UploadDataSet")(iter([message])).row_count == 1


def test_a_large_model_exports_without_indentation_and_imports_again(server):
    original = import_model(server, "credit", make_parzen_model(530_000, width=1))

    exported = export_model(server, "credit")

    assert len(exported) < original.size_bytes
    assert import_model(server, "copy", exported).checksum == original.checksum


def test_calls_over_the_queue_limit_are_rejected_and_queued_calls_can_be_cancelled(server):
    import_model(server, "slow", make_parzen_model(200_000, width=100))
    import_model(server, "credit", make_model())
    slow_request = make_request("PredictBatch", model="slow", rows=make_table(income=[0] * 10_000))
    send = get_stub(server, "PredictBatch").future
    batches = []

    def is_any_batch_rejected():
        batches.extend(send(slow_request) for _ in range(50))
        return any(batch.done() and batch.exception() for batch in batches)

    wait_until(is_any_batch_rejected)

    with expect_rpc_error("RESOURCE_EXHAUSTED", "calls are waiting"):
        raise next(batch.exception() for batch in batches if batch.done() and batch.exception())
    assert predict_row(server).model_version == 1
    assert call_rpc(
        server, "PredictBatch", model="credit", rows=make_table(income=[0] * 1000)
    ).flags
    for batch in batches:
        batch.cancel()


@pytest.mark.parametrize("suffix", [b"\x12\x7f", b"\x00", b"\xff" * 11, b"\x7b\x7c"])
def test_a_large_message_is_sized_before_parsing_and_rejected_if_malformed(server, suffix):
    import_model(server, "credit", make_model())
    message = make_request("PredictBatch", model="credit", rows=make_table(income=[0] * 1000))
    send = server.channel.unary_unary("/minrisk.v1.InferenceService/PredictBatch")
    assert send(message.SerializeToString() + b"\x7a\x01x")  # An unknown field is valid.

    with expect_rpc_error("INVALID_ARGUMENT", "not a valid"):
        send(message.SerializeToString() + suffix)


def get_peak_bytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024


def test_an_upload_is_deleted_without_being_loaded_into_memory(server):
    chunk = make_request("UploadDataSet", rows=make_table(income=[0] * (MEBIBYTE // 8)))
    data_set = get_stub(server, "UploadDataSet")(itertools.repeat(chunk, 128)).data_set
    server.restart()
    peak_before = get_peak_bytes(server)

    call_rpc(server, "DeleteDataSet", data_set=data_set)

    assert get_peak_bytes(server) - peak_before < 32 * MEBIBYTE
