"""Tests the alerts and the dashboard against Compose's Prometheus, scraping running servers."""

import json
import re
import signal
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import pytest
import yaml
from containers import (
    DECIDE,
    PUT_POLICY,
    ROOT,
    TRAIN,
    CommandError,
    fetch_url,
    make_certificate,
    run_command,
    wait_until,
)
from stack import ComposeStack

PROMETHEUS = ROOT / "deploy/prometheus"
GROUPS = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
RULES = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}
DASHBOARD = json.loads((ROOT / "deploy/grafana/minrisk.json").read_text())
TARGETS = [(p["title"], target) for p in DASHBOARD["panels"] for target in p.get("targets", [])]
VARIABLES = {"$job": "minrisk", "$model": ".*", "$__rate_interval": "5m"}
SELECTOR = r"\w+\{[^}]*\}"
TOO_LARGE_POLICY = {"actions": [{"name": name, "loss": {"x" * 2**20: 1, "y": 0}} for name in "ab"]}


def query_series(expression):
    """Returns the labels of each series of `expression` whose value is not NaN."""
    for variable, value in VARIABLES.items():
        expression = expression.replace(variable, value)
    form = urllib.parse.urlencode({"query": expression}).encode()
    status, body = fetch_url("http://127.0.0.1:9090/api/v1/query", form)
    assert status == 200, body
    return [
        series["metric"]
        for series in json.loads(body)["data"]["result"]
        if series["value"][1] != "NaN"
    ]


def wait_for_alert(alert):
    """Waits until `alert` has been pending or firing, and returns the labels of its series."""
    return wait_until(lambda: query_series(f'last_over_time(ALERTS{{alertname="{alert}"}}[10m])'))


def call_across_scrapes(*calls):
    """Runs `calls` before and after a scrape, ignoring errors: rate() requires two samples."""
    for _ in range(2):
        for call in calls:
            with suppress(CommandError):
                call()
        up = 'up{component="serve"}'
        wait_until(partial(query_series, f"timestamp({up}) > {time.time()} and {up} == 1"))


@pytest.fixture(scope="module")
def alerting_servers(tmp_path_factory):
    """Servers on which every alert condition except MinriskDecisionsSlow has been triggered."""
    stack = ComposeStack(tmp_path_factory.mktemp("monitoring"))
    make_certificate(stack.secrets / "tls", days=1)
    config = stack.deploy / "prometheus/prometheus.yml"
    config.write_text(config.read_text().replace("15s", "1s"))
    admin = stack.make_client()
    serve, train = (
        stack.make_minrisk_container("serve", "192.0.2.2"),
        stack.make_minrisk_container("train", "192.0.2.4"),
    )
    with ExitStack() as exit_stack:
        exit_stack.enter_context(stack.make_prometheus_container())
        wait_for_alert("MinriskNotServing")
        postgres = exit_stack.enter_context(stack.run_postgres())
        exit_stack.enter_context(serve)
        wait_until(lambda: admin(*PUT_POLICY))
        with ThreadPoolExecutor() as pool:
            job = pool.submit(admin, "train", "corrupted", *TRAIN[2:])
            try:
                wait_for_alert("MinriskJobsStalled")
            finally:
                exit_stack.enter_context(train)
            job.result()

        serve.stop()
        postgres.run_psql("--dbname=minrisk", "--command=UPDATE chunks SET bytes = 'damage'")
        serve.start()
        wait_until(lambda: admin(*PUT_POLICY))
        with pytest.raises(CommandError):
            admin("train", "single-class", "-", "--label=y", input="x,y\n1,good\n2,good\n")
        admin(*TRAIN)
        admin(*TRAIN, "--family=lda")
        admin("model", "promote", "credit@2", "--alias=challenger")
        admin("log", "on", "credit", "--retention=1d")

        header, applicant, *_ = (ROOT / "examples/credit.csv").read_text().splitlines(keepends=True)
        call_across_scrapes(
            partial(admin, *DECIDE),
            partial(admin, "decide", "credit", "-", DECIDE[-1], input=header + applicant * 1000),
            partial(admin, "policy", "put", "large", "-", input=json.dumps(TOO_LARGE_POLICY)),
            partial(admin, "decide", "corrupted", *DECIDE[2:]),
            *[partial(admin.copy_with(token="not-a-token"), *DECIDE)]
            * 10,  # Above the 5% threshold.
        )
        wait_for_alert("MinriskScoreDrift")
        postgres.run_psql("--dbname=minrisk", "--command=REVOKE INSERT ON decisions FROM minrisk")
        call_across_scrapes(partial(admin, *DECIDE))
        postgres.stop(signal.SIGINT)
        yield


def test_each_alert_has_a_firing_and_a_non_firing_unit_test():
    run_command("promtool", "test", "rules", PROMETHEUS / "alerts_test.yml")
    tests = yaml.safe_load((PROMETHEUS / "alerts_test.yml").read_text())["tests"]
    cases = {(c["alertname"], "exp_alerts" in c) for test in tests for c in test["alert_rule_test"]}
    assert cases == {(alert, fires) for alert in RULES for fires in (True, False)}


@pytest.mark.usefixtures("alerting_servers")
@pytest.mark.parametrize("alert", RULES)
def test_alert_selects_only_existing_series_of_its_job(alert):
    expression = RULES[alert]["expr"]
    assert "minrisk_" not in re.sub(SELECTOR, "", expression)
    for selector in re.findall(SELECTOR, expression):
        assert 'job="minrisk"' in selector
        assert query_series(f"last_over_time({selector}[10m])"), selector


@pytest.mark.usefixtures("alerting_servers")
@pytest.mark.parametrize("alert", sorted(RULES.keys() - {"MinriskDecisionsSlow"}))
def test_real_failure_triggers_the_alert_with_the_labels_in_its_summary(alert):
    summary_labels = set(re.findall(r"\$labels\.(\w+)", RULES[alert]["annotations"]["summary"]))
    assert summary_labels <= wait_for_alert(alert)[0].keys()


@pytest.mark.usefixtures("alerting_servers")
@pytest.mark.parametrize(("title", "target"), TARGETS, ids=[title for title, _ in TARGETS])
def test_panel_query_returns_series_with_the_legend_labels(title, target):
    series_labels = wait_until(lambda: query_series(target["expr"]))
    assert set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])) <= series_labels[0].keys(), (
        title
    )


@pytest.mark.usefixtures("alerting_servers")
def test_dashboard_variables_have_values():
    entries = {}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(
                r"label_values\((.*), (\w+)\)", variable["query"]
            ).groups()
            entries[variable["name"]] = {labels[label] for labels in query_series(selector)}
    assert entries == {"job": {"minrisk"}, "model": {"credit"}}
