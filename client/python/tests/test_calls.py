"""Single-row calls, registry calls and the asyncio client."""

import asyncio
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pandas as pd
import pytest

import minrisk
from minrisk.v1 import inference_pb2, inference_pb2_grpc


@pytest.fixture
def row(applicants):
    return applicants.loc["B00003"].to_dict()


def test_a_decision_has_the_risks_that_its_posterior_implies(client, row):
    decision = client.decide("credit", row, policy="lending")
    good, bad = decision.posterior["good"], decision.posterior["bad"]
    assert decision.action == "reject"
    assert decision.risks["approve"] == pytest.approx(-1000 * good + 5000 * bad)
    assert decision.score == pytest.approx(600 + 20 * np.log2(good / bad / 50))
    assert (decision.model_version, decision.policy_revision) == (1, 1)
    assert (decision.flags, decision.reasons, decision.decision_id) == ((), (), None)


def test_a_decision_has_reasons_advice_and_flags(client, row):
    reasons = client.decide("credit", row, policy="by_amount", with_reasons=True).reasons
    assert str(reasons[0]) == f"{reasons[0].code}: {reasons[0].text}"
    assert reasons[0].push > reasons[1].push > 0
    del row["bureau_score"], row["late_payments"]
    row["purpose"] = "yacht"
    decision = client.decide("credit", row, policy="by_amount", unfetched=["bureau"])
    assert [(advice.source, advice.price) for advice in decision.advice] == [("bureau", 25)]
    assert (decision.action, decision.flags) == ("refer", ("unseen_category",))


def test_single_row_explanation_and_density_match_the_batch_results(client, applicants, row):
    contrast = {"class_name": "good", "versus": "bad"}
    explanation = client.explain("credit", row, contrast=contrast).explanation
    assert -explanation.log_odds == pytest.approx(
        client.explain("credit", applicants).log_odds.iloc[2]
    )
    evidence = client.density("mixture", applicants).log_evidence.iloc[2]
    assert client.density("mixture", row).log_evidence == pytest.approx(evidence)


def test_numpy_scalars_are_unwrapped_and_unused_fields_are_ignored(client, row):
    wrapped = {key: np.array([value])[0] for key, value in row.items()}
    wrapped |= {"history": [{"late": 1}], 5: np.datetime64("2024-01-01", "ns"), "raw": np.ones(2)}
    priors = {"good": np.float32(0.5), np.str_("bad"): np.float64(0.5)}
    expected = client.predict("credit", row, priors={"good": 0.5, "bad": 0.5})
    assert (
        client.predict("credit", wrapped, priors=priors)
        == expected
        != client.predict("credit", row)
    )


@pytest.mark.parametrize("value", ["52,000", [1], float("inf")])
def test_an_invalid_value_raises_a_picklable_error_with_its_field(client, row, value):
    with pytest.raises(minrisk.Error, match=r'^INVALID_ARGUMENT: column "income"') as raised:
        client.predict("credit", row | {"income": value})
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.cells == (minrisk.BadCell(None, "income", error.message),)


def test_an_unknown_option_is_rejected(client, row):
    with pytest.raises(minrisk.Error, match='no field named "prior"'):
        client.predict("credit", row, prior={})


def test_an_exported_model_is_imported_promoted_and_rolled_back(client, name, row):
    assert client.import_model(name, client.export_model("credit")).number == 1
    assert client.import_model(name, client.export_model("mixture")).number == 2
    assert client.predict(name, row) == client.predict("credit", row)
    with pytest.raises(minrisk.Error) as raised:
        client.promote(name, 2, expected_version=0)
    assert raised.value.code is grpc.StatusCode.ABORTED
    assert client.promote(name, 2, expected_version=1).to_version == 2
    assert client.predict(name, row).posterior == client.predict("mixture", row).posterior
    assert client.rollback(name).to_version == client.version(name).number == 1


def test_streams_that_fail_raise_the_same_error_type(client, name):
    with pytest.raises(minrisk.Error, match="NOT_FOUND"):
        client.export_model(name)
    with pytest.raises(minrisk.Error, match="format_version"):
        client.import_model(name, {})


def test_the_raw_stubs_share_the_connection(client, row):
    message = inference_pb2.DecideStreamRequest(request={"model": "credit", "policy": "lending"})
    message.request.row.update(row)
    stub = inference_pb2_grpc.InferenceServiceStub(client.channel)
    responses = stub.DecideStream(iter([message] * 2), metadata=client.metadata)
    assert [item.response.action for item in responses] == ["reject"] * 2


def test_threads_share_a_client(client, applicants):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: client.predict("credit", applicants), range(16)))
    assert all(result.equals(results[0]) for result in results)


def test_both_clients_have_the_same_method_signatures():
    for method_name, method in inspect.getmembers(minrisk.AsyncClient, inspect.iscoroutinefunction):
        if not method_name.startswith("_"):
            assert inspect.signature(getattr(minrisk.Client, method_name)) == inspect.signature(
                method
            )


def test_the_async_client_returns_the_same_results(client, server, name, loans, row):
    frame = pd.concat([loans] * 5)
    created_outside_loop = minrisk.AsyncClient(server.address)

    async def main():
        async with created_outside_loop as async_client:
            await async_client.train(name, loans, label="outcome", family="lda")
            await async_client.import_model(name, await async_client.export_model("credit"))
            with pytest.raises(minrisk.Error, match='column "income"') as raised:
                await async_client.predict(name + "@2", frame.assign(income="much"))
            assert raised.value.cells[0].row == "A00001"
            return await asyncio.gather(
                async_client.decide("credit", row, policy="lending"),
                async_client.decide("credit", frame, policy="lending"),
            )

    decision, decisions = asyncio.run(main())
    assert decision == client.decide("credit", row, policy="lending")
    pd.testing.assert_frame_equal(decisions, client.decide("credit", frame, policy="lending"))


def test_the_blocking_client_works_inside_a_running_loop_as_in_a_notebook(client, row):
    async def run_notebook_cell():
        return client.decide("credit", row, policy="lending")

    assert asyncio.run(run_notebook_cell()).action == "reject"
