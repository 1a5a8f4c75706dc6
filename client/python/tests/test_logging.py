"""Batch decisions on a model with decision logging enabled."""

import json

import pandas as pd
import pytest

import minrisk


@pytest.fixture
def logged_model(client, server, name):
    client.import_model(name, client.export_model("credit"))
    server.run_cli("log", "on", name, "--retention=1d")
    return name


def list_logged_rows(server, model):
    decisions = json.loads(server.run_cli("log", "list", model, "--json")).get("decisions", [])
    return [decision["request"]["row"] for decision in decisions]


def test_a_named_index_is_logged_and_unused_columns_are_not(
    client, server, logged_model, applicants
):
    frame = applicants.assign(sex="f")
    client.decide(logged_model, frame, policy="lending")

    rows = list_logged_rows(server, logged_model)
    assert [row["application_id"] for row in rows] == applicants.index.tolist()
    assert "sex" not in rows[0]
    assert "application_id" not in frame.columns


def test_a_frame_with_an_invalid_cell_in_a_later_chunk_logs_nothing(
    client, server, logged_model, applicants
):
    frame = pd.concat([applicants.iloc[[0] * 9000], applicants[:1].assign(income="much")])

    with pytest.raises(minrisk.Error, match="much"):
        client.decide(logged_model, frame, policy="lending")

    assert list_logged_rows(server, logged_model) == []


def test_a_bisected_frame_is_idempotent_for_one_request_id(client, server, name):
    # The response size estimate includes four reasons with this name and text in each row.
    feature = "x" * 1000
    density = {"mixture": {"components": [{"weight": 1, "mean": [0], "variances": [1]}]}}
    model = {
        "format_version": 1,
        "classes": ["good", "bad"],
        "priors": [0.8, 0.2],
        "features": [{"name": feature, "number": {}}],
        "generative": {"densities": [density, density]},
    }
    client.import_model(name, model)
    server.run_cli("log", "on", name, "--retention=1d")
    policy = {"class_weights": {"good": 1, "bad": 1}, "reasons": {feature: {"text": "y" * 1000}}}
    frame = pd.DataFrame({feature: [1.0] * 8000})

    first, second = (
        client.decide(name, frame, policy=policy, with_reasons=True, request_id="run")
        for _ in range(2)
    )

    assert first.decision_id.iloc[-1] == "run-4000#4000"
    pd.testing.assert_frame_equal(first, second)
