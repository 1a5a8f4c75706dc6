"""Every file format of a table yields the same model, decisions and evaluation as clean CSV."""

import csv
import gzip
import io
import json
import random
import zipfile

import pytest

COLUMN_NAMES = ["id", "applied", "income", "balance", "rate", "home", "outcome"]
TRAIN_FLAGS = ["--label=outcome", "--family=lda"]


def generate_loan_rows():
    rng = random.Random(1)
    for i in range(90):
        rate = rng.randrange(4, 80) / 4
        yield [
            str(5001 + 3 * i),
            f"2024-0{1 + i % 3}-{13 + i % 5}",
            "" if i % 20 == 7 else str(rng.randrange(2000, 90000) + 0.5),
            str(rng.randrange(-900, 900)),
            str(rate),
            rng.choice(["own", "rent", "chez mère"]),
            "bad" if rng.random() < rate / 25 else "good",
        ]


ROWS = list(generate_loan_rows())


def format_csv(rows=ROWS, header=(COLUMN_NAMES,), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([*header, *rows])
    return text.getvalue()


def reformat_cells(**formatters):
    return [
        [formatters.get(name, str)(cell) for name, cell in zip(COLUMN_NAMES, row, strict=True)]
        for row in ROWS
    ]


def format_thousands(cell):
    return cell and f"{float(cell):,}"


def format_german_number(cell):
    return format_thousands(cell).translate(str.maketrans(",.", ".,"))


CLEAN_CSV = format_csv()
ROWS_WITH_NA = reformat_cells(income=lambda cell: cell or "NA")
COLUMNS_FLAG = "--columns=" + ",".join(COLUMN_NAMES)
FILE_FORMATS = {
    "semicolons and decimal commas": [
        format_csv(
            reformat_cells(income=format_german_number, rate=format_german_number), delimiter=";"
        )
    ],
    "tabs and CR line endings": [format_csv(delimiter="\t", lineterminator="\r")],
    "spaces": [format_csv(ROWS_WITH_NA, delimiter=" ").replace(" 2024", "    2024")],
    "no header": [format_csv(header=[]), COLUMNS_FLAG],
    "spaces and no header": [format_csv(ROWS_WITH_NA, header=[], delimiter=" "), COLUMNS_FLAG],
    "quoted with a byte-order mark": ["\ufeff" + format_csv(quoting=csv.QUOTE_ALL)],
    "unicode text": [
        format_csv(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
        "--encoding=utf-16",
    ],
    "windows-1252": [CLEAN_CSV.encode("cp1252"), "--encoding=windows-1252"],
    "title, empty rows and totals": [
        "Loans by outcome\n\n" + CLEAN_CSV.replace("\n", "\n,,,,,,\n") + "Total,,4100000.5,12,,,\n"
    ],
    "sep line and trailing separators": [
        "sep=;\n" + format_csv([[*row, ""] for row in ROWS], delimiter=";")
    ],
    "concatenated files": [format_csv(ROWS[:40]) + "\ufeff" + format_csv(ROWS[40:])],
    "spaces around cells": [CLEAN_CSV.replace(",", " , ").replace("income", "income\u00a0")],
    "question marks": [format_csv(reformat_cells(income=lambda cell: cell or "?"))],
    "dollars and null": [
        format_csv(
            reformat_cells(income=lambda cell: f"${format_thousands(cell)}" if cell else "null")
        )
    ],
    "accounting format": [
        format_csv(
            reformat_cells(
                income=lambda cell: cell and f"{cell} EUR",
                balance=lambda cell: f"({cell[1:]})" if cell.startswith("-") else cell,
                rate=lambda cell: f"{cell}%",
            )
        )
    ],
    "unicode minus": [format_csv(reformat_cells(balance=lambda cell: cell.replace("-", "\u2212")))],
    "day-first dates": [
        format_csv(reformat_cells(applied=lambda cell: "/".join(cell.split("-")[::-1])))
    ],
}


def get_model_metadata(cli, model):
    return json.loads(cli("model", "show", model, "--json").stdout)["outline"]


def export_normalized_model(cli, model):
    """Returns the exported model without the fields derived from units, which vary by format."""
    exported = json.loads(cli("model", "export", model).stdout)
    for feature in exported["features"]:
        feature.pop("unit", None)
    for bounds in exported["population"]["ranges"]:
        del bounds["reach_below"]
    return exported


def collect_outputs(cli, *file):
    return [
        cli("predict", "clean", *file).stdout,
        cli("decide", "clean", *file, "--policy=zero_one").stdout,
        cli("evaluate", "clean", *file, "--time=applied").stdout,
    ]


@pytest.fixture
def trained_cli(cli):
    """The CLI, with the model `clean` trained on clean.csv."""
    cli("train", "clean", cli.write_file("clean.csv", CLEAN_CSV), *TRAIN_FLAGS)
    return cli


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_each_file_format_yields_the_same_model_and_outputs_as_clean_csv(trained_cli, file_format):
    content, *options = FILE_FORMATS[file_format]
    file = [trained_cli.write_file("saved.txt", content), *options]

    trained_cli("train", "saved", *file, *TRAIN_FLAGS)

    assert export_normalized_model(trained_cli, "saved") == export_normalized_model(
        trained_cli, "clean"
    )
    assert collect_outputs(trained_cli, *file) == collect_outputs(trained_cli, "clean.csv")


def test_letter_case_does_not_change_predictions_or_decisions(trained_cli):
    trained_cli.write_file("upper.csv", CLEAN_CSV.upper().replace("ID,", "id,"))

    assert (
        collect_outputs(trained_cli, "upper.csv")[:2]
        == collect_outputs(trained_cli, "clean.csv")[:2]
    )


def make_workbook():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return buffer.getvalue()


INVALID_FILES = {
    "no header": (format_csv(header=[]), "--columns"),
    "utf-16": (CLEAN_CSV.encode("utf-16"), "--encoding utf-16"),
    "windows-1252": (CLEAN_CSV.encode("cp1252"), "--encoding windows-1252"),
    "workbook": (make_workbook(), "Save a workbook"),
    "gzip": (gzip.compress(CLEAN_CSV.encode(), mtime=0), "unpack"),
    "non-numeric token": (
        CLEAN_CSV + "1,2024-01-13,lots,1,1,own,bad\n",
        'f:92: row 91, column "income"',
    ),
    "ragged": (CLEAN_CSV + "1,2024-01-13,5\n", "f:92: the row has 3 cells"),
    "ambiguous decimal separator": (
        format_csv([["1", "", "1,234", "5", "2", "own", "bad"]], delimiter=";"),
        "--decimal",
    ),
}


@pytest.mark.parametrize("case_name", INVALID_FILES)
def test_every_command_reports_the_cause_of_a_file_error(trained_cli, case_name):
    content, cause = INVALID_FILES[case_name]
    trained_cli.write_file("f", content)

    assert cause in trained_cli.get_error("train", "m", "f", *TRAIN_FLAGS)
    assert cause in trained_cli.get_error("predict", "clean", "f")
    assert cause in trained_cli.get_error("decide", "clean", "f", "--policy=zero_one")
    assert cause in trained_cli.get_error("evaluate", "clean", "f")


def test_train_reports_how_every_column_and_row_was_used(cli):
    rows = [*reformat_cells(rate=lambda cell: f"{cell}%"), ["9", "", "1", "1", "1", "own", ""]]

    stderr = cli(
        "train", "m", cli.write_file("t.csv", format_csv(rows)), *TRAIN_FLAGS, "--ignore=balance"
    ).stderr

    table = [line.split()[:2] for line in stderr.splitlines()]
    for row in ["income number", "home category,", "outcome label", "balance ignored"]:
        assert row.split() in table
    assert '"id" is not used' in stderr
    assert '"applied" is not used: it holds dates' in stderr
    assert 'read "rate" without the unit, so that 12 % is 12' in stderr
    assert "Rows with no label, left out: 1." in stderr


@pytest.mark.parametrize(("name", "prefix"), [("Loan ID", "00"), ("borrower", "B-")])
def test_an_identifier_is_not_a_feature_but_is_copied_to_the_output(cli, name, prefix):
    rows = reformat_cells(id=lambda cell: prefix + cell)
    cli(
        "train",
        "m",
        cli.write_file("t.csv", format_csv(rows, [[name, *COLUMN_NAMES[1:]]])),
        *TRAIN_FLAGS,
    )

    [prediction] = cli.get_rows(
        "predict", "m", cli.write_file("q.csv", format_csv(rows[:1], [[name, *COLUMN_NAMES[1:]]]))
    )

    assert name not in [feature["name"] for feature in get_model_metadata(cli, "m")["features"]]
    assert next(iter(prediction.items())) == (name, prefix + "5001")


def train_with_column(cli, name, generate_value):
    rng = random.Random(2)
    rows = reformat_cells(id=lambda _: generate_value(rng.randrange))
    cli(
        "train",
        "m",
        cli.write_file("t.csv", format_csv(rows, [[name, *COLUMN_NAMES[1:]]])),
        *TRAIN_FLAGS,
    )
    metadata = json.loads(cli("model", "show", "m", "--json").stdout)["outline"]
    return {feature["name"]: feature for feature in metadata["features"]}


PERSONAL_ID_GENERATORS = {
    "SSN": lambda randrange: randrange(10**6, 10**7),
    "Home phone": lambda randrange: randrange(10**6, 10**7),
    "phone_work": lambda randrange: f"08{randrange(10 ** randrange(7, 11))}",
    "pesel": lambda randrange: f"{randrange(10**11):011}",
    "card": lambda randrange: randrange(4 * 10**15, 6 * 10**15),
    "borrower": lambda randrange: 4_111_222_333_444_555 + 98_765_431 * randrange(40),
    "contact": lambda randrange: randrange(2 * 10**9, 9 * 10**9) if randrange(20) else 0,
}
QUANTITY_GENERATORS = {
    "salary": lambda randrange: randrange(10**10, 10**11),
    "pinjaman": lambda randrange: randrange(10**5, 10**6) * 1000,
    "daechul": lambda randrange: f"₩{randrange(10**8, 10**9)}",
    "nilai": lambda randrange: f"Rp {randrange(10**8, 10**9)}",
    "spend_mobile": lambda randrange: randrange(4000),
    "DAYS_ID_PUBLISH": lambda randrange: -randrange(7000),
}


@pytest.mark.parametrize("name", PERSONAL_ID_GENERATORS)
def test_a_personal_identifier_is_excluded_from_the_model(cli, name):
    assert name not in train_with_column(cli, name, PERSONAL_ID_GENERATORS[name])


@pytest.mark.parametrize("name", QUANTITY_GENERATORS)
def test_a_quantity_is_not_classified_as_an_identifier(cli, name):
    assert "number" in train_with_column(cli, name, QUANTITY_GENERATORS[name])[name]


@pytest.mark.parametrize(("good", "bad"), [("0.0", "1.0"), ("0.0", "1"), ("FALSE", "TRUE")])
def test_inconsistently_formatted_labels_are_rejected(cli, good, bad):
    exports = [{"good": "0", "bad": "1"}, {"good": good, "bad": bad}]
    rows = [[*row[:-1], exports[i // 45 % 2][row[-1]]] for i, row in enumerate(ROWS)]

    stderr = cli.get_error("train", "m", cli.write_file("t.csv", format_csv(rows)), *TRAIN_FLAGS)

    assert f'"{good}" differs from the class "0"' in stderr


def test_a_numeric_value_in_a_single_row_matches_its_categorical_level(cli):
    rows = "".join(f"{['0,5', '1,5', '2,5', '3+'][i % 4]};{'ab'[i % 3 == 0]}\n" for i in range(40))
    cli("train", "m", cli.write_file("t.csv", "rooms;y\n" + rows), "--label=y")

    [prediction] = cli.get_rows("predict", "m", cli.write_file("q.csv", "rooms;y\n0,5;\n"))

    assert prediction == cli.get_rows("predict", "m", "t.csv")[0]
    assert prediction["flags"] == ""


def test_ambiguous_dates_are_rejected_as_the_time_column(trained_cli):
    trained_cli.write_file(
        "t.csv", format_csv(reformat_cells(applied=lambda cell: f"0{cell[-1]}/0{cell[6]}/2020"))
    )

    assert "both day first and month first" in trained_cli.get_error(
        "evaluate", "clean", "t.csv", "--time=applied"
    )


@pytest.mark.parametrize(
    ("file", "clean_name", "label", "classes"),
    [
        ("german.data", "german", None, {"good": "1", "bad": "2"}),
        ("SMSSpamCollection", "sms_spam", None, {}),
        ("hmeq.csv", "hmeq", "BAD", {"good": "0", "bad": "1"}),
        ("default of credit card clients.csv", "taiwan", "default", {"good": "0", "bad": "1"}),
        ("penguins.csv", "penguins", "species", {}),
    ],
)
def test_a_raw_public_file_matches_its_cleaned_copy(
    cli, shared_data, file, clean_name, label, classes
):
    with (shared_data / f"data/{clean_name}.csv").open(newline="") as source:
        names, *rows = csv.reader(source)
    rows = [[*row[:-1], classes.get(row[-1], row[-1])] for row in rows]
    names[-1] = label or names[-1]
    cli.write_file(
        "tidy.csv", format_csv(rows if clean_name == "penguins" else rows[:300], [names])
    )
    raw_file = [shared_data / "data/as_found" / file]
    train_flags = ["--label", names[-1], "--family=naive_bayes"]
    if clean_name == "sms_spam":
        train_flags += ["--text", names[0]]
        names.reverse()
    if not label:
        assert "--columns" in cli.get_error("train", "found", *raw_file, *train_flags)
        raw_file += ["--columns", ",".join(names)]

    cli("train", "clean", "tidy.csv", *train_flags)
    cli("train", "found", *raw_file, *train_flags)

    hashes = [
        get_model_metadata(cli, model)["training"]["data_hash"] for model in ["found", "clean"]
    ]
    assert hashes[0] == hashes[1]
    decisions = cli.get_rows("decide", "found", *raw_file, "--policy=zero_one")
    if clean_name == "taiwan":
        assert [row.pop("ID") for row in decisions] == [str(i + 1) for i in range(300)]
    assert decisions == cli.get_rows("decide", "clean", "tidy.csv", "--policy=zero_one")


def test_a_public_file_with_a_quoted_header_matches_its_unquoted_copy(cli, shared_data):
    raw_file = shared_data / "data/as_found/CreditScoring.csv"
    cli.write_file("plain.csv", raw_file.read_text().replace('"', ""))

    cli("train", "found", raw_file, "--label=status")
    cli("train", "clean", "plain.csv", "--label=Status")

    assert export_normalized_model(cli, "found") == export_normalized_model(cli, "clean")


def test_columns_can_be_referenced_by_index(cli, shared_data):
    raw_file = [shared_data / "data/as_found/german.data", "--no-header"]

    trained = cli("train", "m", *raw_file, "--label=column_21")

    assert "Read 300 rows" in trained.stderr
    assert len(cli.get_rows("predict", "m", *raw_file)) == 300
