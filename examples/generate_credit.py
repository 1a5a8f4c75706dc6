"""Prints credit.csv, a synthetic table of consumer loans and their outcomes.

    python3 examples/generate_credit.py > examples/credit.csv

Two latent variables, wealth and reliability, correlate the columns. The risk is nonlinear in them,
and missing values are informative. `sex` is sampled independently of all other columns.
"""

import csv
import math
import random
import sys
from dataclasses import asdict, dataclass
from datetime import date, timedelta

SEED = 1763
ROW_COUNT = 4000
FIRST_DAY = date(2023, 1, 2)
DAY_COUNT = 728


@dataclass(frozen=True)
class LoanPurpose:
    """The sampling parameters of one loan purpose."""

    fraction: float
    typical_amount: float
    log_odds: float


PURPOSES = {
    "car": LoanPurpose(0.30, 11_000, -0.3),
    "consolidation": LoanPurpose(0.28, 9_000, 0.3),
    "renovation": LoanPurpose(0.22, 8_000, -0.2),
    "education": LoanPurpose(0.10, 5_000, 0.0),
    "business": LoanPurpose(0.10, 13_000, 0.7),
}
HOUSING_LOG_ODDS = {"rent": 0.25, "mortgage": -0.1, "own": -0.35}


@dataclass(frozen=True)
class Application:
    """The observed features of a loan application. None is a missing value."""

    amount: int
    income: int | None
    debt_ratio: float
    months_employed: int | None
    late_payments: int
    bureau_score: int | None
    purpose: str
    housing: str


def compute_sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def draw_application(rng: random.Random, wealth: float, reliability: float) -> Application:
    purpose = rng.choices(list(PURPOSES), [spec.fraction for spec in PURPOSES.values()])[0]
    amount = PURPOSES[purpose].typical_amount * math.exp(rng.gauss(0.25 * wealth, 0.45))
    income = 46_000 * math.exp(rng.gauss(0.38 * wealth, 0.2))
    debt_log_odds = rng.gauss(-0.9 - 0.3 * reliability + 0.4 * (purpose == "consolidation"), 0.55)
    months_employed = int(48 * math.exp(rng.gauss(0.3 * wealth + 0.2 * reliability, 0.8)))
    late_probability = compute_sigmoid(-3.1 - 0.9 * reliability)
    bureau_score = rng.gauss(685 + 48 * reliability + 8 * wealth, 28)

    withholds_income = rng.random() < compute_sigmoid(-3.2 - 0.6 * reliability)
    has_no_employer = rng.random() < (0.35 if purpose == "business" else 0.04)
    has_thin_file = rng.random() < (0.25 if months_employed < 18 else 0.05)
    return Application(
        amount=100 * round(amount / 100),
        income=None if withholds_income else 100 * round(income / 100),
        debt_ratio=round(compute_sigmoid(debt_log_odds), 2),
        months_employed=None if has_no_employer else min(months_employed, 480),
        late_payments=sum(rng.random() < late_probability for _ in range(12)),
        bureau_score=None if has_thin_file else round(min(max(bureau_score, 300), 850)),
        purpose=purpose,
        housing=rng.choices(list(HOUSING_LOG_ODDS), [math.exp(-0.7 * wealth), 1, 0.35])[0],
    )


def compute_default_probability(loan: Application, reliability: float) -> float:
    log_odds = -3.55 - 0.7 * reliability
    log_odds += PURPOSES[loan.purpose].log_odds + HOUSING_LOG_ODDS[loan.housing]
    # Late payments have a diminishing effect, and `debt_ratio` adds risk only above 0.38.
    log_odds += 0.5 * math.sqrt(loan.late_payments)
    log_odds += 5 * max(loan.debt_ratio - 0.38, 0)
    log_odds += 0.5 if loan.bureau_score is None else 0
    log_odds += 0.6 if loan.months_employed is None else 1.2 * math.exp(-loan.months_employed / 18)
    if loan.income is None:
        log_odds += 1.2
    else:
        # The loan-to-income ratio interacts with `debt_ratio`.
        log_odds += 7 * min(loan.amount / loan.income, 1) * loan.debt_ratio
    return compute_sigmoid(log_odds)


def draw_row(rng: random.Random, index: int) -> dict[str, object]:
    wealth = rng.gauss(0, 1)
    reliability = rng.gauss(0.3 * wealth, 0.95)
    loan = draw_application(rng, wealth, reliability)
    return {
        "application_id": f"A{index + 1:05}",
        "applied_on": FIRST_DAY + timedelta(days=index * DAY_COUNT // ROW_COUNT),
        "sex": rng.choice(["female", "male"]),
        **asdict(loan),
        "outcome": "bad"
        if rng.random() < compute_default_probability(loan, reliability)
        else "good",
    }


def main() -> None:
    rng = random.Random(SEED)
    rows = [draw_row(rng, index) for index in range(ROW_COUNT)]
    writer = csv.DictWriter(sys.stdout, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


if __name__ == "__main__":
    main()
