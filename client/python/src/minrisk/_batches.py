"""Batch calls on frames. All chunks use one pinned version, and their calls are pipelined."""

import copy
from collections import deque
from collections.abc import Callable, Collection, Iterable
from itertools import islice

import grpc
import pandas as pd
from google.protobuf.message import Message

from minrisk import _columns
from minrisk._errors import Error, relabel_error_rows
from minrisk._tables import MAX_CHUNK_ROWS, Chunk, FrameEncoder, get_column_names
from minrisk._transport import PendingCall, Transport
from minrisk.v1 import decision_log_pb2, registry_pb2
from minrisk.v1 import inference_pb2 as api
from minrisk.v1.model_pb2 import Model
from minrisk.v1.policy_pb2 import Policy
from minrisk.v1.training_pb2 import EvaluateRequest

BatchRequest = (
    api.PredictBatchRequest
    | api.DecideBatchRequest
    | api.ExplainBatchRequest
    | api.GetDensityBatchRequest
)

_MAX_CHUNKS_IN_FLIGHT = 3
# Smaller, so that a model that scans its training rows for each input row meets the deadline.
_MAX_SCAN_CHUNK_ROWS = 512


def _is_too_large(error: Error, row_count: int) -> bool:
    """Whether the server rejected a chunk for its size, which the client cannot predict."""
    return error.code is grpc.StatusCode.RESOURCE_EXHAUSTED and row_count > 1


def _should_bisect(error: Error, row_count: int) -> bool:
    """A retried call may have logged the first half, which has the same request id."""
    is_duplicate_id = error.code is grpc.StatusCode.ALREADY_EXISTS and row_count > 1
    return is_duplicate_id or _is_too_large(error, row_count)


class _ChunkPipeline[Response: Message]:
    def __init__(
        self,
        transport: Transport,
        response_type: type[Response],
        request: BatchRequest,
        encoder: FrameEncoder,
    ) -> None:
        self._transport = transport
        self._response_type = response_type
        self._request = request
        self._encoder = encoder

    def _start_call(self, chunk: Chunk) -> tuple[Chunk, PendingCall]:
        request = copy.deepcopy(self._request)
        if isinstance(request, api.DecideBatchRequest) and chunk.start > 0:
            request.request_id += f"-{chunk.start}"
        return chunk, self._transport.start_call(
            self._response_type, chunk.serialize_request(request)
        )

    async def send_chunks(
        self, chunks: Iterable[Chunk], on_response: Callable[[Response], None]
    ) -> None:
        """Passes each chunk's response to `on_response`, in order."""
        calls = map(self._start_call, chunks)
        in_flight: deque[tuple[Chunk, PendingCall]] = deque()
        try:
            while True:
                in_flight.extend(islice(calls, _MAX_CHUNKS_IN_FLIGHT - len(in_flight)))
                if not in_flight:
                    return
                chunk, call = in_flight[0]
                try:
                    on_response(await self._transport.get_result(self._response_type, call))
                except Error as error:
                    if not _should_bisect(error, chunk.stop - chunk.start):
                        raise
                    await self.send_chunks(self._encoder.bisect_chunk(chunk), on_response)
                in_flight.popleft()
        finally:
            for _, call in in_flight:
                call.cancel()


async def _pin_version(transport: Transport, model: str) -> tuple[str, registry_pb2.Version]:
    lookup_request = registry_pb2.GetVersionRequest(model=model)
    version = (await transport.call_unary(registry_pb2.GetVersionResponse, lookup_request)).version
    return f"{version.model}@{version.number}", version


async def _pin_policy(
    transport: Transport, request: api.DecideBatchRequest | EvaluateRequest
) -> Policy:
    if request.policy in ("", "zero_one"):
        return request.losses
    lookup_request = registry_pb2.GetPolicyRequest(policy=request.policy)
    revision = (await transport.call_unary(registry_pb2.GetPolicyResponse, lookup_request)).revision
    request.policy = f"{revision.name}@{revision.revision}"
    return revision.policy


def _get_loss_fields(policy: Policy) -> set[str]:
    losses = (loss.struct_value for action in policy.actions for loss in action.loss.values())
    return {loss.fields["field"].string_value for loss in losses if "field" in loss.fields}


def _get_numeric_features(metadata: Model) -> set[str]:
    return {feature.name for feature in metadata.features if feature.HasField("number")}


async def _is_logged(transport: Transport, model: str) -> bool:
    request = decision_log_pb2.GetLoggingRequest(model=model)
    response = await transport.call_unary(decision_log_pb2.GetLoggingResponse, request)
    return response.logging.enabled


def _add_identifiers(frame: pd.DataFrame, metadata: Model) -> tuple[pd.DataFrame, set[str]]:
    """Returns `frame` with its named index levels as columns, and its identifiers' names."""
    columns = set(get_column_names(frame))
    levels = {
        str(name): frame.index.get_level_values(level)
        for level, name in enumerate(frame.index.names)
        if name is not None and str(name) not in columns
    }
    frame = frame.copy(deep=False)
    for name, values in levels.items():
        frame[name] = values
    return frame, {*levels, *columns.intersection(metadata.training.identifiers)}


async def _score_frame[Response: Message](
    transport: Transport,
    response_type: type[Response],
    request: BatchRequest,
    frame: pd.DataFrame,
    extract_groups: Callable[[Response, Model], _columns.Groups],
    loss_fields: Collection[str] = (),
    withheld_features: Collection[str] = (),
) -> pd.DataFrame:
    """Sends the model's features except `withheld_features`, and the numeric `loss_fields`."""
    frame_columns = set(get_column_names(frame))
    request.model, version = await _pin_version(transport, request.model)
    features = version.outline.features
    required_columns = {feature.name for feature in features}.difference(withheld_features).union(
        loss_fields
    )
    is_logged = isinstance(request, api.DecideBatchRequest) and await _is_logged(
        transport, version.model
    )
    if not required_columns <= frame_columns:
        # The server will reject the request. It needs all column names to report a misspelling.
        frame, required_columns = frame.iloc[:0], frame_columns
    elif is_logged:
        frame, identifiers = _add_identifiers(frame, version.outline)
        required_columns |= identifiers
    encoder = FrameEncoder(frame, required_columns, _get_numeric_features(version.outline))

    results: list[_columns.Columns] = []
    max_chunk_rows = _MAX_SCAN_CHUNK_ROWS if version.contains_rows else MAX_CHUNK_ROWS
    with relabel_error_rows(encoder.get_row_label):
        if is_logged:
            # Every chunk is validated first, so that a frame with an invalid cell logs nothing.
            validation_request = api.DecideBatchRequest.FromString(request.SerializeToString())
            validation_request.validate_only = True
            pipeline = _ChunkPipeline(transport, response_type, validation_request, encoder)
            await pipeline.send_chunks(encoder.encode_chunks(max_chunk_rows), lambda _: None)
        await _ChunkPipeline(transport, response_type, request, encoder).send_chunks(
            encoder.encode_chunks(max_chunk_rows),
            lambda response: results.append(
                _columns.name_columns(extract_groups(response, version.outline))
            ),
        )
    return _columns.to_frame(results, frame.index)


async def decide_frame(
    transport: Transport, request: api.DecideBatchRequest, frame: pd.DataFrame
) -> pd.DataFrame:
    policy = await _pin_policy(transport, request)
    unfetched = [source for source in policy.sources if source.name in request.unfetched]
    return await _score_frame(
        transport,
        api.DecideBatchResponse,
        request,
        frame,
        lambda response, metadata: _columns.extract_decisions(
            response, metadata, request.with_reasons
        ),
        loss_fields=_get_loss_fields(policy),
        withheld_features={feature for source in unfetched for feature in source.features},
    )


async def predict_frame(
    transport: Transport, request: api.PredictBatchRequest, frame: pd.DataFrame
) -> pd.DataFrame:
    response_type = api.PredictBatchResponse
    return await _score_frame(
        transport, response_type, request, frame, _columns.extract_predictions
    )


async def explain_frame(
    transport: Transport, request: api.ExplainBatchRequest, frame: pd.DataFrame
) -> pd.DataFrame:
    response_type = api.ExplainBatchResponse
    return await _score_frame(
        transport, response_type, request, frame, _columns.extract_explanations
    )


async def get_frame_densities(
    transport: Transport, request: api.GetDensityBatchRequest, frame: pd.DataFrame
) -> pd.DataFrame:
    response_type = api.GetDensityBatchResponse
    return await _score_frame(transport, response_type, request, frame, _columns.extract_densities)


async def make_evaluation_encoder(
    transport: Transport, request: EvaluateRequest, frame: pd.DataFrame
) -> FrameEncoder:
    """Returns an encoder for the columns that the versions, the policy or the options use."""
    request.model, version = await _pin_version(transport, request.model)
    metadata_list = [version.outline]
    if request.against:
        request.against, other_version = await _pin_version(transport, request.against)
        metadata_list.append(other_version.outline)
    options = request.options
    label = options.label or version.outline.training.options.label
    used_columns = {label, options.weight, options.group, options.time, *options.audit}
    used_columns |= _get_loss_fields(await _pin_policy(transport, request))
    for metadata in metadata_list:
        train_options = metadata.training.options
        used_columns |= {train_options.weight, *train_options.audit, *train_options.categorical}
        used_columns |= {feature.name for feature in metadata.features}
    return FrameEncoder(
        frame, used_columns, set().union(*map(_get_numeric_features, metadata_list)), label
    )


async def sample_frame(
    transport: Transport, request: api.SampleRequest, count: int
) -> pd.DataFrame:
    request.model, version = await _pin_version(transport, request.model)
    chunks: list[_columns.Columns] = []
    max_chunk_rows = MAX_CHUNK_ROWS
    while request.row_offset < count or not chunks:
        request.count = min(max_chunk_rows, count - request.row_offset)
        try:
            chunk = await transport.call_unary(api.SampleResponse, request)
        except Error as error:
            if not _is_too_large(error, request.count):
                raise
            max_chunk_rows = request.count // 2
        else:
            chunks.append(list(_columns.extract_sample(chunk, version.outline)))
            request.row_offset += request.count
    return _columns.to_frame(chunks, pd.RangeIndex(count))
