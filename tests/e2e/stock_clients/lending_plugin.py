"""A pytest plugin with a served model and the outputs expected from every client.

PYTEST_DONT_REWRITE: the tests import it before pytest does.
"""

import numpy as np
import pytest
from api_client import LENDING_POLICY, call_rpc, make_table, train_model

INPUTS = {
    "income": np.array([[70], [np.nan], [20]], np.float32),
    "home": np.array([[b"boat"], [b"own"], [b""]], object),
}
POLICY = {"policy": "lending"}


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def expected(server):
    """Stores a model and a policy, and returns the native API's outputs for INPUTS."""
    train_model(server)
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)
    rows = make_table(income=[70, None, 20], home=["boat", "own", None])
    native = call_rpc(server, "DecideBatch", model="credit", policy="lending", rows=rows)
    return {
        "posterior": stack_columns(native.posterior),
        "risks": stack_columns(native.risks),
        "action": [[native.actions.dictionary[code]] for code in native.actions.codes],
        "flags": [[flags] for flags in native.flags],
    }


@pytest.fixture(params=["grpc", "http"])
def transport(request):
    return request.param


@pytest.fixture
def address(server, transport):
    return server.address if transport == "grpc" else server.http_address


def stack_columns(columns):
    return np.array([column.numbers.values for column in columns]).T.tolist()


def convert_to_list(array):
    return (array.astype(str) if array.dtype == object else array).tolist()
