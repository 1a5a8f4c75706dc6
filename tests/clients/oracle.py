"""Textbook naive Bayes on loans.csv, and the resulting risks, independent of minrisk."""

import csv
import json
import math
from statistics import NormalDist, fmean, pstdev

from deployment import TEST_DIRECTORY

LOANS = list(csv.DictReader((TEST_DIRECTORY / "loans.csv").read_text().splitlines()))
POLICY = json.loads((TEST_DIRECTORY / "policy.json").read_text())
CLASSES = {name: [loan for loan in LOANS if loan["outcome"] == name] for name in ("good", "bad")}


def compute_likelihoods(row, outcome):
    """Returns p(value | outcome) for each feature that is neither missing nor unseen."""
    loans, likelihoods = CLASSES[outcome], {}
    if row["income"] is not None:
        incomes = [float(loan["income"]) for loan in loans]
        likelihoods["income"] = NormalDist(fmean(incomes), pstdev(incomes)).pdf(
            float(row["income"])
        )
    for feature in ("città", "owner", "term"):
        level = str(row.get(feature)).lower()
        if any(loan[feature].lower() == level for loan in LOANS):
            likelihoods[feature] = fmean(loan[feature].lower() == level for loan in loans)
    return likelihoods


def compute_posterior(request, row):
    priors = request.get("priors", {name: len(loans) for name, loans in CLASSES.items()})
    joint = {
        name: priors[name] * math.prod(compute_likelihoods(row, name).values()) for name in CLASSES
    }
    return {name: value / sum(joint.values()) for name, value in joint.items()}


def compute_risks(request, row):
    def evaluate_loss(loss):
        if isinstance(loss, dict):
            return loss.get("fixed", 0) + loss["per_unit"] * row[loss["field"]]
        return loss

    posterior = compute_posterior(request, row)
    return {
        action["name"]: sum(
            posterior[name] * evaluate_loss(loss) for name, loss in action["loss"].items()
        )
        for action in request.get("losses", POLICY)["actions"]
    }


def compute_reasons(row):
    """Returns the policy's reason texts for the features that favor "bad", strongest first."""
    good, bad = compute_likelihoods(row, "good"), compute_likelihoods(row, "bad")
    adverse_features = sorted(
        (name for name in bad if bad[name] > good[name]), key=lambda f: good[f] / bad[f]
    )
    reason_texts = {
        name: "{code}: {text}".format(**reason) for name, reason in POLICY["reasons"].items()
    }
    return [reason_texts.get(name, name) for name in adverse_features]
