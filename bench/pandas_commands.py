"""A pandas equivalent of `minrisk train --textbook --family naive_bayes` and `minrisk decide`.

Usage: train FILE MODEL, or decide FILE MODEL POLICY.
"""

import json
import pickle
import sys
from pathlib import Path

import pandas as pd
import pyarrow.csv
import sklearn
from sklearn.naive_bayes import GaussianNB


def train_model(frame: pd.DataFrame, model_path: Path) -> None:
    codes, classes = pd.factorize(frame.pop("y"))
    model_path.write_bytes(
        pickle.dumps((GaussianNB(var_smoothing=0).fit(frame, codes), list(classes)))
    )


def decide_rows(frame: pd.DataFrame, model_path: Path, policy_path: Path) -> None:
    classifier, classes = pickle.loads(model_path.read_bytes())
    posteriors = pd.DataFrame(
        classifier.predict_proba(frame[classifier.feature_names_in_]), columns=classes
    )
    actions = json.loads(policy_path.read_text())["actions"]
    risks = posteriors @ pd.DataFrame({action["name"]: action["loss"] for action in actions})
    decisions = pd.concat([posteriors.add_prefix("p_"), risks.add_prefix("risk_")], axis=1)
    decisions.insert(0, "action", risks.idxmin(axis=1))
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(decisions), sys.stdout.buffer)


if __name__ == "__main__":
    sklearn.set_config(assume_finite=True)
    rows = pd.read_csv(sys.argv[2], engine="pyarrow")
    if sys.argv[1] == "train":
        train_model(rows, Path(sys.argv[3]))
    else:
        decide_rows(rows, Path(sys.argv[3]), Path(sys.argv[4]))
