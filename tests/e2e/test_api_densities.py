"""Densities, samples and responsibilities, through a stock gRPC client."""

import math

import pytest
from api_client import (
    call_rpc,
    expect_rpc_error,
    get_stub,
    import_model,
    make_loans,
    make_model,
    make_request,
    make_table,
    scrape_metrics,
    train_model,
)


def make_mixture(*means):
    components = [{"weight": 1 / len(means), "mean": [mean], "variances": [1]} for mean in means]
    return {"mixture": {"components": components}}


def make_generative_model(*densities, **fields):
    return {**make_model(), "generative": {"densities": densities}, **fields}


def compute_normal_pdf(distance):
    return math.exp(-(distance**2) / 2) / math.sqrt(2 * math.pi)


def make_zero_batch(method, row_count):
    batch = make_request(method, model="credit")
    batch.rows.columns.add(name="income").numbers.values.extend([0.0] * row_count)
    return batch


def test_row_and_batch_requests_return_class_densities_and_evidence(server):
    import_model(server, "credit", make_generative_model(make_mixture(0), make_mixture(1, 3)))
    good_density, bad_density = (
        compute_normal_pdf(1),
        (compute_normal_pdf(0) + compute_normal_pdf(2)) / 2,
    )

    row_response = call_rpc(server, "GetDensity", model="credit", row={"income": 1})
    batch_response = call_rpc(
        server, "GetDensityBatch", model="credit", rows=make_table(income=[1, None])
    )

    assert dict(row_response.log_densities) == pytest.approx(
        {"good": math.log(good_density), "bad": math.log(bad_density)}
    )
    assert row_response.log_evidence == pytest.approx(
        math.log(0.8 * good_density + 0.2 * bad_density)
    )
    assert list(batch_response.log_evidence) == pytest.approx([row_response.log_evidence, 0])
    assert (row_response.model_version, batch_response.model_version) == (1, 1)
    flagged_series = 'minrisk_flagged_rows_total{model="credit",flag="FLAG_MISSING_VALUE"}'
    assert scrape_metrics(server)[flagged_series] == 1
    with expect_rpc_error("INVALID_ARGUMENT", "income"):
        call_rpc(server, "GetDensity", model="credit", row={"incme": 1})


def test_a_chunked_sample_equals_an_unchunked_sample(server):
    import_model(server, "credit", make_model())

    def sample_incomes(**fields):
        response = call_rpc(server, "Sample", model="credit", seed=5, **fields)
        return list(response.rows.columns[0].numbers.values)

    assert sample_incomes(count=700) + sample_incomes(count=300, row_offset=700) == sample_incomes(
        count=1000
    )
    assert len(set(sample_incomes(count=1000))) == 1000


@pytest.mark.parametrize(
    "fields",
    [{"count": 0}, {"count": -1}, {"count": 1, "row_offset": -1}, {"count": 1, "class_name": "ok"}],
)
def test_sample_rejects_an_invalid_count_offset_or_class(server, fields):
    import_model(server, "credit", make_model())

    with expect_rpc_error("INVALID_ARGUMENT"):
        call_rpc(server, "Sample", model="credit", **fields)


def test_the_sample_size_limit_counts_columns_and_text_bytes(server):
    import_model(server, "credit", make_model())
    word_density = {"words": {"probabilities": [1], "mean_length": 1000}}
    features = [{"name": "note", "text": {"words": ["payment"]}}]
    import_model(
        server, "notes", make_generative_model(word_density, word_density, features=features)
    )

    with expect_rpc_error("RESOURCE_EXHAUSTED", "at most 4000000 rows"):
        call_rpc(server, "Sample", model="credit", count=4_000_001)
    with expect_rpc_error("RESOURCE_EXHAUSTED", "48 MiB", "fewer rows"):
        call_rpc(server, "Sample", model="notes", count=7000)


def test_densities_and_responsibilities_count_toward_the_response_size_limit(server):
    import_model(
        server, "credit", make_generative_model(make_mixture(*range(30)), make_mixture(*range(30)))
    )

    with expect_rpc_error("RESOURCE_EXHAUSTED", "rows per call"):
        get_stub(server, "ExplainBatch")(make_zero_batch("ExplainBatch", 120_000))
    with expect_rpc_error("RESOURCE_EXHAUSTED", "at most 1600000 rows"):
        get_stub(server, "GetDensityBatch")(make_zero_batch("GetDensityBatch", 1_600_001))


def test_row_stream_and_batch_responses_match_for_a_large_parzen_model(server):
    options = {"family": "parzen", "textbook": True, "settings": {"width": 3}}
    train_model(server, options=options, rows=make_table(**make_loans(20_000)))
    row = {"income": 44, "home": "own"}

    row_response = call_rpc(server, "Predict", model="credit", row=row)
    batch_response = call_rpc(
        server, "PredictBatch", model="credit", rows=make_table(income=[44], home=["own"])
    )
    stream_requests = [make_request("PredictStream", request={"model": "credit", "row": row})] * 3
    responses = [each.response for each in get_stub(server, "PredictStream")(iter(stream_requests))]

    assert call_rpc(server, "GetVersion", model="credit").version.size_bytes > 256 << 10
    assert row_response.posterior == pytest.approx(
        {c.name: c.numbers.values[0] for c in batch_response.posterior}
    )
    assert responses == [row_response] * 3
