"""The population stability index of decided rows and of files."""

import json

import grpc
import numpy as np
import pytest
from api_client import (
    LENDING_POLICY,
    call_rpc,
    expect_rpc_error,
    get_stub,
    import_model,
    make_model,
    make_request,
    make_table,
    scrape_metrics,
    train_model,
    wait_until,
)
from cli import EXAMPLES, TRAIN_COMMAND
from test_access import auth  # noqa: F401

FAMILIES = ["scorecard", "naive_bayes", "lda", "qda", "gmm", "parzen", "knn", "logistic"]
NAIVE_BAYES = {"family": "naive_bayes"}


def make_applicants(row_count, seed):
    """Returns feature and outcome columns of `row_count` applicants from a fixed distribution."""
    rng = np.random.default_rng(seed)
    income, age, debt = rng.normal(size=(3, row_count))
    home = rng.choice(["own", "rent", "other"], row_count, p=[0.5, 0.4, 0.1])
    cards = rng.binomial(3, 0.3, row_count)
    log_odds = -1 - income + 0.5 * debt + 0.6 * (home == "rent") + 0.3 * cards
    bad = rng.random(row_count) < 1 / (1 + np.exp(-log_odds))
    return {
        "outcome": np.where(bad, "bad", "good").tolist(),
        "income": (50 + 10 * income).tolist(),
        "age": [None if rng.random() < 0.1 else 40 + 8 * each for each in age],
        "debt": np.exp(debt).tolist(),
        "home": home.tolist(),
        "cards": cards.tolist(),
    }


def train_on_rows(server, columns, options=NAIVE_BAYES, **fields):
    job = train_model(server, options=options, rows=make_table(**columns), **fields)
    assert job.version > 0, job.error


def decide_rows(server, columns, **fields):
    fields = {"model": "credit", "losses": LENDING_POLICY, **fields}
    return call_rpc(server, "DecideBatch", rows=make_table(**columns), **fields)


def get_drift(server, reference="credit", **fields):
    return call_rpc(server, "GetDrift", model=reference, **fields).drift


def get_psi_by_name(result):
    return {shift.name: shift.psi for shift in [result.score, *result.features]}


def find_shift(result, name):
    return next(shift for shift in result.features if shift.name == name)


def compute_psi(baseline, current):
    baseline, current = (
        np.maximum(np.divide(counts, np.sum(counts)), 1e-4) for counts in (baseline, current)
    )
    return np.sum((current - baseline) * np.log(current / baseline))


@pytest.fixture
def trained_server(server):
    train_on_rows(server, make_applicants(3200, seed=0))
    return server


def test_psi_matches_the_numpy_reference(server):
    baseline, current = make_applicants(3200, seed=0), make_applicants(2000, seed=1)
    current["income"] = [None] * 100 + [each - 4 for each in current["income"][100:]]
    current["home"] = ["boat"] * 50 + [None] * 30 + current["home"][80:]
    train_on_rows(server, baseline)
    response = decide_rows(server, current)

    result = get_drift(server)

    sorted_incomes = np.sort(baseline["income"])
    edges = [-np.inf, *(sorted_incomes[199:-1:200] + sorted_incomes[200::200]) / 2, np.inf]
    incomes = [*np.histogram(current["income"][100:], edges)[0], 100]
    assert get_psi_by_name(result)["income"] == pytest.approx(
        compute_psi([200] * 16 + [0], incomes), rel=1e-9
    )
    homes = [
        [c["home"].count(h) for h in ["own", "rent", "other", "boat", None]]
        for c in (baseline, current)
    ]
    assert get_psi_by_name(result)["home"] == pytest.approx(compute_psi(*homes), rel=1e-9)
    risks = next(column for column in response.posterior if column.name == "bad").numbers.values
    edges = [0, *(each.high for each in result.score.bins[:-1]), 1]
    fractions = [each.training_share for each in result.score.bins]
    assert result.score.psi == pytest.approx(
        compute_psi(fractions, np.histogram(risks, edges)[0]), rel=1e-9
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("ignore", [[], ["income", "age", "debt"]], ids=["all", "few_values"])
def test_rows_from_the_training_distribution_show_no_drift(server, family, ignore):
    train_on_rows(server, make_applicants(3000, seed=0), {"family": family, "ignore": ignore})
    decide_rows(server, make_applicants(4000, seed=1))

    psi_by_name = get_psi_by_name(get_drift(server))

    assert len(psi_by_name) == 6 - len(ignore)
    assert all(0 < psi < 0.03 for psi in psi_by_name.values()), psi_by_name


def test_an_overfitted_model_shows_no_drift_on_new_rows(server):
    options = {"family": "parzen", "settings": {"width": 0.15}}
    train_on_rows(server, make_applicants(3000, seed=0), options)
    decide_rows(server, make_applicants(4000, seed=1))

    assert 0 < get_drift(server).score.psi < 0.05


def test_only_the_shifted_feature_and_the_score_have_high_psi(trained_server):
    current = make_applicants(4000, seed=1)
    decide_rows(trained_server, {**current, "income": [each - 10 for each in current["income"]]})

    psi_by_name = get_psi_by_name(get_drift(trained_server))

    assert psi_by_name.pop("income") > 0.25
    assert psi_by_name.pop("score") > 0.25
    assert max(psi_by_name.values()) < 0.03


def test_a_new_value_below_the_training_minimum_is_drift(trained_server):
    current = make_applicants(4000, seed=1)
    decide_rows(trained_server, {**current, "cards": [each or -1 for each in current["cards"]]})

    assert get_psi_by_name(get_drift(trained_server))["cards"] > 1


def test_row_weights_apply_to_the_training_fractions(server):
    baseline = make_applicants(3000, seed=0)
    weights = [4 if home == "rent" else 1 for home in baseline["home"]]
    train_on_rows(server, {**baseline, "weight": weights}, {**NAIVE_BAYES, "weight": "weight"})
    current = make_applicants(2000, seed=1)
    copies = [4 if home == "rent" else 1 for home in current["home"]]
    decide_rows(
        server, {k: np.repeat(np.array(v, object), copies).tolist() for k, v in current.items()}
    )

    assert max(get_psi_by_name(get_drift(server)).values()) < 0.06


def test_rare_levels_are_pooled_in_a_separate_bin_from_unseen_levels(server):
    branches = [f"b{i % 40:02}" for i in range(2000)]
    train_on_rows(server, {**make_applicants(2000, seed=0), "branch": branches})
    decide_rows(
        server, {**make_applicants(2000, seed=1), "branch": branches[:1600] + ["new"] * 400}
    )

    *common, rare, unseen = find_shift(get_drift(server), "branch").bins

    assert len(common) == 30
    assert (rare.training_share, rare.share) == pytest.approx((0.25, 0.2))
    assert (unseen.training_share, unseen.share) == pytest.approx((0, 0.2))


def test_request_priors_do_not_cause_drift(trained_server):
    decide_rows(trained_server, make_applicants(4000, seed=1), priors={"good": 0.98, "bad": 0.02})

    assert 0 < get_drift(trained_server).score.psi < 0.03


def test_an_unfetched_feature_is_not_counted_as_missing(trained_server):
    policy = {**LENDING_POLICY, "sources": [{"name": "bureau", "price": 1, "features": ["debt"]}]}
    decide_rows(trained_server, make_applicants(1000, seed=1))
    decide_rows(trained_server, make_applicants(150, seed=2), losses=policy, unfetched=["bureau"])

    result = get_drift(trained_server)

    assert find_shift(result, "income").rows == result.rows == 1150
    assert find_shift(result, "debt").rows == result.score.rows == 1000


def test_a_small_sample_returns_no_psi_and_no_bins(trained_server, cli):
    decide_rows(trained_server, make_applicants(999, seed=1))

    result = get_drift(trained_server)

    assert result.rows == 999
    assert not any(
        shift.HasField("psi") or shift.bins for shift in [result.score, *result.features]
    )
    assert {row["reading"] for row in cli.get_rows("drift", "credit")} == {"too few rows"}
    decide_rows(trained_server, make_applicants(100, seed=2))
    assert get_drift(trained_server).score.HasField("psi")


def test_bins_are_updated_only_in_batches_of_100_decisions_across_restarts(any_server):
    train_on_rows(any_server, make_applicants(200, seed=0))
    decide_rows(any_server, make_applicants(1000, seed=1))
    before = get_drift(any_server)

    for row_count in [1, 98]:
        decide_rows(any_server, make_applicants(row_count, seed=2))
        after = get_drift(any_server)
        assert (after.score, after.features) == (before.score, before.features)
    any_server.restart()
    decide_rows(any_server, make_applicants(1, seed=3))

    after = get_drift(any_server)
    assert {shift.rows for shift in [after.score, *after.features]} == {1100}


def test_a_feature_fetched_for_only_one_row_is_not_reported(trained_server):
    policy = {**LENDING_POLICY, "sources": [{"name": "bureau", "price": 1, "features": ["debt"]}]}
    decide_rows(trained_server, make_applicants(1000, seed=1))
    before = get_drift(trained_server)

    decide_rows(trained_server, make_applicants(1, seed=2))
    decide_rows(trained_server, make_applicants(100, seed=3), losses=policy, unfetched=["bureau"])

    after = get_drift(trained_server)
    assert find_shift(after, "income").rows == 1101
    assert (after.score, find_shift(after, "debt")) == (before.score, find_shift(before, "debt"))


def test_rows_from_one_token_do_not_disclose_the_pending_row_of_another(auth):  # noqa: F811
    auth.admin_cli(*TRAIN_COMMAND, "--family=lda")
    lines = (EXAMPLES / "credit.csv").read_text().splitlines(keepends=True)

    for cli, row_count in [(auth.decide_cli, 1), (auth.train_cli, 1000)]:
        cli("decide", "credit", "-", "--policy=zero_one", stdin="".join(lines[: 1 + row_count]))

    result = json.loads(auth.train_cli("drift", "credit", "--json").stdout)["drift"]
    assert (result["rows"], result["score"]["rows"]) == ("1001", "1000")


def test_sampling_of_heavy_traffic_is_unbiased_by_row_index(trained_server):
    current = make_applicants(1024, seed=1)
    current["home"] = ["rent", "own", "own", "own"] * 256
    decide_rows(trained_server, {name: values * 64 for name, values in current.items()})

    result = get_drift(trained_server)

    assert result.rows == 65_536
    fractions = {each.level: each.share for each in find_shift(result, "home").bins}
    assert fractions["rent"] == pytest.approx(0.25, abs=0.03)


def test_only_successful_monitored_decisions_are_counted(trained_server):
    columns = make_applicants(10, seed=1)
    row = {name: values[0] for name, values in columns.items()}
    for method in ["Predict", "Explain", "GetDensity"]:
        call_rpc(trained_server, method, model="credit", row=row)
        call_rpc(trained_server, f"{method}Batch", model="credit", rows=make_table(**columns))
    call_rpc(trained_server, "Sample", model="credit", count=10)
    call_rpc(trained_server, "Decide", model="credit", row=row, policy="zero_one", unmonitored=True)
    with expect_rpc_error("INVALID_ARGUMENT"):
        decide_rows(trained_server, {**columns, "income": ["much"] * 10})
    assert get_drift(trained_server).rows == 0

    decision = {"model": "credit", "row": row, "policy": "zero_one"}
    call_rpc(trained_server, "Decide", **decision)
    list(
        get_stub(trained_server, "DecideStream")(
            iter([make_request("DecideStream", request=decision)] * 2)
        )
    )
    decide_rows(trained_server, columns)
    assert get_drift(trained_server).rows == 13


def test_reports_and_unmonitored_decisions_are_not_counted(cli, server):
    cli(*TRAIN_COMMAND, "--family=lda")
    cli("decide", "credit", EXAMPLES / "applicants.csv", "--policy=zero_one", "--unmonitored")
    cli("report", "credit", "--policy", EXAMPLES / "policy.json")

    assert scrape_metrics(server)['minrisk_calls_total{method="PredictBatch",code="OK"}'] > 0
    assert get_drift(server).rows == 0


def test_counts_persist_across_a_restart_and_are_exported_for_the_live_version(any_server):
    for _ in range(2):
        train_on_rows(any_server, make_applicants(2000, seed=0))
    decide_rows(any_server, make_applicants(1500, seed=1))
    decide_rows(any_server, make_applicants(1200, seed=2), model="credit@2")

    any_server.restart()

    labels = 'model="credit",version="1"'
    wait_until(lambda: f"minrisk_drift_rows{{{labels}}}" in scrape_metrics(any_server))
    psi_by_name = get_psi_by_name(get_drift(any_server))
    expected = {
        f"minrisk_drift_rows{{{labels}}}": 1500,
        f"minrisk_score_psi{{{labels}}}": psi_by_name.pop("score"),
        **{f'minrisk_feature_psi{{{labels},feature="{f}"}}': psi_by_name[f] for f in psi_by_name},
    }
    gauges = {
        name: value for name, value in scrape_metrics(any_server).items() if "version=" in name
    }
    assert gauges == pytest.approx(expected)
    assert get_drift(any_server, "credit@2").rows == 1200


def test_evicting_a_version_from_the_cache_loses_no_counts(start_server):
    server = start_server("--idle-model-memory=0")
    for _ in range(2):
        train_on_rows(server, make_applicants(200, seed=0))

    for _ in range(3):
        decide_rows(server, make_applicants(10, seed=1), model="credit@2")

    assert [get_drift(server, "credit@2").rows for _ in range(2)] == [30, 30]


def test_the_default_window_extends_only_until_it_has_enough_rows(any_server):
    train_on_rows(any_server, make_applicants(2000, seed=0))
    for row_count in [300, 700, 400]:
        any_server.run_sql("UPDATE drift_counts SET hour = hour - 100")
        decide_rows(any_server, make_applicants(row_count, seed=1))
        any_server.restart()

    assert get_drift(any_server).rows == 1100
    assert get_drift(any_server, hours=24).rows == 400
    assert get_drift(any_server, hours=720).rows == 1400
    with expect_rpc_error("INVALID_ARGUMENT", "720"):
        get_drift(any_server, hours=721)


def test_counts_expire_and_are_deleted_with_their_version(any_server):
    for _ in range(2):
        train_on_rows(any_server, make_applicants(200, seed=0))
    decide_rows(any_server, make_applicants(10, seed=1))
    assert get_drift(any_server).rows == 10
    for table_name in ["drift_counts", "pending_drift_counts"]:
        any_server.run_sql(f"UPDATE {table_name} SET hour = hour - 720")
    decide_rows(any_server, make_applicants(10, seed=1), model="credit@2")
    assert get_drift(any_server, "credit@2").rows == 10
    decide_rows(any_server, make_applicants(10, seed=1), model="credit@2")

    call_rpc(any_server, "DeleteVersion", model="credit", version=2)
    any_server.restart()

    for table_name in ["drift_counts", "pending_drift_counts"]:
        assert any_server.run_sql(f"SELECT COUNT(*) FROM {table_name}") == "0"


def has_drift_row_count(server, row_count):
    try:
        return get_drift(server).rows == row_count
    except grpc.RpcError:
        return False


def test_replica_counts_are_summed_including_decisions_during_an_outage(
    start_server, postgres, cluster
):
    first = start_server(registry=postgres)
    train_on_rows(first, make_applicants(200, seed=0))
    second = start_server(registry=postgres)
    decide_rows(first, make_applicants(100, seed=1))

    cluster.stop()
    decide_rows(second, make_applicants(20, seed=2))
    with expect_rpc_error("UNAVAILABLE"):
        get_drift(second)
    decide_rows(second, make_applicants(3, seed=3))
    cluster.start()

    wait_until(lambda: has_drift_row_count(first, 123))


def test_a_model_without_a_training_summary_is_served_but_drift_returns_an_error(server, cli):
    import_model(server, "credit", make_model())

    assert call_rpc(
        server, "Decide", model="credit", row={"income": 1}, losses=LENDING_POLICY
    ).action
    assert "credit@1: it has no summary of its training rows" in cli.get_error("drift", "credit")


def test_the_cli_interprets_each_psi_and_reports_the_shifted_bin(trained_server, cli):
    current = make_applicants(2000, seed=1)
    decide_rows(trained_server, {**current, "home": ["boat"] * 400 + current["home"][400:]})

    score, home, *others = cli.get_rows("drift", "credit")

    assert score["of"] == "(score)"
    assert (home["of"], home["reading"]) == ("home", "large shift")
    assert home["where"] == "unseen levels: 20.0% of rows, was 0.0%"
    assert {(row["reading"], row["where"]) for row in others} == {("stable", "")}
    assert json.loads(cli("drift", "credit", "--json").stdout)["drift"]["rows"] == "2000"


def test_drift_of_a_file_matches_drift_of_its_decisions_and_is_not_counted(trained_server, cli):
    current = make_applicants(2000, seed=1)
    lines = [current.keys(), *zip(*current.values(), strict=True)]
    text = "".join(",".join(map(str, line)).replace("None", "") + "\n" for line in lines)

    from_file = cli.get_rows("drift", "credit", cli.write_file("now.csv", text))

    assert get_drift(trained_server).rows == 0
    cli("decide", "credit", "now.csv", "--policy=zero_one")
    assert from_file == cli.get_rows("drift", "credit")
    assert "2002" in cli.get_error(
        "drift", "credit", cli.write_file("bad.csv", text + "bad,x,1,1,own,1\n")
    )


def test_a_repeated_or_rejected_logged_call_is_not_counted(server):
    train_on_rows(server, make_applicants(1000, seed=0))
    call_rpc(server, "SetLogging", model="credit", enabled=True, retention="86400s")
    applicants = make_applicants(300, seed=1)

    decide_rows(server, applicants, request_id="run")
    decide_rows(server, applicants, request_id="run")
    with expect_rpc_error("ALREADY_EXISTS"):
        decide_rows(server, make_applicants(300, seed=2), request_id="run")

    assert get_drift(server).rows == 300
