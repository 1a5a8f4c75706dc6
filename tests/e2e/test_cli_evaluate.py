"""minrisk evaluate, against a real server."""

import contextlib
import json
import sqlite3
from collections import Counter
from statistics import fmean

import pytest
from cli import EXAMPLES, TRAIN_COMMAND
from sklearn.metrics import log_loss, roc_auc_score

CREDIT_CSV = EXAMPLES / "credit.csv"
POLICY = EXAMPLES / "policy_by_amount.json"
TRAIN_NAIVE_BAYES = [
    "train",
    "credit",
    CREDIT_CSV,
    "--label=outcome",
    "--family=naive_bayes",
    "--audit=sex",
]
TRAIN_NAIVE_BAYES += ["--ignore=application_id", "--ignore=applied_on"]


def run_evaluation(cli, *arguments, file=CREDIT_CSV, model="credit"):
    return json.loads(cli("evaluate", model, file, "--json", *arguments).stdout)


def test_the_metrics_match_those_of_the_served_decisions(cli):
    cli(*TRAIN_NAIVE_BAYES)
    keep_flags = ["--keep=outcome", "--keep=amount", "--keep=sex"]
    rows = cli.get_rows("decide", "credit", CREDIT_CSV, "--policy", POLICY, *keep_flags)
    losses = {each["name"]: each["loss"] for each in json.loads(POLICY.read_text())["actions"]}

    def compute_realised_loss(row):
        loss = losses[row["action"]][row["outcome"]]
        return loss and loss.get("fixed", 0) + loss["per_unit"] * float(row["amount"])

    [assessment] = run_evaluation(cli, "--policy", POLICY)["assessments"]

    labels_and_scores = (
        [row["outcome"] == "bad" for row in rows],
        [float(row["p_bad"]) for row in rows],
    )
    assert assessment["metrics"]["auc"] == pytest.approx(roc_auc_score(*labels_and_scores))
    assert assessment["metrics"]["log_loss"] == pytest.approx(log_loss(*labels_and_scores))
    assert assessment["outcomes"]["realised_loss"] == pytest.approx(
        fmean(map(compute_realised_loss, rows))
    )
    assert Counter((row["action"], row["outcome"]) for row in rows) == {
        (each["action"], name): count
        for each in assessment["outcomes"]["actions"]
        for name, count in each["rows"].items()
    }
    assert {group["group"]: group["approval_rate"] for group in assessment["audit"]} == {
        sex: pytest.approx(fmean(row["action"] == "approve" for row in rows if row["sex"] == sex))
        for sex in ("female", "male")
    }


@pytest.mark.parametrize("priors", [["--prior=good=0.97", "--prior=bad=0.03"], ["--equal-priors"]])
def test_a_version_is_evaluated_under_the_priors_that_it_is_served_with(cli, priors):
    cli(*TRAIN_NAIVE_BAYES)
    rows = cli.get_rows("predict", "credit", CREDIT_CSV, "--keep=outcome", *priors)
    served_log_loss = log_loss(
        [row["outcome"] == "bad" for row in rows], [float(row["p_bad"]) for row in rows]
    )

    def evaluate_log_loss(*arguments):
        return run_evaluation(cli, *arguments)["assessments"][0]["metrics"]["log_loss"]

    assert evaluate_log_loss(*priors) == pytest.approx(served_log_loss)
    assert evaluate_log_loss() < served_log_loss - 0.02
    assert evaluate_log_loss(*priors, "--folds=3") == pytest.approx(served_log_loss, abs=0.02)
    page = cli("report", "credit", CREDIT_CSV, "-o", "-", *priors).stdout
    assert "Priors in place of the model" in page


def test_priors_must_include_every_class_and_report_requires_a_file_with_them(cli):
    cli(*TRAIN_NAIVE_BAYES)

    assert "exactly the model's classes" in cli.get_error(
        "evaluate", "credit", CREDIT_CSV, "--prior=bad=1"
    )
    assert "requires FILE" in cli("report", "credit", "--equal-priors", code=2).stderr


def test_deleting_a_model_erases_its_jobs_and_the_cells_that_they_quote(cli, server):
    def read_registry_files():
        return b"".join(file.read_bytes() for file in server.registry_path.parent.glob("*.db*"))

    loans = "x,outcome,name\n" + "".join(
        f"{i},{['good', 'bad'][i % 2]},Secret\n" for i in range(40)
    )
    file = cli.write_file("loans.csv", loans)
    options = [file, "--label=outcome", "--ignore=name", "--family=lda"]
    cli("train", "kept", *options)
    cli("train", "gone", *options)
    assert "Secret" in cli.get_error("evaluate", "gone", file, "--label=name")
    assert b"Secret" in read_registry_files()

    cli("model", "delete", "gone", "--force")

    assert b"Secret" not in read_registry_files()
    cli("train", "gone", *options)
    assert [job["id"] for job in json.loads(cli("job", "list", "--json").stdout)["jobs"]] == [
        "4",
        "1",
    ]


def test_the_summary_compares_two_versions_and_job_watch_reprints_it(cli):
    cli(
        *TRAIN_NAIVE_BAYES, "--ignore=late_payments", "--ignore=bureau_score", "--ignore=debt_ratio"
    )
    cli(*TRAIN_NAIVE_BAYES)
    cli("policy", "put", "lending", POLICY)
    arguments = ["--against=credit", "--policy=lending", "--folds=3"]
    new_metrics, old_metrics = (
        each["metrics"] for each in run_evaluation(cli, *arguments, model="credit@2")["assessments"]
    )

    summary = cli("evaluate", "credit@2", CREDIT_CSV, *arguments).stdout

    lines = [line.split() for line in summary.splitlines()]
    assert ["credit@2", "credit@1"] in lines
    assert ["AUC", f"{new_metrics['auc']:.4f}", f"{old_metrics['auc']:.4f}"] in lines
    assert [line[-1] for line in lines if line[:1] in (["auc"], ["log_loss"])] == ["better"] * 2
    for title in ("Policy revision: 1", "Calibration of", "Actions of", "Audit of"):
        assert title in summary
    job = cli.get_rows("job", "list")[0]
    assert (job["kind"], job["model"]) == ("evaluate", "credit")
    assert cli("job", "watch", job["job"]).stdout == summary


@pytest.mark.parametrize(
    ("method", "expected_row_count"),
    [
        ([], 4000),
        (["--folds=2"], 4000),
        (["--group=application_id"], 4000),
        (["--time=applied_on", "--latest=0.25"], 1000),
    ],
)
def test_each_method_matches_the_header_case_insensitively(cli, method, expected_row_count):
    cli(*TRAIN_NAIVE_BAYES)
    header, body = CREDIT_CSV.read_text().split("\n", 1)

    uppercase_result = run_evaluation(
        cli, *method, file=cli.write_file("t.csv", f"{header.upper()}\n{body}")
    )

    [assessment] = uppercase_result["assessments"]
    assert assessment == run_evaluation(cli, *method)["assessments"][0]
    assert assessment["metrics"]["rows"] == pytest.approx(
        expected_row_count, abs=6
    )  # Equal dates share a split.


def test_numeric_looking_labels_and_categories_keep_their_raw_values(cli):
    cli.write_file("t.csv", "grade,y\n" + "1.1,2.1\n1.10,2.10\n" * 40)
    cli("train", "m", "t.csv", "--label=y", "--categorical=grade", "--family=naive_bayes")

    for method in ([], ["--folds=2"]):
        [assessment] = run_evaluation(cli, *method, model="m", file="t.csv")["assessments"]
        assert assessment["metrics"]["accuracy"] == 1


def test_weight_and_audit_options_are_forwarded(cli):
    cli(*TRAIN_NAIVE_BAYES)
    header, *lines = CREDIT_CSV.read_text().splitlines()
    cli.write_file("t.csv", f"{header},w\n" + "".join(f"{line},2\n" for line in lines))

    [assessment] = run_evaluation(cli, "--weight=W", "--audit=Housing", file="t.csv")["assessments"]

    assert assessment["metrics"]["rows"] == 8000
    assert {group["group"] for group in assessment["audit"]} == {"mortgage", "own", "rent"}


def test_an_error_identifies_the_line_or_the_column(cli):
    cli(*TRAIN_NAIVE_BAYES)
    cli.write_file("t.csv", CREDIT_CSV.read_text().replace(",3900,", ",lots,", 1))

    assert 't.csv:3: row 2, column "amount"' in cli.get_error("evaluate", "credit", "t.csv")
    assert 'Did you mean "applied_on"?' in cli.get_error(
        "evaluate", "credit", CREDIT_CSV, "--time=aplied_on"
    )
    assert "folds" in cli.get_error("evaluate", "credit", CREDIT_CSV, "--folds=1")


def test_every_upload_is_deleted_when_its_command_exits(cli, server):
    cli(*TRAIN_COMMAND)
    cli.get_error(*TRAIN_COMMAND, "--family=unknown")
    cli.get_error(*TRAIN_COMMAND, "--weight=purpose")
    run_evaluation(cli)
    cli.get_error("evaluate", "credit", CREDIT_CSV, "--folds=1")

    assert server.stop() == 0
    unreferenced_filter = "NOT IN (SELECT file FROM versions)"
    with contextlib.closing(sqlite3.connect(server.registry_path)) as registry:
        assert registry.execute("SELECT COUNT(*) FROM jobs").fetchone() == (3,)
        assert (
            registry.execute(f"SELECT id FROM files WHERE id {unreferenced_filter}").fetchall()
            == []
        )
        assert (
            registry.execute(f"SELECT 1 FROM chunks WHERE file {unreferenced_filter}").fetchall()
            == []
        )
