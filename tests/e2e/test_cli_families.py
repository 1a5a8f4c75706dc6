"""Text features, unlabelled models, --family=auto, sampling and class weights in the CLI."""

import json

import numpy as np
import pytest
from api_client import make_model
from textbook import SyntheticProblem, write_table

TEXT_COLUMNS = {
    "Note": ["1,5 prizes", "007", "$5 prize", "1.234"] * 10 + ["see you", "1e3", "at 5", "12"] * 10,
    "kind": ["spam"] * 40 + ["ham"] * 40,
}


def get_model_metadata(cli, name="m"):
    return json.loads(cli("model", "show", name, "--json").stdout)["outline"]


def test_train_requires_exactly_one_of_label_and_no_label(cli):
    assert "--label or --no-label" in cli("train", "m", "t.csv", code=2).stderr
    assert "excludes" in cli("train", "m", "t.csv", "--label=y", "--no-label", code=2).stderr


def test_every_command_passes_text_cells_verbatim(cli):
    table = write_table(cli, "t.csv", **TEXT_COLUMNS)
    cli("train", "m", table, "--label=kind", "--text=note")
    numeric_text_file = write_table(cli, "q.csv", note=["007", "1e3"], kind=["spam", "ham"])

    assert get_model_metadata(cli)["family"] == "naive_bayes"
    assert get_model_metadata(cli)["features"][0]["text"] == {}
    assert "Note    text" in cli("model", "show", "m").stdout
    decisions = cli.get_rows("decide", "m", numeric_text_file, "--policy=zero_one")
    assert [row["action"] for row in decisions] == ["spam", "ham"]
    spam, ham = cli.get_rows("explain", "m", numeric_text_file, "--class=spam", "--versus=ham")
    assert float(spam["Note"]) > 0 > float(ham["Note"])
    evaluation = json.loads(cli("evaluate", "m", numeric_text_file, "--json").stdout)
    assert evaluation["assessments"][0]["metrics"]["accuracy"] == 1
    assert "Method" in cli("evaluate", "m", table, "--folds=2").stdout


def test_a_vocabulary_of_100000_words_trains_and_serves(cli):
    # With only 20 distinct texts, no word is classified as rare.
    texts = [" ".join(f"w{5000 * i + j}" for j in range(5000)) for i in range(20)]
    kinds = ["early"] * 10 + ["late"] * 10
    table = write_table(cli, "t.csv", text=texts, kind=kinds)
    cli("train", "m", table, "--label=kind", "--text=text")

    [feature] = json.loads(cli("model", "export", "m").stdout)["features"]
    rows = cli.get_rows(
        "decide", "m", write_table(cli, "q.csv", text=["w70", "w99900"]), "--policy=zero_one"
    )

    assert len(feature["text"]["words"]) >= 100_000
    assert [row["action"] for row in rows] == ["early", "late"]
    assert len(cli.get_rows("sample", "m", "--count=10")) == 10


def test_settings_match_column_names_case_insensitively(cli):
    SyntheticProblem(cli).train_model(
        "scorecard", "monotone.X0=increasing", "good_class=a", "pairs=0", flags=[]
    )
    assert list(get_model_metadata(cli)["training"]["options"]["settings"]["monotone"]) == ["x0"]

    table = write_table(cli, "t.csv", Grade=["1,234", "2,345"] * 9, y=list("aab") * 6)
    settings = ["--family=naive_bayes", "--set=distribution.grade=categorical"]
    cli("train", "grades", table, "--label=y", *settings)
    assert get_model_metadata(cli, "grades")["features"][0]["category"]["levels"] == [
        "1,234",
        "2,345",
    ]


def test_an_unlabelled_model_prints_no_classes_and_flags_outliers(cli):
    problem = SyntheticProblem(cli)
    table = problem.write_file("t.csv", problem.x)
    trained = cli("train", "m", table, "--no-label")
    problem.queries = np.array([[0.0] * 4, [10.0] * 4, [50.0] * 4])

    low, high, outlier = problem.run_query("density")

    for output in (trained.stderr, cli("model", "show", "m").stdout):
        assert "class" not in output.lower()
        assert "EM's penalised log-likelihood per row" in output
    assert list(low) == ["log_density", "cluster", "novelty", "model_version", "flags"]
    assert low["cluster"] != high["cluster"]
    assert (low["flags"], outlier["flags"]) == ("", "novel")
    assert list(cli.get_rows("sample", "m")[0]) == ["x0", "x1", "x2", "x3"]
    assert "label" in cli.get_error("predict", "m", table)
    assert "label" in cli.get_error("evaluate", "m", table)


def test_explain_on_an_unlabelled_model_returns_only_responsibilities_or_suggests_density(cli):
    problem = SyntheticProblem(cli)
    table = problem.write_file("t.csv", problem.x)
    cli("train", "m", table, "--no-label", "--set=components=2")
    cli("train", "smooth", table, "--no-label", "--family=parzen")

    row = cli.get_rows("explain", "m", table)[0]

    responsibility_columns = ["responsibility_all_1", "responsibility_all_2"]
    assert list(row) == [*responsibility_columns, "model_version", "flags"]
    assert sum(float(row[name]) for name in responsibility_columns) == pytest.approx(1)
    assert "minrisk density" in cli.get_error("explain", "smooth", table)


def test_the_model_summary_lists_at_most_12_classes_and_the_good_class(cli):
    table = cli.write_file("t.csv", "x,y\n" + "".join(f"{i},c{i % 15:02}\n" for i in range(150)))

    trained = cli("train", "m", table, "--label=y", "--family=lda", "--set=good_class=c14")

    for output in (trained.stderr, cli("model", "show", "m").stdout):
        [classes] = [line for line in output.splitlines() if line.startswith("Classes")]
        assert classes.count('"c') == 12
        assert classes.endswith(", and 3 more")
        assert 'The good class, which a high score indicates: "c14"' in output


def test_with_no_label_the_first_line_is_always_the_header(cli):
    rows = [
        f"{'north' if i % 2 else 'south'};{'low' if i % 3 else 'high'};{i},5" for i in range(40)
    ]

    cli("train", "m", cli.write_file("t.csv", "\n".join(["район;2020;size", *rows])), "--no-label")

    assert {feature["name"] for feature in get_model_metadata(cli)["features"]} == {
        "район",
        "2020",
        "size",
    }


def test_auto_prints_its_comparison_and_stores_training_rows_only_on_request(cli):
    problem = SyntheticProblem(cli, column_count=2)

    output = problem.train_model("auto", flags=[])

    comparison = get_model_metadata(cli)["training"]["comparison"]
    families = [contender["family"] for contender in comparison]
    assert set(families) == {"scorecard", "naive_bayes", "lda", "qda", "gmm", "logistic"}
    lines = [line.split() for line in output.splitlines()]
    for each in comparison:
        assert [each["family"], f"{each['log_loss']:.4f}", f"{each['auc']:.4f}"] in lines

    problem.train_model("auto", "families=parzen,knn", flags=[])
    assert {each["family"] for each in get_model_metadata(cli)["training"]["comparison"]} == {
        "parzen",
        "knn",
    }
    assert "contains its training rows" in cli("model", "show", "m").stdout


def test_auto_compares_by_a_policy_whose_field_is_ignored(cli):
    problem = SyntheticProblem(cli, column_count=2, class_fractions=(0.7, 0.3))
    table = problem.write_file("t.csv", problem.x, y=problem.y, AMOUNT=np.arange(600) % 7 * 100)
    lend_action = {"name": "lend", "loss": {"a": 0, "b": {"per_unit": 0.5, "field": "amount"}}}
    policy = {"actions": [lend_action, {"name": "refuse", "loss": {"a": 50, "b": 0}}]}
    cli("policy", "put", "lending", cli.write_file("p.json", json.dumps(policy)))
    train_command = ["train", "m", table, "--label=y", "--family=auto", "--set=families=lda,gmm"]

    output = cli(*train_command, "--policy=lending", "--ignore=Amount").stderr

    costs = [contender["cost"] for contender in get_model_metadata(cli)["training"]["comparison"]]
    assert 0 < costs[0] <= costs[1]
    assert "cost per row" in output
    assert [feature["name"] for feature in get_model_metadata(cli)["features"]] == ["x0", "x1"]
    assert "Method" in cli("evaluate", "m", table, "--folds=2").stdout
    assert "class_weights" in cli.get_error(*train_command, "--policy=zero_one")


def test_a_sample_is_seeded_chunked_and_usable_for_training(cli):
    rng = np.random.default_rng(1)
    income = np.where(rng.random(400) < 0.3, np.nan, rng.normal(50, 9, 400))
    columns = {"home": rng.choice(["own", "rent, shared"], 400), "income": income}
    table = write_table(cli, "t.csv", **columns, Outcome=rng.choice(["good", "bad"], 400))
    cli("train", "m", table, "--label=outcome", "--family=qda")

    sample_csv = cli("sample", "m", "--count=20000", "--seed=7").stdout

    lines = sample_csv.splitlines()
    assert (lines[0], len(lines)) == ("home,income,Outcome", 20_001)
    assert lines[1:100] != lines[8193:8292]
    assert sample_csv.startswith(cli("sample", "m", "--seed=7").stdout)
    assert not sample_csv.startswith(cli("sample", "m", "--seed=8").stdout)
    assert {row["Outcome"] for row in cli.get_rows("sample", "m", "--class=bad")} == {"bad"}
    cli("train", "again", "-", "--label=Outcome", "--family=qda", stdin=sample_csv)
    assert get_model_metadata(cli, "again")["priors"] == pytest.approx(
        get_model_metadata(cli)["priors"], abs=0.02
    )
    assert get_model_metadata(cli, "again")["features"][1]["missing_is_evidence"]


def test_a_sample_of_long_texts_uses_smaller_chunks(cli):
    table = write_table(cli, "t.csv", text=[f"{'a' * 20} {'b' * 20} " * 150, "c d e " * 100])
    cli("train", "m", table, "--no-label", "--family=naive_bayes", "--text=text")

    assert len(cli.get_rows("sample", "m", "--count=9000")) == 9000


@pytest.mark.parametrize(
    ("family", "commands"), [("logistic", ["density", "sample"]), ("knn", ["sample"])]
)
def test_density_and_sample_fail_for_a_family_that_does_not_support_them(cli, family, commands):
    SyntheticProblem(cli).train_model(family)

    for command in commands:
        file = ["train.csv"] if command == "density" else []
        assert "FAILED_PRECONDITION" in cli.get_error(command, "m", *file)


def test_a_class_weight_policy_supports_list_show_decide_and_evaluate(cli):
    cli("model", "import", "m", cli.write_file("m.json", json.dumps(make_model(p_bad=0.2))))
    cli(
        "policy",
        "put",
        "wary",
        cli.write_file("p.json", '{"class_weights": {"good": 1, "bad": 5}}'),
    )
    table = write_table(cli, "t.csv", income=[1, 2], y=["good", "bad"])

    for policy in ("wary", "p.json"):
        row = cli.get_rows("decide", "m", table, "--policy", policy)[0]
        assert row["action"] == "bad"
        assert (float(row["risk_bad"]), float(row["risk_good"])) == pytest.approx((0.8, 1))
    assert cli.get_rows("policy", "list")[0]["actions"] == "bad good"
    assert "bad    5" in cli("policy", "show", "wary").stdout
    evaluation = json.loads(
        cli("evaluate", "m", table, "--label=y", "--policy=wary", "--json").stdout
    )
    assert evaluation["assessments"][0]["outcomes"]["realised_loss"] == 0.5


def test_equal_priors_and_prior_flags_are_mutually_exclusive(cli):
    result = cli("predict", "m", "t.csv", "--equal-priors", "--prior=bad=1", code=2)

    assert "excludes" in result.stderr


def test_model_show_tolerates_truncated_lists_in_the_training_summary(cli):
    training = {"discriminants": [{}], "traces": [{}], "leave_one_out": {"x": [1, 2], "y": [0.5]}}
    cli(
        "model",
        "import",
        "m",
        cli.write_file("m.json", json.dumps({**make_model(), "training": training})),
    )

    assert "loss  0.5000  nan" in cli("model", "show", "m").stdout


def test_a_categorical_column_over_the_level_limit_is_rejected_with_a_suggested_fix(cli):
    rows = "".join(f"k{i // 20},{i % 7},{'ab'[i % 2]}\n" for i in range(20 * 10_001))
    table = cli.write_file("t.csv", "key,x,y\n" + rows)

    error = cli.get_error("train", "m", table, "--label=y", "--family=gmm", "--categorical=key")

    assert '"key"' in error
    assert "ignore" in error.lower()


def test_a_full_covariance_of_thousands_of_columns_is_rejected_with_a_suggested_fix(cli):
    problem = SyntheticProblem(cli)
    table = problem.write_file(
        "t.csv", np.random.default_rng(1).integers(0, 99, (20, 8000)), y=list("ab") * 10
    )

    error = cli.get_error("train", "m", table, "--label=y", "--family=qda", "--set=covariance=full")

    assert "diagonal" in error
