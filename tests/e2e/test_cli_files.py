"""File input of train, predict and decide: public data sets, irregular and invalid files."""

import json
import os
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

LOANS = "income,home,outcome\n" + "".join(
    f"{1000.5 + 130 * i},{['own', 'rent'][i % 3 == 0]},{['good', 'bad'][i % 4 == 0]}\n"
    for i in range(40)
)
DECIDE = ["decide", "credit", "q.csv", "--policy", "p.json"]


def make_policy_json(bad_loss):
    actions = [
        {"name": "approve", "loss": {"good": -20, "bad": bad_loss}},
        {"name": "reject", "loss": {"good": 1, "bad": 0}},
    ]
    return json.dumps({"actions": actions, "unsure": "reject"})


@pytest.fixture
def credit_cli(cli):
    """The CLI, with a model trained on LOANS and a policy in p.json."""
    cli("train", "credit", cli.write_file("loans.csv", LOANS), "--label", "outcome")
    cli.write_file("p.json", make_policy_json(500))
    return cli


def decide_held_out(cli, path, label, family):
    """Trains on two thirds of the rows in `path`, and returns the decisions for the rest."""
    header, *rows = path.read_text().splitlines(keepends=True)
    cli.write_file("test.csv", header + "".join(rows[::3]))
    del rows[::3]
    cli.write_file("train.csv", header + "".join(rows))
    cli("train", "m", "train.csv", "--label", label, "--family", family)
    return cli.get_rows("decide", "m", "test.csv", "--policy", "zero_one", "--keep", label)


@pytest.mark.parametrize("family", ["naive_bayes", "gmm", "parzen"])
class TestPublicData:
    @pytest.mark.parametrize(("name", "min_auc"), [("german", 0.70), ("hmeq", 0.80)])
    def test_bad_loans_rank_above_good_ones(self, cli, shared_data, family, name, min_auc):
        rows = decide_held_out(cli, shared_data / f"data/{name}.csv", "outcome", family)

        is_bad = [row["outcome"] == "bad" for row in rows]
        assert roc_auc_score(is_bad, [float(row["p_bad"]) for row in rows]) > min_auc

    def test_penguin_species_are_classified_accurately(self, cli, shared_data, family):
        rows = decide_held_out(cli, shared_data / "data/penguins.csv", "label", family)

        assert sum(row["action"] == row["label"] for row in rows) > 0.93 * len(rows)


def test_decide_writes_the_documented_columns(credit_cli):
    credit_cli("policy", "put", "lending", credit_cli.write_file("old.json", make_policy_json(1)))
    credit_cli("policy", "put", "lending", "p.json")
    credit_cli.write_file("q.csv", "home,id,income\nown,007,2000\nown,=1+1,\nboat,x,3000\n")

    rows = credit_cli.get_rows("decide", "credit", "q.csv", "--policy", "lending", "--keep", "id")

    assert ",".join(rows[0]) == (
        "id,action,p_bad,p_good,risk_approve,risk_reject,model_version,policy_revision,flags"
    )
    assert [row["id"] for row in rows] == ["007", "'=1+1", "x"]
    assert [row["flags"] for row in rows] == ["", "missing_value", "unseen_category"]
    assert (rows[0]["model_version"], rows[0]["policy_revision"]) == ("1", "2")
    p_bad = float(rows[0]["p_bad"])
    assert float(rows[0]["risk_approve"]) == pytest.approx(
        500 * p_bad - 20 * (1 - p_bad), abs=1e-12
    )


def test_a_loss_reads_its_field_from_the_file(credit_cli):
    credit_cli.write_file(
        "p.json", make_policy_json({"fixed": 10, "per_unit": 0.5, "field": "amount"})
    )
    credit_cli.write_file("q.csv", "income;home;Amount\n2000;own;1.000,0\n")

    [row] = credit_cli.get_rows(*DECIDE)

    p_bad = float(row["p_bad"])
    assert float(row["risk_approve"]) == pytest.approx(510 * p_bad - 20 * (1 - p_bad))


def test_priors_shift_the_odds(credit_cli):
    def predict_odds(p_bad):
        priors = ["--prior", f"bad={p_bad}", "--prior", f"good={1 - p_bad}"]
        row = credit_cli.get_rows("predict", "credit", *priors, "loans.csv")[0]
        return float(row["p_bad"]) / float(row["p_good"])

    assert predict_odds(0.75) == pytest.approx(3 * predict_odds(0.5))


def test_a_spreadsheet_export_yields_the_same_model_and_decisions(credit_cli):
    spreadsheet_csv = LOANS.replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n")
    # The column names keep their sort order, which determines the fold assignment.
    spreadsheet_csv = spreadsheet_csv.replace("income;home", " INCOME; HOME")
    credit_cli.write_file("saved.csv", "\ufeffLoans of March;;\r\n" + spreadsheet_csv)
    credit_cli("train", "saved", "saved.csv", "--label", "Outcome")

    expected = credit_cli("decide", "credit", "loans.csv", "--policy=p.json").stdout

    assert credit_cli("decide", "credit", "saved.csv", "--policy=p.json").stdout == expected
    assert (
        credit_cli("decide", "credit", "-", "--policy=p.json", stdin="\ufeff" + LOANS).stdout
        == expected
    )
    assert [
        float(row["p_bad"]) for row in credit_cli.get_rows("predict", "saved", "loans.csv")
    ] == (
        pytest.approx(
            [float(row["p_bad"]) for row in credit_cli.get_rows("predict", "credit", "loans.csv")]
        )
    )


def test_an_ambiguous_decimal_point_in_plain_csv_prints_a_warning(credit_cli):
    credit_cli.write_file("q.csv", "income,home\n1.234,own\n")

    inferred, explicit = credit_cli(*DECIDE), credit_cli(*DECIDE, "--decimal=point")

    assert "--decimal comma" in inferred.stderr
    assert (explicit.stdout, explicit.stderr) == (inferred.stdout, "")


def test_header_only_input_yields_header_only_output(credit_cli):
    credit_cli.write_file("q.csv", "income,home\n")

    assert credit_cli("predict", "credit", "q.csv").stdout == "p_bad,p_good,model_version,flags\n"


def test_terminal_output_is_aligned_and_escapes_control_sequences(credit_cli):
    credit_cli.write_file("q.csv", "id,income,home\n\x1b[2Jlong name,2000,own\n")

    header, row = credit_cli.run_on_terminal(*DECIDE, "--keep", "id").splitlines()

    assert row.startswith("\\x1b[2Jlong name  reject")
    assert header.index("action") == row.index("reject")


def test_the_version_and_policy_revision_are_pinned_for_the_whole_file(credit_cli):
    credit_cli("policy", "put", "lending", "p.json")
    rows = "2000,own\n" * 20_000
    output = credit_cli.directory / "out.csv"
    arguments = ["decide", "credit", "-", "--policy=lending"]
    with output.open("w") as out, credit_cli.start(*arguments, stdout=out) as process:
        process.stdin.write(
            "income,home\n" + rows
        )  # Exceeds the pipe buffer, so decide has started.
        process.stdin.flush()
        credit_cli("train", "credit", "loans.csv", "--label=outcome", "--promote")
        credit_cli(
            "policy", "put", "lending", credit_cli.write_file("new.json", make_policy_json(1))
        )
        process.communicate(rows)

    output_lines = output.read_text().splitlines()[1:]
    assert len(output_lines) == 40_000
    assert all(line.endswith(",1,1,") for line in output_lines)


@pytest.mark.parametrize("invalid_row", ["oops,own", "1,own,extra"])
def test_an_error_reports_its_line_and_the_written_row_count(credit_cli, invalid_row):
    credit_cli.write_file("q.csv", "income,home\n\n" + "2000,own\n" * 20_000 + invalid_row)

    result = credit_cli(*DECIDE, code=1)

    written_row_count = len(result.stdout.splitlines()) - 1
    assert written_row_count > 0
    assert f"after writing {written_row_count} rows" in result.stderr
    assert "q.csv:20003: " in result.stderr


@pytest.mark.parametrize(
    "command", [["predict", "credit", "loans.csv"], ["model", "export", "credit"], ["health"]]
)
def test_writing_to_a_full_disk_fails_the_command(credit_cli, command):
    with Path("/dev/full").open("w") as full_disk:
        assert "writ" in credit_cli(*command, code=1, stdout=full_disk).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("incme,home\n1,own\n", 'no column "income". Did you mean "incme"?'),
        ("income,home\n1,own\nlots,own\n", 'q.csv:3: row 2, column "income": "lots"'),
        ("income,home\n1e999,own\n", 'q.csv:2: row 1, column "income"'),
        ("income,home\n1\n", "q.csv:2: the row has 1 cell"),
        ("income;home\n1.234;own\n", "--decimal"),
        ("", "q.csv: the file is empty"),
    ],
)
def test_decide_rejects_an_invalid_file_and_the_server_stays_healthy(credit_cli, content, message):
    credit_cli.write_file("q.csv", content)

    result = credit_cli(*DECIDE, code=1)

    assert "INVALID_ARGUMENT" in result.stderr
    assert message in result.stderr
    assert result.stdout == ""
    credit_cli("health")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (LOANS + "lots,own,bad\n", [], 't.csv:42: row 41, column "income": "lots"'),
        (LOANS + "inf,own,bad\n", [], 't.csv:42: row 41, column "income"'),
        (LOANS + "1,own,bad\n" * 9000 + "1,own\n", [], "t.csv:9042: the row has 2 cells"),
        ("income,outcome\n", [], "no rows"),
        (LOANS.replace("bad", "good"), [], "class"),
        (LOANS, ["--family", "gnm"], 'Did you mean "gmm"?'),
        (LOANS, ["--set", "smothing=1"], 'Did you mean "smoothing"?'),
        (LOANS, ["--ignore", "hom"], 'Did you mean "home"?'),
    ],
    ids=["word", "infinite", "ragged", "empty", "one class", "family", "setting", "column"],
)
def test_train_rejects_invalid_input_and_stores_nothing(cli, content, options, message):
    error = cli.get_error(
        "train", "m", cli.write_file("t.csv", content), "--label=outcome", *options
    )

    assert "INVALID_ARGUMENT" in error
    assert message in error
    assert cli.get_rows("model", "list") == []


def test_unknown_names_are_not_found(credit_cli):
    error = credit_cli.get_error("predict", "credt", "loans.csv")

    assert "NOT_FOUND" in error
    assert 'Did you mean "credit"?' in error
    assert "NOT_FOUND" in credit_cli.get_error(
        "decide", "credit", "loans.csv", "--policy", "lending"
    )
    assert "cannot read q.csv" in credit_cli.get_error(*DECIDE)


def test_rows_of_empty_cells_are_counted_in_a_warning_but_blank_lines_are_not(cli):
    trained = cli("train", "credit", cli.write_file("t.csv", LOANS + ",,\n"), "--label=outcome")
    empty_cells = cli("predict", "credit", "-", stdin="income,home\n,\n1,own\n\n,\n2,rent\n")
    blank_lines = cli("predict", "credit", "-", stdin="income,home\n1,own\n\n2,rent\n\n")

    assert trained.stderr.count("t.csv: skipped 1 row with every cell empty.") == 1
    assert empty_cells.stderr == "stdin: skipped 2 rows with every cell empty.\n"
    assert (blank_lines.stdout, blank_lines.stderr) == (empty_cells.stdout, "")


def test_a_file_far_over_the_size_limit_is_rejected_before_upload(cli):
    name = cli.write_file("huge", "income,outcome\n" + "1000.5,good\n2000.5,bad\n" * 5000)
    os.truncate(
        cli.directory / name, 8 << 30
    )  # Sparse: uses no disk space; the tail is invalid CSV.

    assert "an upload's limit is 2048 MiB" in cli.get_error("train", "m", name, "--label=outcome")
    assert "an import's limit of 1024 MiB" in cli.get_error("model", "import", "m", name)
