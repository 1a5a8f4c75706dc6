"""Scores, reasons, advice and explanations from the CLI, against a real server."""

import json
import math

import pytest
from api_client import make_model
from cli import APPLICANTS, EXAMPLES, TRAIN_COMMAND

POLICY = EXAMPLES / "policy_by_amount.json"
DECIDE = ["decide", "credit", APPLICANTS, "--policy", POLICY]
REASON_COLUMNS = [f"reason_{i}" for i in range(1, 5)]
FEATURES = "amount,income,debt_ratio,months_employed,late_payments,bureau_score,purpose,housing"


@pytest.fixture
def trained_cli(cli):
    cli(*TRAIN_COMMAND)
    return cli


def get_model_metadata(cli):
    return json.loads(cli("model", "show", "credit", "--json").stdout)["outline"]


def write_modified_policy(cli, **fields):
    return cli.write_file("p.json", json.dumps({**json.loads(POLICY.read_text()), **fields}))


def test_train_and_show_print_metrics_and_data_hash_and_audit_columns_are_not_features(cli):
    trained = cli(*TRAIN_COMMAND, "--audit", "HOUSING")

    training = get_model_metadata(cli)["training"]

    assert training["options"]["audit"] == ["housing"]
    assert "housing" not in [feature["name"] for feature in get_model_metadata(cli)["features"]]
    for output in (trained.stderr, cli("model", "show", "credit").stdout):
        assert f"Out of fold: AUC {training['out_of_fold']['auc']:.4f}" in output
        assert f"Data hash: {training['data_hash']}" in output


@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_constraint_holds_even_when_the_data_contradicts_it(cli, direction, sign):
    cli(*TRAIN_COMMAND, "--family=scorecard", "--set", f"monotone.income={direction}")
    rows = "".join(f"9000,{income},0.4,24,1,650,car,rent\n" for income in range(0, 200_000, 2000))

    predictions = cli.get_rows("predict", "credit", cli.write_file("q.csv", f"{FEATURES}\n{rows}"))

    signed_p_good = [sign * float(row["p_good"]) for row in predictions]
    assert signed_p_good == pytest.approx(sorted(signed_p_good), abs=1e-12)


@pytest.mark.parametrize(("good", "bad"), [("good", "bad"), ("bad", "good")])
def test_the_score_doubles_the_odds_of_the_good_class_every_twenty_points(cli, good, bad):
    cli(*TRAIN_COMMAND, "--set", f"good_class={good}")

    for row in cli.get_rows("predict", "credit", APPLICANTS, "--score"):
        odds = float(row[f"p_{good}"]) / float(row[f"p_{bad}"])
        assert float(row["score"]) == pytest.approx(600 + 20 * math.log2(odds / 50))


def test_calibration_can_be_disabled(cli):
    def load_exported_model():
        return json.loads(cli("model", "export", "credit").stdout)

    cli(*TRAIN_COMMAND, "--family=naive_bayes")
    assert "calibration" in load_exported_model()
    cli(*TRAIN_COMMAND, "--family=naive_bayes", "--set", "calibrate=false", "--promote")
    assert "calibration" not in load_exported_model()


def test_a_novel_applicant_is_flagged_and_referred(trained_cli):
    rows = "9000,68000,0.18,96,0,760,car,own\n9000,9e9,0.18,96,0,760,car,own\n"
    file = trained_cli.write_file("q.csv", f"{FEATURES}\n{rows}")

    typical, novel = trained_cli.get_rows("decide", "credit", file, "--policy", POLICY, "--novelty")

    assert (typical["action"], typical["flags"]) == ("approve", "")
    assert (novel["action"], novel["flags"]) == ("refer", "novel")
    assert float(typical["novelty"]) < 1 < float(novel["novelty"])


@pytest.mark.parametrize("option", ["--score", "--novelty"])
def test_requesting_an_output_that_an_imported_model_lacks_is_an_error(cli, option):
    cli("model", "import", "m", "-", stdin=json.dumps(make_model()))

    assert f"{option}: this version has no" in cli.get_error("predict", "m", APPLICANTS, option)


def test_reasons_are_the_largest_contributions_with_the_policy_codes_and_texts(trained_cli):
    explained = trained_cli.get_rows("explain", "credit", APPLICANTS)[2]
    first, second, third, fourth = sorted(FEATURES.split(","), key=lambda f: -float(explained[f]))[
        :4
    ]
    reason_texts = {
        first: {"code": "A", "text": "=1, or 2"},
        second: {"code": "B"},
        third: {"text": "c"},
    }
    policy = write_modified_policy(trained_cli, reasons=reason_texts)

    decisions = trained_cli.get_rows(
        "decide", "credit", APPLICANTS, "--policy", policy, "--reasons"
    )

    assert (decisions[0]["action"], decisions[2]["action"]) == ("approve", "reject")
    assert [decisions[0][name] for name in REASON_COLUMNS] == [""] * 4
    assert [decisions[2][name] for name in REASON_COLUMNS] == ["A: =1, or 2", "B", "c", fourth]


def test_the_base_and_the_contributions_sum_to_the_served_log_odds(trained_cli):
    priors = ["--prior=good=0.7", "--prior=bad=0.3"]
    contrast = ["--class=good", "--versus=bad"]

    explained = trained_cli.get_rows(
        "explain", "credit", APPLICANTS, *priors, *contrast, "--keep=application_id"
    )

    predicted = trained_cli.get_rows("predict", "credit", APPLICANTS, *priors)
    assert list(explained[0])[:5] == ["application_id", "class", "versus", "log_odds", "base"]
    assert [row["flags"] for row in explained] == [row["flags"] for row in predicted]
    for row, prediction in zip(explained, predicted, strict=True):
        served_log_odds = math.log(float(prediction["p_good"]) / float(prediction["p_bad"]))
        contribution_sum = sum(float(row[name]) for name in ["base", *FEATURES.split(",")])
        assert (row["class"], row["versus"], row["model_version"]) == ("good", "bad", "1")
        assert [float(row["log_odds"]), contribution_sum] == pytest.approx(
            [served_log_odds, served_log_odds], abs=1e-9
        )


def test_a_contrast_requires_two_known_classes(trained_cli):
    explain = ["explain", "credit", APPLICANTS, "--class=good"]

    assert "--versus" in trained_cli(*explain, code=2).stderr
    assert '"bda"' in trained_cli.get_error(*explain, "--versus=bda")


def test_the_columns_of_an_unfetched_source_may_be_absent_and_are_never_used(trained_cli):
    lines = [line.split(",") for line in APPLICANTS.read_text().splitlines()]
    file = trained_cli.write_file(
        "q.csv", "".join(",".join(line[:5] + line[7:]) + "\n" for line in lines)
    )

    rows = trained_cli.get_rows("decide", "credit", file, "--policy", POLICY, "--unfetched=bureau")

    assert rows == trained_cli.get_rows(*DECIDE, "--unfetched=bureau")
    assert {row["buy_bureau"] for row in rows} == {"true", "false"}
    for row in rows:
        assert float(row["value_bureau"]) >= 0
        assert (row["buy_bureau"] == "true") == (float(row["value_bureau"]) > 25)
    assert 'no source "buro". Choose from "bureau"' in trained_cli.get_error(
        *DECIDE, "--unfetched=buro"
    )


def test_policy_show_prints_the_favourable_action_the_reasons_and_the_sources(cli):
    cli("policy", "put", "lending", POLICY)

    output_lines = [
        " ".join(line.split()) for line in cli("policy", "show", "lending").stdout.split("\n")
    ]

    assert {"approve good -0.12 * amount", "refer good 40 - 0.09 * amount"} <= set(output_lines)
    assert "The favourable action is approve." in output_lines
    assert "debt_ratio R02 Too much existing debt" in output_lines
    assert "bureau 25 bureau_score, late_payments" in output_lines


def test_currency_and_percent_values_parse_as_numbers_in_training_and_inference(cli):
    loans = [
        (1000 + 137 * i, i % 17 + 0.5, "bad" if i % 7 < i / 40 else "good") for i in range(200)
    ]
    cli.write_file("bare.csv", "a,r,y\n" + "".join(f"{a},{r},{y}\n" for a, r, y in loans))
    cli.write_file("signs.csv", "a,r,y\n" + "".join(f'"${a:,}",{r}%,{y}\n' for a, r, y in loans))
    for name in ("bare", "signs"):
        cli("train", name, f"{name}.csv", "--label=y")

    expected = cli.get_rows("predict", "bare", "bare.csv")

    assert cli.get_rows("predict", "signs", "bare.csv") == expected
    assert cli.get_rows("predict", "bare", "signs.csv") == expected


def test_a_reason_for_an_unknown_feature_prints_a_warning_with_the_closest_match(trained_cli):
    def get_warnings(name):
        policy = write_modified_policy(trained_cli, reasons={name: {"code": "A"}})
        return trained_cli("decide", "credit", APPLICANTS, "--policy", policy, "--reasons").stderr

    assert '"shoe_size", which this version does not use' in get_warnings("shoe_size")
    assert 'Did you mean "income"?' in get_warnings("incme")


def test_an_invalid_amount_is_reported_once_although_model_and_policy_both_read_it(trained_cli):
    cells = ["lots" if name == "amount" else "" for name in FEATURES.split(",")]
    rows = trained_cli.write_file("q.csv", f"{FEATURES}\n{','.join(cells)}\n")

    stderr = trained_cli.get_error(
        "decide", "credit", rows, "--policy", write_modified_policy(trained_cli)
    )

    assert stderr.count('"lots" is not a number') == 1
