"""Batch calls on pandas frames."""

import datetime
import decimal
import enum
import io

import grpc
import numpy as np
import pandas as pd
import pytest
from conftest import EXAMPLES

import minrisk
from minrisk import _tables, _wire
from minrisk.v1.table_pb2 import Texts


def make_linear_model(levels=("a", "b"), classes=("no", "yes")):
    """The second class's log-odds are x, plus the 1-based index of the level of `kind`."""
    zero_scores = {"coefficients": [0], "levels": [{"values": [0] * len(levels)}]}
    second = {"coefficients": [1], "levels": [{"values": list(range(1, len(levels) + 1))}]}
    return {
        "format_version": 1,
        "classes": list(classes),
        "priors": [1 / len(classes)] * len(classes),
        "features": [{"name": "x", "number": {}}, {"name": "kind", "category": {"levels": levels}}],
        "linear": {
            "means": [0],
            "classes": [zero_scores, second, *[zero_scores] * (len(classes) - 2)],
        },
    }


def predict_log_odds(client, name, frame):
    """Returns the batch log-odds, and asserts that single-row calls match the batch."""
    results = client.predict(name, frame)
    for row_index, (_, result) in enumerate(results.iterrows()):
        single = client.predict(name, {key: frame[key].iloc[row_index] for key in frame})
        assert single.posterior["yes"] == pytest.approx(result.p_yes, abs=1e-12)
        assert " ".join(single.flags) == result["flags"]
    return np.log(results.p_yes / results.p_no).round(9).tolist()


@pytest.mark.parametrize(
    ("call", "model", "options", "flags"),
    [
        ("predict", "credit", {}, "--score --novelty"),
        ("explain", "credit", {}, ""),
        ("explain", "mixture", {}, ""),
        ("density", "mixture", {}, ""),
        ("decide", "credit", {"policy": "zero_one"}, "--score --novelty --policy zero_one"),
        (
            "decide",
            "credit",
            {"policy": "by_amount", "with_reasons": True, "unfetched": ["bureau"]},
            "--score --novelty --policy by_amount --reasons --unfetched bureau",
        ),
    ],
)
def test_result_columns_and_values_match_the_cli(
    client, server, applicants, call, model, options, flags
):
    output = server.run_cli(call, model, EXAMPLES / "applicants.csv", *flags.split())
    expected = pd.read_csv(io.StringIO(output), keep_default_na=False).set_index(applicants.index)
    del expected["application_id"]  # The frame's index replaces this column.
    results = getattr(client, call)(model, applicants, **options)
    pd.testing.assert_frame_equal(results, expected, check_dtype=False, rtol=1e-12)


def test_a_multi_chunk_sample_matches_the_cli(client, server):
    output = server.run_cli("sample", "mixture", "--count", "9000", "--seed", "7")
    expected = pd.read_csv(io.StringIO(output))
    pd.testing.assert_frame_equal(
        client.sample("mixture", 9000, seed=7), expected, check_dtype=False
    )


def test_an_empty_frame_returns_an_empty_frame_with_all_columns(client, applicants):
    for score_rows in [
        lambda rows: client.decide("credit", rows, policy="lending", with_reasons=True),
        lambda rows: client.predict("credit", rows),
        lambda rows: client.explain("credit", rows),
        lambda rows: client.density("mixture", rows),
    ]:
        pd.testing.assert_frame_equal(
            score_rows(applicants[:0]), score_rows(applicants)[:0], check_dtype=False
        )


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([2, np.nan, -1], dtype="float32"),
        pd.Series([2, None, -1], dtype="Int8"),
        pd.Series([2, None, -1], dtype="Float64"),
        pd.Series([2, None, -1], dtype=object),
        pd.Series([2, pd.NA, "-1"], dtype=object),
        pd.Series([2, None, -1], dtype="category"),
        pd.Series([2, np.nan, -1], dtype="Sparse[float]"),
        pd.Series(["2", None, " -1"], dtype="string"),
        pd.Series([decimal.Decimal(2), None, decimal.Decimal("-1.0")]),
        pd.Series(pd.to_timedelta([2, None, -1], unit="s")),
    ],
    ids=lambda column: str(column.dtype),
)
def test_numbers_and_missing_values_are_equivalent_in_every_dtype(client, name, column):
    client.import_model(name, make_linear_model())
    assert predict_log_odds(client, name, pd.DataFrame({"x": column, "kind": "a"})) == [3, 1, 0]


class Kind(enum.Enum):
    A = "a"
    B = "b"


@pytest.mark.parametrize(
    ("levels", "column"),
    [
        (["a", "b"], pd.Series(["b", np.nan, "a"])),
        (["a", "b"], pd.Categorical(["b", None, "a"], categories=["z", "b", "a"])),
        (["a", "b"], pd.Series([Kind.B, None, Kind.A])),
        (["a", "b"], pd.Series([b"b", None, b"a"])),
        (["é", "猫"], pd.Series(["猫", None, "é"])),
        (["false", "true"], pd.Series([True, None, False], dtype="boolean")),
        (["false", "true"], pd.Series([True, None, False])),
        (["1", "true"], pd.Series([True, None, 1])),
        (["1", "20"], pd.Series([20.0, None, 1.0])),
        ([str(2**60), str(2**60 + 1)], pd.Series([2**60 + 1, None, 2**60], dtype="Int64")),
        ([str(2**70), str(2**70 + 1)], pd.Series([2**70 + 1, None, 2**70], dtype=object)),
        (["2024-01-31", "2024-02-01"], pd.to_datetime(["2024-02-01", None, "2024-01-31"])),
        (
            ["2024-01-31", "2024-02-01T09:30:00"],
            pd.Series([datetime.datetime(2024, 2, 1, 9, 30), pd.NaT, datetime.date(2024, 1, 31)]),
        ),
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_levels_and_missing_values_are_equivalent_in_every_dtype(client, name, levels, column):
    client.import_model(name, make_linear_model(levels))
    assert predict_log_odds(client, name, pd.DataFrame({"x": 0, "kind": column})) == [2, 0, 1]


def test_column_names_are_converted_to_strings_and_the_index_is_preserved(client, name):
    model = make_linear_model()
    model["features"][0]["name"] = "7"
    client.import_model(name, model)
    index = pd.MultiIndex.from_tuples([("z", 1), ("z", 1)], names=["branch", "number"])
    frame = pd.DataFrame({7: [-1, 50], "kind": "a", "other": [[1], {}]}, index)
    results = client.predict(name, frame)
    pd.testing.assert_index_equal(results.index, index)
    assert results.p_yes.tolist() == pytest.approx([0.5, 1])


def test_row_order_is_preserved_across_chunks(client, name):
    levels = [f"level {number}" for number in range(300)]
    client.import_model(name, make_linear_model(levels))
    random = np.random.default_rng(0)
    level_indexes, expected = random.integers(300, size=50_000), random.normal(size=50_000)
    frame = pd.DataFrame(
        {"x": expected - level_indexes - 1, "kind": np.take(levels, level_indexes)}
    )[::-1]
    results = client.decide(name, frame, policy="zero_one").sort_index()
    np.testing.assert_allclose(np.log(results.p_yes / results.p_no), expected, atol=1e-9)
    assert results.action.tolist() == np.where(expected > 0, "yes", "no").tolist()


def test_a_chunk_is_bisected_if_its_response_exceeds_the_size_limit(client, name):
    client.import_model(name, make_linear_model(classes=[f"c{number}" for number in range(1000)]))
    frame = pd.DataFrame({"x": np.linspace(-2, 2, 8100), "kind": "a"})
    results = client.predict(name, frame)
    np.testing.assert_allclose(np.log(results.p_c1 / results.p_c0), frame.x + 1, atol=1e-9)


def test_long_texts_are_split_under_the_message_limit(client, name):
    client.import_model(name, make_linear_model())
    frame = pd.DataFrame({"x": 0, "kind": [f"{number}{'z' * 2**20}" for number in range(66)]})
    assert client.predict(name, frame)["flags"].tolist() == ["unseen_category"] * 66


def test_the_version_and_policy_revision_are_pinned_for_a_frame(client, name, monkeypatch):
    client.import_model(name, make_linear_model())
    client.import_model(name, make_linear_model())
    client.put_policy(name, {"class_weights": {"no": 1, "yes": 1}})
    encode_chunks = _tables.FrameEncoder.encode_chunks

    def update_registry_and_encode(*arguments):
        client.promote(name, 2)
        client.put_policy(name, {"class_weights": {"no": 1, "yes": 2}})
        return encode_chunks(*arguments)

    monkeypatch.setattr(_tables.FrameEncoder, "encode_chunks", update_registry_and_encode)
    frame = pd.DataFrame({"x": [0], "kind": "a"})
    for expected in (1, 2):
        result = client.decide(name, frame, policy=name).iloc[0]
        assert (result.model_version, result.policy_revision) == (expected, expected)


def test_only_required_columns_are_sent(client, applicants, monkeypatch):
    sent_columns = set()
    encode_column = _tables._encode_column
    monkeypatch.setattr(
        _tables,
        "_encode_column",
        lambda name, *rest: sent_columns.add(name) or encode_column(name, *rest),
    )
    by_fee = {
        "actions": [{"name": "go", "loss": {"good": 0, "bad": {"per_unit": 1, "field": "fee"}}}]
    }
    by_fee["actions"].append({"name": "stop", "loss": {"good": 1, "bad": 1}})
    results = client.decide("credit", applicants.assign(fee=3, surname="Z"), policy=by_fee)
    assert sent_columns == {*applicants.columns, "fee"}
    np.testing.assert_allclose(results.risk_go, 3 * results.p_bad)


def test_an_invalid_cell_is_reported_with_its_index_label(client, name):
    client.import_model(name, make_linear_model())
    frame = pd.DataFrame({"x": "1", "kind": "a"}, [f"L{number}" for number in range(20_000)])
    frame.loc[["L17000", "L17002"], "x"] = "52,000"
    with pytest.raises(minrisk.Error, match="""row 'L17000', column "x": "52,000" is""") as raised:
        client.predict(name, frame)
    assert raised.value.code is grpc.StatusCode.INVALID_ARGUMENT
    assert [(cell.row, cell.column) for cell in raised.value.cells] == [
        ("L17000", "x"),
        ("L17002", "x"),
    ]


def test_a_misspelt_or_duplicate_column_is_reported(client, applicants):
    with pytest.raises(minrisk.Error, match='"incom" a misspelling') as raised:
        client.predict("credit", applicants.rename(columns={"income": "incom"}))
    assert [(cell.row, cell.column) for cell in raised.value.cells] == [(None, "income")]
    with pytest.raises(minrisk.Error, match='"income": two columns'):
        client.predict("credit", pd.concat([applicants, applicants.income], axis=1))


def test_rows_of_an_unsupported_type_are_rejected(client, applicants):
    with pytest.raises(TypeError, match=r"cannot be a ndarray\. Pass a DataFrame"):
        client.predict("credit", applicants.to_numpy())


@pytest.mark.parametrize("bits", [0, 6, 7, 13, 14, 21, 31])
def test_varints_of_every_width_agree_with_protobuf(bits):
    values = np.random.default_rng(bits).integers(-(2**bits), 2**bits, 500)
    packed = b"".join(_wire.encode_field(Texts.CODES_FIELD_NUMBER, _wire.pack_signed(values)))
    assert list(Texts.FromString(packed).codes) == values.tolist()
    message = Texts(dictionary=["other"], codes=values.tolist())
    assert _wire.unpack_signed(message, "codes").tolist() == values.tolist()


@pytest.mark.parametrize("arrow_type", ["string_view", "binary_view"])
def test_an_arrow_view_column_is_read_as_text(client, name, loans, applicants, arrow_type):
    pa = pytest.importorskip("pyarrow", minversion="16")

    def convert_to_view(frame):
        values = pa.array(frame.purpose.tolist(), getattr(pa, arrow_type)(), from_pandas=True)
        return frame.assign(purpose=pd.arrays.ArrowExtensionArray(values))

    applicants.iloc[0, applicants.columns.get_loc("purpose")] = np.nan
    options = {"label": "outcome", "family": "naive_bayes", "ignore": ["applied_on", "sex"]}
    expected_version = client.train(name, loans, **options)

    assert (
        client.train(name, convert_to_view(loans), **options).checksum == expected_version.checksum
    )
    pd.testing.assert_frame_equal(
        client.predict(name, convert_to_view(applicants)), client.predict(name, applicants)
    )
