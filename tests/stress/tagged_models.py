"""Models that can be identified from their posterior.

A model's integer tag shifts both the prior and the density of the class "bad". A response from
another version, or from a mix of two versions, therefore differs from `compute_p_bad(tag)`.
"""

import math

import grpc
from api_client import call_rpc, make_request, make_table

ROW = {"income": 1}
DECIDE_FIELDS = {"model": "credit", "policy": "zero_one", "row": ROW}


def _compute_shift(tag):
    return tag / 100_000


def compute_p_bad(tag):
    shift = _compute_shift(tag)
    odds = (1 + shift) * math.exp(shift - shift**2 / 2)
    return odds / (1 + odds)


def matches_tag(probability, tag):
    return math.isclose(probability, compute_p_bad(tag), abs_tol=1e-9)


def make_tagged_model(tag, components=1):
    """Returns a model to import. More `components` increase its size but not its posterior."""

    def make_gaussian(mean):
        component = {"weight": 1 / components, "mean": [mean], "variances": [1]}
        return {"mixture": {"components": [component] * components}}

    shift = _compute_shift(tag)
    return {
        "format_version": 1,
        "classes": ["bad", "good"],
        "priors": [(1 + shift) / (2 + shift), 1 / (2 + shift)],
        "features": [{"name": "income", "number": {}}],
        "generative": {"densities": [make_gaussian(shift), make_gaussian(0)]},
    }


def make_tagged_train_request(tag, rows_per_class=200):
    """Returns a Train request that produces the model with `tag`."""
    standard_deviation = math.sqrt((rows_per_class**2 - 1) / 12)
    standardized = [
        (i - (rows_per_class - 1) / 2) / standard_deviation for i in range(rows_per_class)
    ]
    rows = make_table(
        outcome=["good"] * rows_per_class + ["bad"] * rows_per_class,
        income=standardized + [value + _compute_shift(tag) for value in standardized],
        weight=[1] * rows_per_class + [1 + _compute_shift(tag)] * rows_per_class,
    )
    options = {"label": "outcome", "weight": "weight", "family": "qda", "textbook": True}
    return make_request(
        "Train", model="credit", rows=rows, options=options, request_id=f"train-{tag}"
    )


def request_prediction(server, reference="credit"):
    return call_rpc(server, "Predict", model=reference, row=ROW)


def get_status_code(send_rpc):
    """Calls `send_rpc`, and returns the name of its gRPC status code."""
    try:
        send_rpc()
    except grpc.RpcError as error:
        return error.code().name
    return "OK"
