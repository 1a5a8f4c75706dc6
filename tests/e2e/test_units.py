"""A model records each column's currency or percent unit, and rejects input in another unit."""

import json
import random

import pytest
from api_client import await_job, call_rpc, expect_rpc_error, start_training

FORMATTERS = {
    "%": "{:g}%".format,
    "bare": "{:g}".format,
    "fractions": lambda value: f"{value / 100:g}",
    "$": "${:g}".format,
    "€": "{:g} €".format,
    "USD": "{:g} USD".format,
    "US$": "US${:g}".format,
    "CAD": "CAD {:g}".format,
    "EUR": "{:g} EUR".format,
}
COMPATIBLE_UNITS = [("%", "bare"), ("$", "bare"), ("$", "USD"), ("US$", "USD"), ("€", "EUR")]
INCOMPATIBLE_UNITS = [("%", "fractions"), ("$", "€"), ("USD", "CAD"), ("$", "EUR"), ("$", "%")]


def add_reversed_pairs(pairs):
    return [*pairs, *(pair[::-1] for pair in pairs)]


def write_loans(cli, unit, row_count=300):
    rng = random.Random(1)
    lines = ["rate,age,outcome"]
    for _ in range(row_count):
        rate = rng.randrange(16, 100) / 4
        outcome = "bad" if rng.random() < rate / 30 else "good"
        lines.append(f"{FORMATTERS[unit](rate)},{rng.randrange(20, 70)},{outcome}")
    return cli.write_file(f"{list(FORMATTERS).index(unit)}-{row_count}.csv", "\n".join(lines))


def train_with_unit(cli, unit, *flags):
    return cli("train", "m", write_loans(cli, unit), "--label=outcome", *flags)


def test_a_unit_is_reported_and_survives_export_and_import(cli):
    assert "number, in %" in train_with_unit(cli, "%").stderr

    cli("model", "import", "copy", cli.write_file("m.json", cli("model", "export", "m").stdout))

    features = json.loads(cli("model", "show", "copy", "--json").stdout)["outline"]["features"]
    assert {each["name"]: each.get("unit", "") for each in features} == {"rate": "%", "age": ""}


@pytest.mark.parametrize(("train_unit", "query_unit"), add_reversed_pairs(COMPATIBLE_UNITS))
def test_a_compatible_unit_is_accepted_and_predictions_are_unchanged(cli, train_unit, query_unit):
    train_with_unit(cli, train_unit)

    assert cli.get_rows("predict", "m", write_loans(cli, query_unit)) == cli.get_rows(
        "predict", "m", write_loans(cli, train_unit)
    )
    train_with_unit(cli, query_unit)
    cli("model", "promote", "m@2")


@pytest.mark.parametrize(("train_unit", "query_unit"), add_reversed_pairs(INCOMPATIBLE_UNITS))
def test_an_incompatible_unit_is_rejected(cli, train_unit, query_unit):
    train_with_unit(cli, train_unit)

    for command in [["predict"], ["decide", "--policy=zero_one"], ["evaluate"], ["drift"]]:
        for row_count in [1, 300]:
            error = cli.get_error(*command, "m", write_loans(cli, query_unit, row_count))
            assert 'the column "rate" seems to be in' in error

    train_with_unit(cli, query_unit)
    assert 'it reads "rate"' in cli.get_error("model", "promote", "m@2")
    assert '"rate"' in cli.get_error(
        "evaluate", "m@1", write_loans(cli, query_unit), "--against=m@2"
    )
    assert 'it reads "rate"' in cli.get_error("model", "promote", "m@2", "--alias=challenger")
    cli("model", "promote", "m@2", "--force")


def test_a_version_is_not_evaluated_on_requests_logged_in_another_unit(cli):
    train_with_unit(cli, "%")
    train_with_unit(cli, "fractions")
    cli("log", "on", "m", "--retention=1d")
    decisions = cli.get_rows("decide", "m", write_loans(cli, "%", 20), "--policy=zero_one")
    outcomes = [f"{row['decision_id']},{['good', 'bad'][i % 2]}" for i, row in enumerate(decisions)]
    cli(
        "log",
        "outcomes",
        "m",
        cli.write_file("o.csv", "\n".join(["decision_id,outcome", *outcomes])),
    )

    cli("evaluate", "m@1", "--logged")
    assert "in fractions instead of in %" in cli.get_error("evaluate", "m@2", "--logged")


@pytest.mark.parametrize("versions", [("m@1", "m@2"), ("m@2", "m@1")])
def test_a_comparison_checks_the_unit_of_either_version(cli, versions):
    train_with_unit(cli, "bare")
    train_with_unit(cli, "$")

    error = cli.get_error(
        "evaluate", versions[0], write_loans(cli, "€"), f"--against={versions[1]}"
    )

    assert "in €, but training had it in $" in error


def test_small_percentages_are_not_interpreted_as_fractions(cli):
    def write_fees(unit):
        rows = [f"{FORMATTERS[unit]((1 + i % 15) / 10)},{'ab'[i % 15 > 9]}" for i in range(90)]
        return cli.write_file("fees.csv", "\n".join(["fee,outcome", *rows]))

    cli("train", "m", write_fees("%"), "--label=outcome")

    assert cli.get_rows("predict", "m", write_fees("bare")) == cli.get_rows(
        "predict", "m", write_fees("%")
    )


@pytest.mark.parametrize("rate", ["0.1%", "0.5%", "1.5%"])
def test_a_small_percentage_is_rejected_by_a_model_trained_on_fractions(cli, rate):
    train_with_unit(cli, "fractions")

    assert "seems to be in %" in cli.get_error(
        "predict", "m", cli.write_file("q", f"rate,age\n{rate},30\n")
    )


def test_a_number_too_large_for_a_fraction_is_interpreted_as_a_percentage(cli):
    train_with_unit(cli, "%")

    assert cli.get_rows("predict", "m", cli.write_file("q", "rate,age\n1.1,30\n")) == cli.get_rows(
        "predict", "m", cli.write_file("q", "rate,age\n1.1%,30\n")
    )


def test_two_currencies_with_the_same_symbol_are_rejected_in_one_column(cli):
    train_with_unit(cli, "bare")

    mixed_file = cli.write_file("q.csv", "rate,age\n$5,30\n5 CAD,30\n$5,30\n5 MXN,30\n")

    assert "is in MXN, but earlier rows are in CAD" in cli.get_error("predict", "m", mixed_file)


def test_a_currency_amount_with_three_decimals_requires_the_decimal_flag(cli):
    train_with_unit(cli, "bare")
    ambiguous_file = cli.write_file("odd.csv", "rate,age\n€18.000,30.5\n")

    assert "--decimal" in cli.get_error("predict", "m", ambiguous_file)
    assert cli.get_rows("predict", "m", ambiguous_file, "--decimal=point") == cli.get_rows(
        "predict", "m", cli.write_file("plain.csv", "rate,age\n18,30.5\n")
    )


def test_a_dash_in_accounting_format_is_zero(cli):
    train_with_unit(cli, "bare")

    zero, *dashes = cli.get_rows(
        "predict", "m", cli.write_file("q", "rate,age\n0,30\n $-  ,30\n- €,30\n")
    )

    assert dashes == [zero, zero]


def test_a_currency_symbol_that_first_appears_late_in_a_file_is_checked(cli):
    train_with_unit(cli, "$")

    late_sign_file = cli.write_file("late.csv", "rate,age\n" + "12,30\n" * 20_000 + "€12,30\n")

    assert "in €, but training had it in $" in cli.get_error("predict", "m", late_sign_file)


def test_a_column_may_mix_the_symbol_and_the_code_of_one_currency(cli):
    train_with_unit(cli, "bare")

    first, second = cli.get_rows(
        "predict", "m", cli.write_file("q.csv", "rate,age\n€12,30\n12 EUR,30\n")
    )

    assert first == second


@pytest.mark.parametrize("family", ["scorecard", "logistic", "gmm"])
def test_a_fraction_sent_for_a_percentage_is_flagged(cli, server, family):
    train_with_unit(cli, "%", f"--family={family}")

    def get_flags(rate):
        return call_rpc(server, "Predict", model="m", row={"rate": rate, "age": 40}).flags

    assert [len(get_flags(rate)) for rate in [0.04, 0.25, 3, 12.5]] == [1, 1, 0, 0]


def test_an_invalid_unit_option_is_rejected(server):
    job = await_job(server, start_training(server, options={"units": {"incme": "$"}}))
    assert 'no column "incme"' in job.error.message

    with expect_rpc_error("INVALID_ARGUMENT", 'column "income": the unit is'):
        start_training(server, options={"units": {"income": "per cent"}})
