"""minrisk report: the page as rendered by Chromium."""

import json
import math
import random

import pytest
from cli import EXAMPLES

pytest_plugins = ["report_page"]

CREDIT = EXAMPLES / "credit.csv"
POLICY = EXAMPLES / "policy.json"
TRAIN = ["train", "credit", CREDIT, "--ignore=application_id", "--ignore=applied_on", "--audit=sex"]
TRAIN_NAIVE_BAYES = [*TRAIN, "--label=outcome", "--family=naive_bayes"]


def parse_last_number(text):
    return float(text.split()[-1])


def test_the_page_shows_the_stored_training_metrics(cli, open_report):
    cli(*TRAIN, "--label=outcome", "--family=scorecard")
    training = json.loads(cli("model", "show", "credit", "--json").stdout)["outline"]["training"]
    stored_metrics = training["out_of_fold"]

    page = open_report("credit")

    assert (
        " ".join(page.get_section_ids()) == "quality plane evidence blanks calibration points model"
    )
    names = {"AUC": "auc", "Gini": "gini", "KS": "ks", "Log loss": "log_loss", "Brier": "brier"}
    assert page.get_definitions("quality") == {
        name: f"{stored_metrics[key]:.3f}" for name, key in names.items()
    }
    assert page.map_elements("#quality svg", "x.ariaLabel") == [
        f"{name} curve" for name in ["ROC", "Calibration", "Cost"]
    ]
    assert len(page.get_rows("calibration")) == len(stored_metrics["calibration"])
    assert page.get_definitions("model")["Data SHA-256"] == training["data_hash"]
    assert page.get_definitions("model")["Contains rows"] == "no"
    base, *lines = cli.get_rows("model", "points", "credit")
    assert page.get_definitions("points") == {"Base points": f"{float(base['points']):.1f}"}
    assert sorted(float(row[1]) for row in page.get_rows("points")) == sorted(
        round(float(line["points"]), 1) for line in lines if not line["paired_feature"]
    )


def test_with_data_the_page_shows_the_results_of_evaluate(cli, open_report):
    cli(*TRAIN_NAIVE_BAYES)
    cli(*TRAIN_NAIVE_BAYES, "--ignore=bureau_score", "--ignore=late_payments")
    cli("policy", "put", "lending", POLICY)
    options = ["--policy=lending", "--folds=3", "--against=credit@2"]
    evaluation = json.loads(cli("evaluate", "credit", CREDIT, *options, "--json").stdout)
    assessment = evaluation["assessments"][0]

    page = open_report("credit", CREDIT, *options)

    assert page.get_definitions("quality")["AUC"] == f"{assessment['metrics']['auc']:.3f}"
    assert "lending@1" in page.get_text("#decisions p")
    assert float(page.get_definitions("decisions")["Realised loss"]) == pytest.approx(
        assessment["outcomes"]["realised_loss"], rel=1e-3
    )
    assert [row[:3] for row in page.get_rows("decisions")] == [
        [x["action"], f"{x['rows']['bad']:.0f}", f"{x['rows']['good']:.0f}"]
        for x in assessment["outcomes"]["actions"]
    ]
    assert [(row[0], row[-1]) for row in page.get_rows("audit")] == [
        (x["group"], f"{x['approval_rate']:.1%}") for x in assessment["audit"]
    ]
    better_model = {row[0]: row[-1] for row in page.get_rows("comparison")}
    assert better_model["AUC"] == better_model["Log loss"] == "credit@1"


def test_the_cost_curve_marks_policy_thresholds_at_the_realised_loss(cli, open_report):
    cli(*TRAIN_NAIVE_BAYES)
    policy = cli.write_file(
        "p.json", json.dumps({"actions": json.loads(POLICY.read_text())["actions"]})
    )

    page = open_report("credit", CREDIT, "--policy", policy)

    refer, reject, baseline = page.get_cost_legend()
    assert refer.startswith(f"refer from {300 / 3500:.1%}")
    assert reject.startswith(f"reject from {700 / 2500:.1%}")
    metrics = page.get_definitions("decisions")
    assert parse_last_number(refer) == pytest.approx(float(metrics["Realised loss"]), rel=0.02)
    assert parse_last_number(baseline) == pytest.approx(float(metrics["Without a model"]), rel=0.01)


def test_without_fixed_losses_the_cost_curve_is_drawn_for_three_ratios(cli, open_report):
    cli(*TRAIN_NAIVE_BAYES)
    actions = [
        {"name": "approve", "loss": {"good": 0, "bad": {"per_unit": 0.6, "field": "amount"}}},
        {"name": "reject", "loss": {"good": 100, "bad": 0}},
    ]

    page = open_report(
        "credit", "--policy", cli.write_file("p.json", json.dumps({"actions": actions}))
    )

    assert [key.split(":")[0] for key in page.get_cost_legend()] == [
        "2 to 1, cut-off 33.3%",
        "5 to 1, cut-off 16.7%",
        "10 to 1, cut-off 9.1%",
        "best constant action",
    ]
    assert "no fixed cut-off" in page.get_text("#quality")


def test_evidence_missing_value_effects_and_cost_match_analytic_values(
    cli, open_report, write_table
):
    """A late payer is 3 times as likely in class bad as in class good, and a punctual one half."""
    counts = {("late", "bad"): 60, ("punctual", "bad"): 40}
    counts |= {("late", "good"): 40, ("punctual", "good"): 160}
    rows = [[coin, *cell] for cell, n in counts.items() for coin in ["heads", "tails"] * (n // 2)]
    table = write_table(["coin", "record", "y"], rows)
    cli("train", "m", table, "--label=y", "--family=naive_bayes", "--textbook")

    page = open_report("m")

    assert list(page.get_feature_effects()) == ["record", "coin"]
    expected = {"late": math.log(3), "punctual": math.log(0.5)}
    assert page.get_feature_effects()["record"] == pytest.approx(expected, abs=1e-3)
    times_three = "\N{MULTIPLICATION SIGN}3.00"
    assert page.get_rows("blanks") == [["record", "33.3%", times_three, times_three, "flagged"]]
    # Only late payers are rejected: 40 rejected good rows cost 1 each, 40 approved bad rows 2.
    assert open_report("m", table).get_cost_legend()[0] == "2 to 1, cut-off 33.3%: loss 0.4"


def test_infinite_evidence_is_clipped(cli, open_report, write_table):
    rows = [["a", "p", "good"], ["a", "q", "good"], ["b", "p", "good"], ["b", "q", "bad"]]
    table = write_table(["x", "z", "y"], [*rows, ["c", "p", "bad"]] * 10)
    cli("train", "m", table, "--label=y", "--family=naive_bayes", "--textbook")

    page = open_report("m")

    assert page.get_feature_effects()["x"] == pytest.approx(
        {"a": -10, "b": math.log(1.5), "c": 10}, abs=1e-3
    )
    assert "clamped" in page.get_text("#evidence p")


@pytest.mark.parametrize("family", ["scorecard", "naive_bayes", "gmm", "parzen"])
def test_every_family_shows_increasing_risk_and_an_unflagged_missing_value(
    cli, open_report, write_table, family
):
    rng = random.Random(1)
    rows = []
    for i in range(600):
        debt = rng.gauss(0, 1)
        bad = rng.random() < 1 / (1 + math.exp(1 - 2 * debt))
        rows.append([rng.gauss(0, 1), debt if i % 6 else "", "bad" if bad else "good"])
    cli("train", "m", write_table(["age", "debt", "y"], rows), "--label=y", "--family", family)

    page = open_report("m")

    assert list(page.get_feature_effects()) == ["debt", "age"]
    lowest, *_, highest, missing = page.get_feature_effects()["debt"].values()
    assert lowest < missing < highest
    feature, improved_percent, _, _, flag = page.get_rows("blanks")[0]
    assert (feature, flag) == ("debt", "not flagged")
    assert 20 < float(improved_percent.removesuffix("%")) < 55
    assert page.get_definitions("model")["Contains rows"].startswith(
        "yes" if family == "parzen" else "no"
    )


def test_names_from_the_data_are_html_escaped(cli, open_report, write_table):
    column = '</svg><script>document.title="owned"</script>'
    audit = "<img src=x onerror=alert(1)>"
    levels = ['" onload="alert(1)\' &amp;', "</title></style><iframe>" + "é" * 200]
    classes = ["<b>good</b>", "<!--bad"]
    rows = [[levels[i % 2], levels[i % 3 % 2], classes[i % 2 * (i % 5 > 0)]] for i in range(200)]
    table = write_table([column, audit, "<y>"], rows)
    cli("train", "m", table, "--label=<y>", "--family=scorecard", "--audit", audit)

    page = open_report("m", table, "--policy=zero_one")

    assert page.execute_script("return document.title") == "m@1: model report"
    assert page.get_texts("b, [onload], [onerror]") == []
    assert set(page.get_feature_effects()[column]) == set(levels)
    assert page.map_elements("#evidence svg", "x.ariaLabel")[0] == f"Evidence of {column}"
    for section, names in [("points", levels), ("audit", levels), ("decisions", classes)]:
        assert {row[0] for row in page.get_rows(section)} == set(names)
    assert page.get_texts("#audit th")[0] == audit
    assert page.get_definitions("model")["Label"] == "<y>"


def test_the_content_security_policy_blocks_an_injected_script(cli, browser):
    cli(*TRAIN_NAIVE_BAYES)
    html = cli("report", "credit", "-o", "-").stdout
    cli.write_file(
        "page.html", html.replace("</body>", "<script>document.title='ran'</script></body>")
    )

    browser.get((cli.directory / "page.html").as_uri())

    assert len(browser.find_elements("tag name", "script")) == 1
    assert browser.title == "credit@1: model report"


def test_three_classes_are_shown_as_one_versus_rest(cli, open_report):
    cli(*TRAIN, "--label=housing", "--family=scorecard", "--set=good_class=own")

    page = open_report("credit", CREDIT, "--policy=zero_one")

    assert 'good means the class "own", and bad means any other' in page.get_text("header")
    assert page.get_texts("#decisions thead th")[1:4] == ["mortgage", "own", "rent"]
    assert list(page.get_definitions("points")) == [
        "Base points_vs_mortgage",
        "Base points_vs_rent",
    ]


def test_a_handwritten_model_reports_no_training_record_and_can_be_evaluated(cli, open_report):
    cli(*TRAIN_NAIVE_BAYES)
    model = json.loads(cli("model", "export", "credit").stdout)
    required_fields = {key: model[key] for key in ["classes", "priors", "features", "generative"]}
    cli(
        "model",
        "import",
        "hand",
        cli.write_file("m.json", json.dumps({"format_version": 1, **required_fields})),
    )

    page = open_report("hand")

    assert page.get_section_ids() == ["quality", "evidence", "model"]
    assert "no record of its training" in page.get_text("header")
    assert "a FILE of" in page.get_text("#quality")
    assert "AUC" in open_report("hand", CREDIT, "--label=outcome").get_definitions("quality")


def test_a_wide_model_shows_its_top_features_and_reports_the_truncation(
    cli, open_report, write_table
):
    rng = random.Random(2)
    rows = [[*(rng.random() for _ in range(399)), i % 2 + rng.random(), i % 2] for i in range(200)]
    table = write_table([*(f"x{i}" for i in range(400)), "y"], rows)
    cli("train", "m", table, "--label=y", "--family=naive_bayes")

    page = open_report("m")

    assert len(page.get_feature_effects()) == 30
    assert next(iter(page.get_feature_effects())) == "x399"
    assert "30 of 400 features" in page.get_text("#evidence")
    assert "were evaluated" in page.get_text("#blanks")


def test_the_file_name_defaults_to_the_model_name_and_a_failure_preserves_the_file(cli):
    cli(*TRAIN_NAIVE_BAYES)

    result = cli("report", "credit@1")
    cli.get_error("report", "credit", "absent.csv")

    assert (result.stdout, result.stderr) == ("", "Wrote credit.html.\n")
    assert (cli.directory / "credit.html").read_text() == cli("report", "credit", "-o", "-").stdout
    assert "absent/page.html" in cli.get_error("report", "credit", "-o", "absent/page.html")
    assert "requires FILE" in cli("report", "credit", "--folds=3", code=2).stderr
