"""The client's methods. Modules that require pandas are imported lazily."""

# inspect.signature would evaluate the annotations, and pandas is imported only for type checking.
from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, Unpack, cast, overload

import grpc
from google.protobuf.message import Message

from minrisk import _jobs
from minrisk._channel import RequestIdChannel
from minrisk._options import (
    DecideOptions,
    EvaluateOptions,
    ExplainOptions,
    Json,
    PredictOptions,
    TrainOptions,
    build_request,
    generate_request_id,
    make_policy_fields,
)
from minrisk._results import Decision, Prediction, to_decision, to_prediction
from minrisk._settings import Endpoint, Settings
from minrisk._transport import AsyncTransport, Transport
from minrisk._values import Row, to_struct
from minrisk.v1 import inference_pb2 as inference
from minrisk.v1 import registry_pb2 as registry
from minrisk.v1 import training_pb2 as training
from minrisk.v1.evaluation_pb2 import Evaluation

if TYPE_CHECKING:
    from pandas import DataFrame

_IMPORT_CHUNK_BYTES = 1 << 20


class AsyncClient:
    """A connection to a minrisk server, for asyncio, bound to the first loop that uses it.

    A `model` is "credit" (its live version), "credit@3" or "credit@alias". `rows` is a dict (one
    row) or a pandas frame, whose result is a frame with the same index. Failures raise `Error`.
    """

    _transport_type: type[Transport] = AsyncTransport

    def __init__(self, server: str | None = None, **settings: Unpack[Settings]) -> None:
        self._transport = self._transport_type(Endpoint(server, settings))

    @property
    def channel(self) -> grpc.aio.Channel:
        """The channel for the stubs in `minrisk.v1`, whose calls also need `metadata`.

        It fills in an empty `request_id`, so that retries are safe.
        """
        return cast(grpc.aio.Channel, RequestIdChannel(self._transport.channel))

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        """The gRPC metadata that contains the token."""
        return self._transport.endpoint.metadata

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _call_with_row[Response: Message](
        self, response_type: type[Response], request: Any, row: Row
    ) -> Response:
        request.row.CopyFrom(to_struct(row))
        return await self._transport.call_unary(response_type, request)

    @overload
    async def decide(
        self, model: str, rows: Row, *, policy: str | Json, **options: Unpack[DecideOptions]
    ) -> Decision: ...
    @overload
    async def decide(
        self, model: str, rows: DataFrame, *, policy: str | Json, **options: Unpack[DecideOptions]
    ) -> DataFrame: ...
    async def decide(self, model: str, rows: Any, *, policy: str | Json, **options: Any) -> Any:
        """Returns the action of minimum expected loss. `policy` is a policy or its stored name."""
        fields = {"model": model, **make_policy_fields(policy), **options}
        if isinstance(rows, Mapping):
            request = build_request(inference.DecideRequest, fields)
            return to_decision(await self._call_with_row(inference.DecideResponse, request, rows))
        from minrisk import _batches

        batch_request = build_request(inference.DecideBatchRequest, fields)
        return await _batches.decide_frame(self._transport, batch_request, rows)

    @overload
    async def predict(
        self, model: str, rows: Row, **options: Unpack[PredictOptions]
    ) -> Prediction: ...
    @overload
    async def predict(
        self, model: str, rows: DataFrame, **options: Unpack[PredictOptions]
    ) -> DataFrame: ...
    async def predict(self, model: str, rows: Any, **options: Any) -> Any:
        """Returns the posterior probability of each class."""
        fields = {"model": model, **options}
        if isinstance(rows, Mapping):
            request = build_request(inference.PredictRequest, fields)
            return to_prediction(
                await self._call_with_row(inference.PredictResponse, request, rows)
            )
        from minrisk import _batches

        batch_request = build_request(inference.PredictBatchRequest, fields)
        return await _batches.predict_frame(self._transport, batch_request, rows)

    @overload
    async def explain(
        self, model: str, rows: Row, **options: Unpack[ExplainOptions]
    ) -> inference.ExplainResponse: ...
    @overload
    async def explain(
        self, model: str, rows: DataFrame, **options: Unpack[ExplainOptions]
    ) -> DataFrame: ...
    async def explain(self, model: str, rows: Any, **options: Any) -> Any:
        """Returns each feature's contribution to the log-odds."""
        fields = {"model": model, **options}
        if isinstance(rows, Mapping):
            request = build_request(inference.ExplainRequest, fields)
            return await self._call_with_row(inference.ExplainResponse, request, rows)
        from minrisk import _batches

        batch_request = build_request(inference.ExplainBatchRequest, fields)
        return await _batches.explain_frame(self._transport, batch_request, rows)

    @overload
    async def density(self, model: str, rows: Row) -> inference.GetDensityResponse: ...
    @overload
    async def density(self, model: str, rows: DataFrame) -> DataFrame: ...
    async def density(self, model: str, rows: Any) -> Any:
        """Returns each class's log-density and the log-evidence."""
        if isinstance(rows, Mapping):
            request = inference.GetDensityRequest(model=model)
            return await self._call_with_row(inference.GetDensityResponse, request, rows)
        from minrisk import _batches

        batch_request = inference.GetDensityBatchRequest(model=model)
        return await _batches.get_frame_densities(self._transport, batch_request, rows)

    async def sample(
        self, model: str, count: int, *, seed: int = 0, class_name: str = ""
    ) -> DataFrame:
        """Returns `count` rows sampled from `class_name`, or by default from the class mixture."""
        from minrisk import _batches

        request = inference.SampleRequest(model=model, seed=seed, class_name=class_name)
        return await _batches.sample_frame(self._transport, request, count)

    async def train(
        self,
        model: str,
        frame: DataFrame,
        *,
        promote: bool = False,
        progress: bool | None = None,
        **options: Unpack[TrainOptions],
    ) -> registry.Version:
        """Trains a new version. Without `promote`, only a model's first version becomes live."""
        from minrisk import _tables

        fields = {"model": model, "promote": promote, "options": options}
        request = build_request(training.TrainRequest, fields)
        encoder = _tables.make_training_encoder(frame, request.options)
        job = await _jobs.run_job(
            self._transport, training.TrainResponse, request, encoder, progress
        )
        version = await self.version(f"{model}@{job.version}")
        _tables.log_unused_columns(frame, version.outline)
        return version

    async def evaluate(
        self,
        model: str,
        frame: DataFrame,
        *,
        policy: str | Json | None = None,
        against: str = "",
        progress: bool | None = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        """Evaluates `model` on labelled rows, and compares it with `against` if that is set."""
        from minrisk import _batches

        fields = {"model": model, "against": against, "options": options}
        request = build_request(training.EvaluateRequest, {**fields, **make_policy_fields(policy)})
        encoder = await _batches.make_evaluation_encoder(self._transport, request, frame)
        job = await _jobs.run_job(
            self._transport, training.EvaluateResponse, request, encoder, progress
        )
        return job.evaluation

    async def wait(self, job_id: int, *, progress: bool | None = None) -> training.Job:
        """Returns the job once it succeeds, or raises its error."""
        return await _jobs.wait_for_job(self._transport, job_id, progress)

    async def version(self, model: str) -> registry.Version:
        """Returns a version's number, aliases, classes, features and training summary."""
        request = registry.GetVersionRequest(model=model)
        return (await self._transport.call_unary(registry.GetVersionResponse, request)).version

    async def promote(
        self,
        model: str,
        version: int,
        *,
        alias: str = "live",
        expected_version: int | None = None,
        force: bool = False,
        request_id: str = "",
    ) -> registry.AliasMove:
        """Points `alias` at `version`. `force` skips the compatibility check."""
        request = registry.PromoteRequest(
            model=model,
            version=version,
            alias=alias,
            expected_version=expected_version,
            force=force,
            request_id=request_id or generate_request_id(),
        )
        return (await self._transport.call_unary(registry.PromoteResponse, request)).move

    async def rollback(
        self,
        model: str,
        *,
        alias: str = "live",
        expected_version: int | None = None,
        force: bool = False,
        request_id: str = "",
    ) -> registry.AliasMove:
        """Undoes the alias's latest promotion. `force` skips the compatibility check."""
        request = registry.RollbackRequest(
            model=model,
            alias=alias,
            expected_version=expected_version,
            force=force,
            request_id=request_id or generate_request_id(),
        )
        return (await self._transport.call_unary(registry.RollbackResponse, request)).move

    async def put_policy(
        self, name: str, policy: Json, *, force: bool = False
    ) -> registry.PolicyRevision:
        """Stores the next revision, unless it equals the latest. `force` is as for `rollback`."""
        request = build_request(
            registry.PutPolicyRequest, {"name": name, "policy": policy, "force": force}
        )
        return (await self._transport.call_unary(registry.PutPolicyResponse, request)).revision

    async def export_model(self, model: str) -> dict[str, Any]:
        """Returns a version's serialized model, as parsed JSON."""
        request = registry.ExportModelRequest(model=model)
        chunks = self._transport.receive_stream(registry.ExportModelResponse, request)
        serialized_model: dict[str, Any] = json.loads(
            b"".join([chunk.json async for chunk in chunks])
        )
        return serialized_model

    async def import_model(
        self, model: str, stored: Json, *, request_id: str = ""
    ) -> registry.Version:
        """Creates a version from the result of `export_model` or `minrisk.sklearn.convert`."""
        json_bytes = json.dumps(stored).encode()
        request_id = request_id or generate_request_id()
        chunks = (
            registry.ImportModelRequest(
                model=model,
                request_id=request_id,
                total_bytes=len(json_bytes),
                json=json_bytes[start : start + _IMPORT_CHUNK_BYTES],
            ).SerializeToString()
            for start in range(0, len(json_bytes), _IMPORT_CHUNK_BYTES)
        )
        return (await self._transport.send_stream(registry.ImportModelResponse, chunks)).version
