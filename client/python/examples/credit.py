"""Trains a credit model, stores a policy, and decides. Run it from the checkout's root."""

import json
from pathlib import Path

import pandas as pd

import minrisk

client = minrisk.Client()
loans = pd.read_csv("examples/credit.csv")
client.train("credit", loans, label="outcome", ignore=["application_id", "applied_on", "sex"])
client.put_policy("lending", json.loads(Path("examples/policy.json").read_text()))

applicants = pd.read_csv("examples/applicants.csv", index_col="application_id")
print(client.decide("credit", applicants, policy="lending")[["action", "p_bad", "score"]])
print(client.decide("credit", applicants.iloc[0].to_dict(), policy="lending").action)
