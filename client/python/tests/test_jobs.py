"""Training and evaluation."""

import asyncio

import grpc
import numpy as np
import pandas as pd
import pytest
from conftest import EXAMPLES

import minrisk
from minrisk import _jobs, _tables, _wire
from minrisk.v1 import training_pb2, training_pb2_grpc

SLOW_OPTIONS = {"label": "outcome", "family": "gmm", "settings": {"components": 6, "starts": 6}}
NON_CONVERGING_OPTIONS = SLOW_OPTIONS | {
    "settings": {"components": 32, "max_iterations": 100_000, "tolerance": 0}
}


def call_on_first_update(monkeypatch, callback):
    """Calls `callback` on the first progress update of a job."""
    pending = [callback]

    def handle_update(*_, **__):
        if pending:
            pending.pop()()

    monkeypatch.setattr(_jobs.tqdm, "set_description_str", handle_update)


def get_latest_job(client):
    stub = training_pb2_grpc.TrainingServiceStub(client.channel)
    return stub.ListJobs(training_pb2.ListJobsRequest()).jobs[0]


def test_a_frame_and_its_csv_file_train_the_same_model(client, server, name):
    ignored = [f"--ignore={column}" for column in ("application_id", "applied_on", "sex")]
    server.run_cli("train", name, EXAMPLES / "credit.csv", "--label=outcome", *ignored)
    assert client.export_model(name)["scorecard"] == client.export_model("credit")["scorecard"]


def test_training_logs_automatically_dropped_columns(client, name, loans, caplog):
    frame = loans[["amount", "income", "sex", "outcome"]].assign(branch="north")
    options = {"label": "outcome", "family": "naive_bayes", "audit": ["sex"]}
    client.train(name, frame, ignore=["branch"], **options)
    assert caplog.messages == []
    version = client.train(name, frame, **options)
    [warning] = caplog.messages
    assert "did not use the columns ['branch']" in warning
    assert '"branch" is not used: it is constant.' in version.outline.training.notes


def test_training_uploads_chunks_shows_progress_and_promotes_on_request(
    client, name, loans, capsys
):
    frame = pd.concat([loans] * 5)
    options = {"label": "outcome", "family": "naive_bayes", "textbook": True}
    version = client.train(name, frame, progress=True, **options)
    assert version.outline.training.rows == len(frame) > 8192
    assert "100%" in capsys.readouterr().err
    assert list(client.train(name, loans, **options).aliases) == []
    assert list(client.train(name, loans, promote=True, **options).aliases) == ["live"]
    assert capsys.readouterr().err == ""


def test_training_infers_feature_types_from_dtypes(client, name):
    numbers = np.arange(200)
    frame = pd.DataFrame(
        {
            0: numbers % 2 * 1_000_000,
            1: pd.array(numbers % 7, dtype="Int64"),
            "region": pd.Categorical(numbers % 3),
            "owner": numbers % 5 == 0,
            "day": pd.Timestamp("2024-01-01 09:30:00.25", tz="UTC")
            + pd.to_timedelta(numbers % 4, "D"),
            "notes": [[number] for number in numbers],
        }
    )
    metadata = client.train(name, frame, label=0, ignore=["notes"], family="naive_bayes").outline
    assert list(metadata.classes) == ["0", "1000000"]
    assert {feature.name: list(feature.category.levels) for feature in metadata.features} == {
        "1": [],
        "owner": ["false", "true"],
        "region": ["0", "1", "2"],
    }


def test_a_job_error_message_has_the_index_label(client, name, loans):
    frame = loans.astype({"income": object})
    frame.loc["A00017", "income"] = "much"
    with pytest.raises(minrisk.Error, match="""row 'A00017', column "income": "much" is not"""):
        client.train(name, frame, label="outcome")
    with pytest.raises(minrisk.Error, match='no column "incom"'):
        client.train(name, loans, label="outcome", ignore=["incom"])
    with pytest.raises(minrisk.Error, match="INVALID_ARGUMENT"):
        client.train(name, loans[:0], label="outcome")


def test_a_failed_training_job_has_cells_with_index_labels(client, name, loans):
    frame = loans.astype({"income": object})
    frame.loc["A00017", "income"] = "much"
    with pytest.raises(minrisk.Error) as raised:
        client.train(name, frame, label="outcome")
    [cell] = raised.value.cells
    assert (cell.row, cell.column) == ("A00017", "income")
    assert cell.description.startswith("row 'A00017', ")
    assert cell.description in raised.value.message.splitlines()


def test_evaluation_returns_the_log_loss_of_the_predicted_posteriors(client, loans):
    predictions = client.predict("credit", loans)
    expected = -np.log(predictions.p_bad.where(loans.outcome == "bad", predictions.p_good)).mean()
    evaluation = client.evaluate("credit", loans, policy="by_amount", against="mixture")
    assert [assessment.model for assessment in evaluation.assessments] == ["credit@1", "mixture@1"]
    assert evaluation.assessments[0].metrics.log_loss == pytest.approx(expected)
    assert evaluation.policy_revision == 1


def test_evaluation_orders_rows_by_a_column_of_timestamps(client, loans):
    dated = loans.assign(applied_on=pd.to_datetime(loans.applied_on) + pd.Timedelta("9h"))
    by_text, by_timestamp = (
        client.evaluate("mixture", frame, time="applied_on").assessments[0].metrics
        for frame in (loans, dated)
    )
    assert by_text == by_timestamp
    assert by_text.rows < len(loans) / 4


def test_training_completes_after_a_server_crash(start_server, loans, monkeypatch):
    server = start_server()
    call_on_first_update(monkeypatch, lambda: (server.kill(), server.start()))
    original_process = server.process
    with minrisk.Client(server.address) as client:
        assert client.train("credit", loans[:1000], **SLOW_OPTIONS).number == 1
    assert server.process is not original_process


def test_wait_resumes_a_job_after_a_server_outage(start_server, loans, monkeypatch):
    server = start_server()
    call_on_first_update(monkeypatch, server.kill)
    with minrisk.Client(server.address, timeout=5) as client:
        with pytest.raises(minrisk.Error, match=r"call wait\(1\) to resume") as raised:
            client.train("credit", loans[:1000], **SLOW_OPTIONS)
        assert raised.value.code is grpc.StatusCode.UNAVAILABLE
    server.start()
    with minrisk.Client(server.address) as client:
        assert client.wait(1).version == 1


def test_an_interrupt_cancels_the_job(client, name, loans, monkeypatch):
    def raise_interrupt():
        raise KeyboardInterrupt

    call_on_first_update(monkeypatch, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        client.train(name, loans, **NON_CONVERGING_OPTIONS)
    with pytest.raises(minrisk.Error, match="was cancelled"):
        client.wait(get_latest_job(client).id)


def test_cancelling_a_task_cancels_its_job(client, server, name, loans, monkeypatch):
    async def main():
        call_on_first_update(monkeypatch, asyncio.current_task().cancel)
        async with minrisk.AsyncClient(server.address) as async_client:
            await async_client.train(name, loans, **NON_CONVERGING_OPTIONS)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    with pytest.raises(minrisk.Error, match="was cancelled"):
        client.wait(get_latest_job(client).id)


def test_a_frame_over_the_upload_limit_is_rejected_at_its_first_chunk(
    client, name, loans, monkeypatch
):
    [chunk] = _tables.FrameEncoder(loans, set(loans), label="outcome").encode_chunks()
    chunk_count = (2 << 30) // _wire.count_bytes(chunk.table) + 1
    # The server would reject the first chunk, which has no columns, with another error.
    chunks = [_tables.Chunk(0, 0, []), *[chunk] * chunk_count]
    monkeypatch.setattr(_tables.FrameEncoder, "encode_chunks", lambda _: iter(chunks))

    with pytest.raises(minrisk.Error, match="limit of 2048 MiB"):
        client.train(name, loans, label="outcome")
