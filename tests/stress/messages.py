"""Fast builders of large models and tables."""

from api_client import make_model, make_request

from minrisk.v1 import table_pb2

from .processes import MEBIBYTE


def make_parzen_model(row_count):
    """Returns a model that evaluates 2 * `row_count` kernels per scored row."""
    training_rows = {
        "weights": [1] * row_count,
        "numbers": [{"values": [i / row_count for i in range(row_count)]}],
    }
    density = {"parzen": {"rows": training_rows, "widths": [100], "mismatch": 1}}
    return make_model(classes=("bad", "good")) | {"generative": {"densities": [density, density]}}


def make_batch_request(method, row_count, **fields):
    """Returns a request whose table has `row_count` income values of 8 bytes each."""
    message = make_request(method, **fields)
    values = message.rows.columns.add(name="income").numbers
    block = table_pb2.Numbers(values=[0.5] * 1000).SerializeToString()
    values.MergeFromString(block * (row_count // 1000))
    values.values.extend([0.5] * (row_count % 1000))
    return message


def make_sized_request(method, size_mib, **fields):
    return make_batch_request(method, size_mib * MEBIBYTE // 8, **fields)
