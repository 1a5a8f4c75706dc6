"""Memory must not grow quadratically with the number of classes."""

import re
from pathlib import Path

from api_client import call_rpc, expect_rpc_error, import_model, make_model, predict_row

MEBIBYTE = 1 << 20
CLASSES = [f"c{i:03}" for i in range(1000)]


def get_peak_bytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024


def make_many_class_model():
    [density, _] = make_model()["generative"]["densities"]
    priors = [1 / len(CLASSES)] * len(CLASSES)
    generative = {"densities": [density] * len(CLASSES)}
    return make_model() | {"classes": CLASSES, "priors": priors, "generative": generative}


def make_policy(heaviest_class):
    return {"class_weights": dict.fromkeys(CLASSES, 1) | {heaviest_class: 2}}


def test_stored_or_inline_class_weights_use_little_memory(server):
    import_model(server, "credit", make_many_class_model())
    import_model(server, "binary", make_model())
    row = {"income": 1}
    peak_before = get_peak_bytes(server)

    for name in CLASSES[:4]:
        call_rpc(server, "PutPolicy", name="weights", policy=make_policy(name))
    stored = call_rpc(server, "Decide", model="credit", row=row, policy="weights@2")
    inline = call_rpc(server, "Decide", model="credit", row=row, losses=make_policy("c777"))
    with expect_rpc_error("INVALID_ARGUMENT", "classes"):
        call_rpc(server, "Decide", model="binary", row=row, losses=make_policy("c777"))

    assert (stored.action, inline.action) == ("c001", "c777")
    # One loss matrix would use 30 MiB.
    assert get_peak_bytes(server) - peak_before < 24 * MEBIBYTE


def test_unaliased_versions_use_little_memory(start_server):
    server = start_server("--idle-model-memory=16")
    for _ in range(4):
        import_model(server, "credit", make_many_class_model())
    peak_before = get_peak_bytes(server)

    for number in range(2, 5):
        assert predict_row(server, f"credit@{number}").model_version == number

    assert get_peak_bytes(server) - peak_before < 24 * MEBIBYTE
