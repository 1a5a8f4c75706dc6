"""Shadow scoring of the live version's requests by the version with the alias `challenger`."""

import re

import pytest
from api_client import (
    LENDING_POLICY,
    call_rpc,
    get_stub,
    import_model,
    make_loans,
    make_model,
    make_request,
    make_table,
    scrape_metrics,
    train_model,
    wait_until,
)

ROW = {"income": 1}


def get_outcome_counts(server):
    series = r'minrisk_challenger_rows_total\{model="credit",outcome="(\w+)"\}'
    counts_by_match = {
        re.fullmatch(series, name): row_count for name, row_count in scrape_metrics(server).items()
    }
    return {match[1]: row_count for match, row_count in counts_by_match.items() if match}


def wait_for_outcome_counts(server, row_count):
    wait_until(lambda: sum(get_outcome_counts(server).values()) >= row_count)
    return get_outcome_counts(server)


def promote_challenger(server, version=2):
    call_rpc(server, "Promote", model="credit", version=version, alias="challenger", force=True)


def import_live_and_challenger(server, live, challenger):
    import_model(server, "credit", live)
    import_model(server, "credit", challenger)
    promote_challenger(server)


def decide_row(server, **fields):
    fields = {"model": "credit", "row": ROW, "losses": LENDING_POLICY, **fields}
    return call_rpc(server, "Decide", **{name: value for name, value in fields.items() if value})


@pytest.mark.parametrize("sources", [[], [{"name": "registry", "price": 1, "features": ["home"]}]])
def test_rows_are_counted_as_disagreed_when_the_versions_select_different_actions(server, sources):
    train_model(server, options={"family": "lda"})
    train_model(server, options={"family": "lda"}, rows=make_table(**make_loans(30, seed=1)))
    call_rpc(server, "PutPolicy", name="lending", policy={**LENDING_POLICY, "sources": sources})
    promote_challenger(server)
    fields = {"rows": make_table(**make_loans(600, seed=2)), "policy": "lending"}
    fields["unfetched"] = [source["name"] for source in sources]

    challenger_codes = call_rpc(server, "DecideBatch", model="credit@2", **fields).actions.codes
    live_codes = call_rpc(server, "DecideBatch", model="credit@1", **fields).actions.codes

    disagreement_count = sum(a != b for a, b in zip(live_codes, challenger_codes, strict=True))
    assert 0 < disagreement_count < 600
    assert wait_for_outcome_counts(server, 600) == {
        "agreed": 600 - disagreement_count,
        "disagreed": disagreement_count,
    }


def test_the_challenger_affects_neither_the_response_nor_action_counters(server):
    import_live_and_challenger(server, make_model(p_bad=0.01), make_model(p_bad=0.5))

    response = decide_row(server)

    assert (response.action, response.model_version) == ("approve", 1)
    assert wait_for_outcome_counts(server, 1) == {"disagreed": 1}
    assert [
        row_count for name, row_count in scrape_metrics(server).items() if "actions_total" in name
    ] == [1]


def test_the_challenger_uses_the_priors_and_policy_revision_of_the_decision(server):
    import_live_and_challenger(server, make_model(p_bad=0.01), make_model(p_bad=0.5))
    call_rpc(server, "PutPolicy", name="lending", policy=LENDING_POLICY)

    decide_row(server, losses=None, policy="lending", priors={"good": 0.99, "bad": 0.01})
    renamed = [{**action, "name": action["name"].upper()} for action in LENDING_POLICY["actions"]]
    call_rpc(server, "PutPolicy", name="lending", policy={"actions": renamed})

    assert wait_for_outcome_counts(server, 1) == {"agreed": 1}


def test_versions_that_order_their_classes_differently_can_agree(server):
    import_live_and_challenger(
        server, make_model(p_bad=0.2), make_model(p_bad=0.8, classes=("bad", "good"))
    )

    decide_row(server, losses=None, policy="zero_one")

    assert wait_for_outcome_counts(server, 1) == {"agreed": 1}


def test_a_challenger_with_a_missing_feature_fails_without_affecting_the_response(server):
    import_live_and_challenger(server, make_model(), make_model(feature="age"))

    assert decide_row(server).action == "reject"
    assert wait_for_outcome_counts(server, 1) == {"failed": 1}


def test_predictions_and_unmonitored_decisions_are_not_shadowed(server):
    import_live_and_challenger(server, make_model(p_bad=0.01), make_model(p_bad=0.5))

    call_rpc(server, "Predict", model="credit", row=ROW)
    decide_row(server, unmonitored=True)
    decide_row(server, priors={"good": 0.5, "bad": 0.5})

    assert wait_for_outcome_counts(server, 1) == {"agreed": 1}


def test_a_request_over_the_queue_capacity_is_shed_and_capacity_is_released(server):
    import_live_and_challenger(server, make_model(), make_model())
    batch = make_request(
        "DecideBatch", model="credit", rows=make_table(income=[1, 2]), losses=LENDING_POLICY
    )
    padding = batch.rows.columns.add(name="note").texts
    padding.codes.extend([0, 0])

    for size_mib, row_count in [(33, 2), (12, 4), (12, 6), (12, 8)]:
        padding.dictionary[:] = ["x" * (size_mib << 20)]
        assert len(get_stub(server, "DecideBatch")(batch).actions.codes) == 2
        wait_for_outcome_counts(server, row_count)

    assert get_outcome_counts(server) == {"shed": 2, "agreed": 6}


def test_a_slow_challenger_is_cancelled_when_its_alias_is_deleted(server):
    train_model(server, options={"family": "lda"})
    options = {"family": "parzen", "settings": {"width": 1}}
    train_model(server, options=options, rows=make_table(**make_loans(20_000)))
    promote_challenger(server)
    batch = make_request(
        "DecideBatch", model="credit", policy="zero_one", rows=make_table(income=[50.0])
    )
    batch.rows.columns[0].numbers.values[:] = [50.0] * 60_000
    batch.rows.columns.add(name="home").numbers.values[:] = [float("nan")] * 60_000

    get_stub(server, "DecideBatch")(batch)
    call_rpc(server, "DeleteAlias", model="credit", alias="challenger")

    assert wait_for_outcome_counts(server, 60_000) == {"shed": 60_000}
