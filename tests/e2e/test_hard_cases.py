"""Small synthetic tables on which other libraries were reported to fail, under default options.

Each directory in tests/hard_cases has train.csv, query.csv and case.json, which lists the checks.
A check of kind "twin" compares with the posteriors from train2.csv and query2.csv, where present.
"""

import json
from pathlib import Path

import pytest

CASES_DIRECTORY = Path(__file__).resolve().parents[1] / "hard_cases"
FAMILIES = ["scorecard", "naive_bayes", "lda", "qda", "gmm", "parzen", "knn", "logistic"]


def load_case(case):
    return json.loads((case / "case.json").read_text())


def make_train_command(model, table, family):
    has_weights = "weight" in table.read_text().partition("\n")[0].split(",")
    weight_flags = ["--weight", "weight"] if has_weights else []
    return ["train", model, table, "--label", "label", "--family", family, *weight_flags]


def train_and_predict(cli, case, family, suffix=""):
    def resolve_csv_path(name):
        variant = case / f"{name}{suffix}.csv"
        return variant if variant.exists() else case / f"{name}.csv"

    cli(*make_train_command(f"m{suffix}", resolve_csv_path("train"), family))
    rows = cli.get_rows("predict", f"m{suffix}", resolve_csv_path("query"))
    return [{k[2:]: float(v) for k, v in row.items() if k.startswith("p_")} for row in rows]


@pytest.mark.parametrize(
    ("name", "family"),
    [
        (case.name, family)
        for case in sorted(CASES_DIRECTORY.iterdir())
        for family in FAMILIES
        if family in [*load_case(case)["families"], "scorecard"]
    ],
)
def test_each_edge_case_passes_the_checks_in_its_case_json(cli, name, family):
    case = CASES_DIRECTORY / name
    checks = load_case(case)["checks"]
    if checks[0]["kind"] == "refused":
        message = cli.get_error(*make_train_command("m", case / "train.csv", family))
        assert all(substring in message for substring in checks[0]["mentions"])
        return
    rows = train_and_predict(cli, case, family)
    assert len(rows) == len((case / "query.csv").read_text().splitlines()) - 1
    for row in rows:
        assert min(row.values()) >= 0
        assert sum(row.values()) == pytest.approx(1, abs=1e-9)
    for check in checks:
        # The bounds assume a smooth model, and a scorecard is piecewise constant.
        if check["kind"] == "probability" and family != "scorecard":
            assert check["min"] <= rows[check["row"]][check["class"]] <= check["max"]
        if check["kind"] == "twin":
            for row, variant in zip(rows, train_and_predict(cli, case, family, "2"), strict=True):
                assert variant == pytest.approx(row, abs=check["tolerance"])
