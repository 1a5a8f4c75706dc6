"""Cost savings from a true prior and purchase advice, on held-out rows of public credit data sets.

Row i is in fold i mod 5. Approving a bad loan costs 5, and rejecting a good one 1. `pytest -s`
prints the metrics that docs/models.md reports.
"""

import json
from statistics import fmean

FOLD_COUNT = 5
LOSSES = {"approve": {"good": 0, "bad": 5}, "reject": {"good": 1, "bad": 0}}
ACTIONS = [{"name": name, "loss": get_loss} for name, get_loss in LOSSES.items()]


def split_folds(cli, path):
    """For each fold, writes held_out.csv and yields the header and the training lines."""
    header, *lines = path.read_text().splitlines(keepends=True)
    for fold in range(FOLD_COUNT):
        cli.write_file("held_out.csv", header + "".join(lines[fold::FOLD_COUNT]))
        yield header, [line for i, line in enumerate(lines) if i % FOLD_COUNT != fold]


def train_scorecard(cli, name, header, lines):
    table = cli.write_file("train.csv", header + "".join(lines))
    cli("train", name, table, "--label=outcome", "--family=scorecard", "--promote")


def decide_held_out(cli, name, *options):
    return cli.get_rows(
        "decide", name, "held_out.csv", "--policy=p.json", "--keep=outcome", *options
    )


def get_loss(row):
    return LOSSES[row["action"]][row["outcome"]]


def test_the_true_prior_corrects_a_model_trained_on_subsampled_good_loans(cli, shared_data):
    cli.write_file("p.json", json.dumps({"actions": ACTIONS}))
    rows = {"full": [], "subsampled": [], "corrected": []}
    for header, lines in split_folds(cli, shared_data / "data/taiwan.csv"):
        good_lines = [line for line in lines if line.endswith(",good\n")]
        bad_lines = [line for line in lines if line.endswith(",bad\n")]
        train_scorecard(cli, "full", header, lines)
        train_scorecard(cli, "subsampled", header, good_lines[::10] + bad_lines)
        bad_rate = len(bad_lines) / len(lines)
        rows["full"] += decide_held_out(cli, "full")
        rows["subsampled"] += decide_held_out(cli, "subsampled")
        priors = [f"--prior=bad={bad_rate}", f"--prior=good={1 - bad_rate}"]
        rows["corrected"] += decide_held_out(cli, "subsampled", *priors)

    cost = {name: fmean(map(get_loss, decisions)) for name, decisions in rows.items()}

    print(cost)
    assert cost["corrected"] < 1.03 * cost["full"]
    assert cost["subsampled"] > 1.2 * cost["full"]


def test_following_the_advice_costs_less_than_always_or_never_buying(cli, shared_data):
    price = 0.1
    features = ["DEROG", "DELINQ", "CLAGE", "NINQ", "CLNO"]
    bureau = {"name": "bureau", "price": price, "features": features}
    cli.write_file("p.json", json.dumps({"actions": ACTIONS, "sources": [bureau]}))
    without_bureau, with_bureau = [], []
    for header, lines in split_folds(cli, shared_data / "data/hmeq.csv"):
        train_scorecard(cli, "m", header, lines)
        without_bureau += decide_held_out(cli, "m", "--unfetched=bureau")
        with_bureau += decide_held_out(cli, "m")

    purchases = [row["buy_bureau"] == "true" for row in without_bureau]
    never_cost = fmean(map(get_loss, without_bureau))
    always_cost = fmean(map(get_loss, with_bureau)) + price
    advised_cost = fmean(
        get_loss(after) + price if buy else get_loss(before)
        for buy, before, after in zip(purchases, without_bureau, with_bureau, strict=True)
    )

    print(
        {
            "never": never_cost,
            "always": always_cost,
            "advised": advised_cost,
            "bought": fmean(purchases),
        }
    )
    assert advised_cost < min(never_cost, always_cost)
