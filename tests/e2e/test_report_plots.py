"""minrisk report: the plots of a model, measured in Chromium against their axes."""

import json
import math

import numpy as np
import pytest
from scipy import stats

pytest_plugins = ["report_page"]

TICKS_SCRIPT = """
const [svg, anchor, axis] = [document.querySelector(arguments[0]), arguments[1], arguments[2]];
return [...svg.querySelectorAll('text.' + anchor)]
    .filter(text => text.textContent && isFinite(text.textContent))
    .map(text => [text.transform.baseVal[0].matrix[axis], Number(text.textContent)]);
"""
FILLED_PATHS_SCRIPT = """
const [svg, points] = [document.querySelector(arguments[0]), arguments[1]];
return points.map(([x, y]) => [...svg.querySelectorAll('path')]
    .filter(path => path.isPointInFill(
        new DOMPoint(x, y).matrixTransform(path.transform.baseVal[0].matrix.inverse())))
    .map(path => path.textContent));
"""


class Plot:
    """One plot of a page, in the data coordinates that its tick labels define."""

    def __init__(self, page, label, x_scale=np.asarray):
        self.page = page
        self.svg = f"[aria-label='{label}']"
        xs = np.array(page.execute_script(TICKS_SCRIPT, self.svg, "middle", "e"))
        ys = np.array(page.execute_script(TICKS_SCRIPT, self.svg, "end", "f"))
        fits = [np.polyfit(xs[:, 0], x_scale(xs[:, 1]), 1), np.polyfit(*ys.T, 1)]
        self.slope, self.origin = np.transpose(fits)

    def get_lines(self, selector="polyline:not(.grid)"):
        coordinates = self.page.map_elements(
            f"{self.svg} {selector}", "[...x.points].map(p => [p.x, p.y])"
        )
        return [self.origin + self.slope * points for points in coordinates]

    def get_markers(self):
        coordinates = self.page.map_elements(
            f"{self.svg} circle", "[x.cx.baseVal.value, x.cy.baseVal.value]"
        )
        return self.origin + self.slope * coordinates

    def get_regions_at(self, points):
        return self.page.execute_script(
            FILLED_PATHS_SCRIPT, self.svg, ((points - self.origin) / self.slope).tolist()
        )

    def get_legend(self):
        return self.page.get_texts(f"{self.svg} + .legend li")


def sample_classes():
    """Samples two Gaussians with one covariance and unequal scales. Column 0 is uninformative."""
    rng = np.random.default_rng(1)
    covariance = [[1, 0, 0], [0, 4, 120], [0, 120, 10_000]]
    means = {"good": [0, 20, 1000], "bad": [0, 23, 900]}
    return {name: rng.multivariate_normal(mean, covariance, 200) for name, mean in means.items()}


CLASSES = sample_classes()
PLANE = ["--plane=x", "--plane=y"]


@pytest.fixture
def train_model(cli, write_table):
    """Trains the model m on CLASSES, and returns its training summary."""
    rows = [[*row, name] for name, samples in CLASSES.items() for row in samples]
    table = write_table(["noise", "x", "y", "label"], rows)

    def train_and_get_summary(*options):
        cli("train", "m", table, "--label=label", *options)
        return json.loads(cli("model", "show", "m", "--json").stdout)["outline"]["training"]

    return train_and_get_summary


def write_policy(cli, bad_loan_loss):
    actions = [
        {"name": "approve", "loss": {"good": 0, "bad": bad_loan_loss}},
        {"name": "refer", "loss": {"good": 1000, "bad": 1000}},
        {"name": "reject", "loss": {"good": 1, "bad": 0}},
    ]
    return cli.write_file("p.json", json.dumps({"actions": actions, "unsure": "refer"}))


def compute_discriminants():
    """Returns each class's offset and coefficients."""
    pooled_covariance = np.mean(
        [np.cov(samples.T, bias=True) for samples in CLASSES.values()], axis=0
    )
    scores = {}
    for name, samples in CLASSES.items():
        coefficients = np.linalg.solve(pooled_covariance, samples.mean(axis=0))
        scores[name] = np.array(
            [math.log(0.5) - coefficients @ samples.mean(axis=0) / 2, *coefficients]
        )
    return scores


@pytest.mark.parametrize("cost", [1, 20])
def test_the_lda_boundary_lies_where_the_odds_equal_the_cost_ratio(
    cli, open_report, train_model, cost
):
    train_model("--family=lda", "--textbook")
    policy, below, above = [], "good", "bad"
    if cost != 1:
        policy, below, above = ["--policy", write_policy(cli, cost)], "approve", "reject"
    offset, _, x_coefficient, y_coefficient = (
        compute_discriminants()["bad"] - compute_discriminants()["good"]
    )
    boundary = np.array(
        [[(-math.log(cost) - offset - y_coefficient * y) / x_coefficient, y] for y in [850, 1050]]
    )

    plot = Plot(open_report("m", *PLANE, *policy), "Action regions")

    step = np.array([0.2, 0])
    assert [names[0] for names in plot.get_regions_at(boundary - step)] == [below] * 2
    assert [names[0] for names in plot.get_regions_at(boundary + step)] == [above] * 2


def test_novel_rows_are_marked_and_show_their_minimum_risk_action(cli, open_report, write_table):
    noise = np.random.default_rng(3).normal(size=(400, 2))
    rows = [[*(row + i % 2 * 20), ["good", "bad"][i % 2]] for i, row in enumerate(noise)]
    cli("train", "m", write_table(["x", "y", "label"], rows), "--label=label", "--family=lda")
    policy = write_policy(cli, 2)

    plot = Plot(open_report("m", *PLANE, "--policy", policy), "Action regions")

    cells = [(np.array([i, j]) + 0.5) / 120 for i in range(0, 120, 17) for j in range(0, 120, 17)]
    points = plot.origin + plot.slope * cells * [280, 224]
    decisions = cli.get_rows("decide", "m", write_table(["x", "y"], points), "--policy", policy)
    novel_label = "pale: flagged as novel, so assigned the unsure action"
    assert {row["action"] for row in decisions} == {"approve", "refer", "reject"}
    assert plot.get_legend() == ["approve", "reject", novel_label]
    for row, names in zip(decisions, plot.get_regions_at(points), strict=True):
        min_risk_action = min(
            ["approve", "reject"], key=lambda action: float(row[f"risk_{action}"])
        )
        assert names == (
            [min_risk_action, novel_label] if row["action"] == "refer" else [min_risk_action]
        )


def test_a_class_keeps_its_colour_under_class_weights(cli, open_report, train_model):
    train_model("--family=lda")
    policy = cli.write_file("p.json", json.dumps({"class_weights": {"good": 1, "bad": 5}}))

    page = open_report("m", "--policy", policy)

    colours = dict(page.map_elements("#plane path", "[x.textContent, x.classList[0]]"))
    assert (colours["good"], colours["bad"]) == ("blue", "red")


def test_a_policy_is_plotted_only_if_its_loss_fields_are_features(cli, open_report, train_model):
    train_model("--family=logistic")

    feature_policy = write_policy(cli, {"per_unit": 0.01, "field": "y"})
    assert "minimum-risk action under p.json" in open_report(
        "m", "--policy", feature_policy
    ).get_text("#plane")
    field_policy = write_policy(cli, {"per_unit": 0.01, "field": "amount"})
    assert "policy is not drawn" in open_report("m", "--policy", field_policy).get_text("#plane")


def test_the_plane_defaults_to_the_two_most_influential_numeric_features(
    cli, open_report, train_model
):
    train_model("--family=lda")

    titles = set(open_report("m").get_texts("[aria-label='Action regions'] text"))

    assert titles & {"noise", "x", "y"} == {"x", "y"}
    assert "two different" in cli.get_error("report", "m", "--plane=x")
    assert '"z" is not a numeric feature' in cli.get_error("report", "m", "--plane=x", "--plane=z")


def test_ellipses_and_densities_match_the_fitted_gaussians(open_report, train_model):
    train_model("--family=qda", "--textbook")

    page = open_report("m", "--plane=y", "--plane=x")

    ellipses, densities = Plot(page, "Mixture ellipses"), Plot(page, "Density of y")
    assert ellipses.get_legend() == densities.get_legend() == list(CLASSES)
    series = [
        ellipses.get_markers(),
        ellipses.get_lines("polygon"),
        densities.get_lines(),
        CLASSES.values(),
    ]
    for centre, contour, curve, rows in zip(*series, strict=True):
        plane = rows[:, [2, 1]]
        assert centre == pytest.approx(plane.mean(axis=0), rel=1e-3)
        precision = np.linalg.inv(np.cov(plane.T, bias=True))
        deviations = contour - plane.mean(axis=0)
        assert np.sqrt(np.sum(deviations @ precision * deviations, axis=1)) == pytest.approx(
            2, abs=0.01
        )
        normal = stats.norm(plane[:, 0].mean(), plane[:, 0].std())
        assert curve[:, 1] == pytest.approx(normal.pdf(curve[:, 0]), abs=1e-5)


def test_an_ellipse_on_normal_scores_is_inverse_transformed_for_skewed_rows(
    cli, open_report, write_table
):
    rows = np.exp(np.random.default_rng(2).multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 1000))
    table = write_table(["a", "b"], rows)
    cli("train", "m", table, "--no-label", "--set=components=1", "--set=transform=true")

    plot = Plot(open_report("m"), "Mixture ellipses")

    (contour,) = np.log(plot.get_lines("polygon"))
    assert contour.min(axis=0) == pytest.approx([-2, -2], abs=0.25)
    assert contour.max(axis=0) == pytest.approx([2, 2], abs=0.25)
    assert plot.get_markers()[0] == pytest.approx(np.median(rows, axis=0), abs=0.1)


@pytest.mark.parametrize("family", ["gmm", "knn"])
def test_densities_integrate_to_one_with_missing_values(cli, open_report, write_table, family):
    rows = [
        [x, y if i % 3 else "", name]
        for name, samples in CLASSES.items()
        for i, (_, x, y) in enumerate(samples)
    ]
    cli("train", "m", write_table(["x", "y", "label"], rows), "--label=label", "--family", family)

    page = open_report("m")

    for feature in "xy":
        curves = Plot(page, f"Density of {feature}").get_lines()
        areas = [curve[:, 1].mean() * np.ptp(curve[:, 0]) for curve in curves]
        assert areas == pytest.approx([1, 1], abs=0.02)
    assert 'A missing value is used as evidence in "y"' in page.get_text("#densities")


def test_fishers_coefficients_are_in_original_units(open_report, train_model):
    train_model("--family=lda", "--textbook")

    page = open_report("m")

    assert page.get_texts("#coefficients thead th") == ["Term", *CLASSES]
    table = {
        name: [float(cell) for cell in cells] for name, *cells in page.get_rows("coefficients")
    }
    coefficients = np.array([table[name] for name in ["(offset)", "noise", "x", "y"]]).T
    assert coefficients == pytest.approx(np.array(list(compute_discriminants().values())), rel=1e-3)


def test_the_qda_terms_sum_to_its_log_density(open_report, train_model):
    train_model("--family=qda", "--textbook")
    values = {"(offset)": 1, "noise": 1, "x": 2, "y": 30}

    total = sum(
        float(good) * math.prod(values[name] for name in term.split(" \N{MULTIPLICATION SIGN} "))
        for term, good, _ in open_report("m").get_rows("coefficients")
    )

    rows = CLASSES["good"]
    normal = stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T, bias=True))
    assert total == pytest.approx(math.log(0.5) + normal.logpdf([1, 2, 30]), rel=1e-3)


def test_the_plotted_em_trace_matches_the_stored_trace(open_report, train_model):
    traces = train_model("--family=gmm", "--set=components=2")["traces"]

    page = open_report("m")

    assert len(Plot(page, "Mixture ellipses").get_markers()) == 4
    for trace in traces:
        (line,) = Plot(page, f"EM trace of {trace['name']}").get_lines()
        assert line[:, 0] == pytest.approx(trace["x"], abs=trace["x"][-1] / 500)
        assert line[:, 1] == pytest.approx(trace["y"], abs=np.ptp(trace["y"]) / 100)


@pytest.mark.parametrize("family", ["parzen", "knn"])
def test_the_leave_one_out_curve_marks_its_minimum_loss(open_report, train_model, family):
    curve = train_model("--family", family)["leave_one_out"]

    page = open_report("m")

    ((log_x, loss),) = Plot(page, "Leave-one-out curve", np.log10).get_markers()
    assert 10**log_x == pytest.approx(curve["chosen"], rel=0.01)
    assert loss == pytest.approx(min(map(float, curve["y"])), abs=0.002)
    assert "Mixture ellipses" not in page.get_text("#plane")


def test_an_infinite_loss_is_omitted_from_the_curve(cli, open_report, train_model):
    train_model("--family=knn")
    model = json.loads(cli("model", "export", "m").stdout)
    curve = {"name": "k", "x": [1, 10, 100], "y": ["Infinity", 0.25, 0.5], "chosen": 10}
    model["training"]["leave_one_out"] = curve
    cli("model", "import", "edited", cli.write_file("m.json", json.dumps(model)))

    page = open_report("edited")

    (line,) = Plot(page, "Leave-one-out curve", np.log10).get_lines()
    assert line == pytest.approx(np.array([[1, 0.25], [2, 0.5]]), abs=0.002)
    assert "the loss is infinite" in page.get_text("#training")


def test_auto_shows_the_families_that_it_compared(open_report, train_model):
    comparison = train_model("--family=auto")["comparison"]

    rows = open_report("m").get_rows("training")

    assert rows[0][0] == f"{comparison[0]['family']} (chosen)"
    assert [row[1] for row in rows] == [f"{x['log_loss']:.4f}" for x in comparison]


def test_old_faithful_has_two_clusters_and_no_classifier_metrics(cli, open_report, shared_data):
    cli("train", "m", shared_data / "data/faithful.csv", "--no-label")

    page = open_report("m", "--plane=eruptions", "--plane=waiting")

    assert page.get_section_ids() == ["plane", "densities", "training", "model"]
    assert "no label" in page.get_text("header")
    centres = Plot(page, "Mixture ellipses").get_markers()
    assert np.sort(centres, axis=0) == pytest.approx(np.array([[2, 54.5], [4.3, 80]]), rel=0.04)
    assert Plot(page, "Clusters and outliers").get_regions_at(centres) == [
        ["cluster 1"],
        ["cluster 2"],
    ]


def test_a_text_feature_is_listed_but_not_plotted(cli, open_report, write_table):
    rows = [
        [f"the {name} one" if i % 4 else "some other one", x, y, name]
        for name, samples in CLASSES.items()
        for i, (_, x, y) in enumerate(samples)
    ]
    options = [write_table(["note", "x", "y", "label"], rows), "--label=label", "--text=note"]
    cli("train", "mixed", *options, "--family=naive_bayes")
    cli("train", "words", *options, "--family=naive_bayes", "--ignore=x", "--ignore=y")

    mixed = open_report("mixed")

    assert set(mixed.get_feature_effects()) == {"x", "y"}
    assert 'Free text ("note")' in mixed.get_text("#evidence")
    assert "Shown" not in mixed.get_text("body")
    assert {"plane", "densities"} < set(mixed.get_section_ids())
    assert open_report("words").get_section_ids() == ["quality", "evidence", "calibration", "model"]


def test_names_in_plots_are_html_escaped(cli, open_report, write_table):
    names = {"good": "</title></svg><b>", "bad": '" onload="x'}
    rows = [[x, y, names[name]] for name, samples in CLASSES.items() for _, x, y in samples]
    cli("train", "m", write_table(["<img>", "<b>", "c"], rows), "--label=c", "--family=qda")

    page = open_report("m")

    assert page.get_texts("b, [onload]") == []
    assert set(names.values()) <= set(page.get_texts("#plane path"))
    assert set(page.get_texts("#densities figcaption")) == {"<img>", "<b>"}
