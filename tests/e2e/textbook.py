"""A problem that minrisk solves through the CLI, for comparison with scikit-learn and SciPy."""

import csv
import json

import numpy as np
from scipy.special import softmax


def write_table(cli, name, **columns):
    """Writes `columns` to the CSV file `name`. NaN is written as a missing value."""
    cells = [["" if v != v else v for v in np.asarray(c).tolist()] for c in columns.values()]
    with (cli.directory / name).open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*cells, strict=True)])
    return name


def parse_matrix(rows, columns):
    """Returns `columns` of the CLI output `rows` as a float matrix."""
    return np.array([[float(row[name]) for name in columns] for row in rows])


def assert_same_posteriors(actual, expected, tolerance=1e-9):
    """Asserts that two posterior matrices agree within the absolute `tolerance`."""
    assert ((expected > 0.05) & (expected < 0.95)).mean() > 0.2, "the posteriors are saturated"
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


class SyntheticProblem:
    """Overlapping classes of two clusters each, with weights, and query rows."""

    def __init__(self, cli, column_count=4, class_fractions=(0.5, 0.3, 0.2)):
        rng = np.random.default_rng(1)
        self.cli = cli
        self.classes = ["a", "b", "c"][: len(class_fractions)]
        self.y = rng.choice(self.classes, 600, p=class_fractions)
        shifts = np.searchsorted(self.classes, self.y) * 0.8 + rng.choice([0, 9], 600)
        mixing = np.eye(column_count) + 0.3 * rng.normal(size=(column_count, column_count))
        self.x = rng.normal(size=(600, column_count)) @ mixing + shifts[:, None]
        self.weights = np.ones(600)
        self.queries = self.x[:80] + 0.3 * rng.normal(size=(80, column_count))

    def randomize_weights(self):
        self.weights = np.random.default_rng(3).uniform(0.5, 3, len(self.y))
        return self

    def write_file(self, name, x, **extra_columns):
        return write_table(
            self.cli, name, **{f"x{j}": c for j, c in enumerate(x.T)}, **extra_columns
        )

    def train_model(self, family, *settings, flags=("--textbook",), label=True):
        """Trains and promotes a version of model "m", and returns the command's stderr."""
        path = self.write_file("train.csv", self.x, y=self.y, w=self.weights)
        label_flags = ["--label=y"] if label else ["--no-label", "--ignore=y"]
        options = [
            *label_flags,
            "--weight=w",
            *flags,
            *(f"--set={setting}" for setting in settings),
        ]
        return self.cli("train", "m", path, "--family", family, "--promote", *options).stderr

    def run_query(self, command):
        return self.cli.get_rows(command, "m", self.write_file("query.csv", self.queries))

    def predict_posteriors(self):
        return parse_matrix(self.run_query("predict"), [f"p_{name}" for name in self.classes])

    def get_log_densities(self):
        return parse_matrix(
            self.run_query("density"), [f"log_density_{name}" for name in self.classes]
        )

    def train_and_predict(self, family, *settings, **options):
        self.train_model(family, *settings, **options)
        return self.predict_posteriors()

    def export_model(self):
        return json.loads(self.cli("model", "export", "m").stdout)

    def estimate_per_class(self, estimate):
        """Returns a matrix with one column per class: estimate(rows, weights)."""
        class_masks = [self.y == name for name in self.classes]
        return np.array([estimate(self.x[mask], self.weights[mask]) for mask in class_masks]).T

    def apply_bayes_rule(self, log_density):
        """Returns posteriors from log_density(rows, weights), called once per class."""
        return softmax(
            self.estimate_per_class(lambda x, w: log_density(x, w) + np.log(w.sum())), axis=1
        )
