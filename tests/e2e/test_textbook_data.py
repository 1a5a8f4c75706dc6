"""Default options on Old Faithful and on text messages."""

import csv
import json

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from textbook import write_table


def test_old_faithful_has_two_eruption_clusters(cli, shared_data):
    table = shared_data / "data/faithful.csv"
    cli("train", "geyser", table, "--no-label")

    [density] = json.loads(cli("model", "export", "geyser").stdout)["generative"]["densities"]
    rows = cli.get_rows("density", "geyser", table, "--keep=eruptions")

    assert len(density["mixture"]["components"]) == 2
    short_clusters = {row["cluster"] for row in rows if float(row["eruptions"]) < 2.5}
    long_clusters = {row["cluster"] for row in rows if float(row["eruptions"]) > 3.5}
    assert sorted([*short_clusters, *long_clusters]) == ["1", "2"]


def test_the_spam_error_count_is_at_most_that_of_scikit_learn(cli, shared_data):
    with (shared_data / "data/sms_spam.csv").open(newline="") as file:
        texts, labels = np.array(list(csv.reader(file))[1:]).T
    minrisk_errors = reference_errors = 0
    for fold in range(5):
        is_test = np.arange(len(texts)) % 5 == fold
        table = write_table(cli, "train.csv", text=texts[~is_test], label=labels[~is_test])
        cli("train", "spam", table, "--label=label", "--text=text", "--promote")
        rows = cli.get_rows("predict", "spam", write_table(cli, "query.csv", text=texts[is_test]))
        is_spam = np.array([float(row["p_spam"]) > 0.5 for row in rows])
        reference = make_pipeline(CountVectorizer(), MultinomialNB()).fit(
            texts[~is_test], labels[~is_test]
        )
        minrisk_errors += (is_spam != (labels[is_test] == "spam")).sum()
        reference_errors += (reference.predict(texts[is_test]) != labels[is_test]).sum()

    assert minrisk_errors <= reference_errors
