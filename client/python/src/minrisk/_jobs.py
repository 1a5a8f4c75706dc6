"""Training and evaluation: uploads the rows, queues the job and waits for it to finish."""

import asyncio
import time
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any

from grpc import StatusCode
from tqdm.auto import tqdm

from minrisk._errors import Error, relabel_error_rows
from minrisk._transport import Transport
from minrisk.v1 import training_pb2 as api

if TYPE_CHECKING:
    from minrisk._tables import FrameEncoder

# Status codes of a watch that lost its connection, proxy or server. The job keeps running.
_CONNECTION_LOST_CODES = (
    StatusCode.UNAVAILABLE,
    StatusCode.DEADLINE_EXCEEDED,
    StatusCode.CANCELLED,
    StatusCode.INTERNAL,
    StatusCode.UNKNOWN,
)
_TERMINAL_STATES = (api.JOB_STATE_SUCCEEDED, api.JOB_STATE_FAILED, api.JOB_STATE_CANCELLED)
_RETRY_DELAY_SECONDS = 0.2


def _make_progress_bar(progress: bool | None, **options: Any) -> tqdm[Any]:
    """If `progress` is None, the bar is shown only in a terminal or a notebook."""
    return tqdm(disable=None if progress is None else not progress, **options)


async def _watch_job(transport: Transport, job_id: int, bar: tqdm[Any]) -> api.Job:
    """Returns the finished job. Each watch has a deadline, to detect a dead connection."""
    request = api.WatchJobRequest(id=job_id)
    timeout = transport.endpoint.timeout
    failing_since = None
    while True:
        try:
            async with aclosing(
                transport.receive_stream(api.WatchJobResponse, request, timeout)
            ) as watch:
                async for update in watch:
                    failing_since = None
                    bar.set_description_str(update.job.stage, refresh=False)
                    bar.update(update.job.progress - bar.n)
                    if update.job.state in _TERMINAL_STATES:
                        return update.job
        except Error as error:
            if error.code not in _CONNECTION_LOST_CODES:
                raise
            failing_since = failing_since or time.monotonic()
            if time.monotonic() - failing_since > timeout:
                raise Error(
                    StatusCode.UNAVAILABLE,
                    f"the server does not respond ({error.message}). "
                    f"Job {job_id} may still be running: call wait({job_id}) to resume.",
                ) from None
        await transport.sleep(_RETRY_DELAY_SECONDS)


async def wait_for_job(transport: Transport, job_id: int, progress: bool | None) -> api.Job:
    with _make_progress_bar(
        progress, total=1.0, bar_format="{l_bar}{bar}| {elapsed}", miniters=0
    ) as bar:
        job = await _watch_job(transport, job_id, bar)
    if job.state == api.JOB_STATE_FAILED:
        raise Error.of(job.error)
    if job.state == api.JOB_STATE_CANCELLED:
        raise Error(StatusCode.CANCELLED, f"job {job_id} was cancelled.")
    return job


async def _upload_data_set(
    transport: Transport, encoder: FrameEncoder, progress: bool | None
) -> str:
    from minrisk import _wire  # Requires NumPy, which pandas installs.

    # Encoded in advance, because gRPC suppresses exceptions from a request iterator.
    chunks = []
    for chunk in encoder.encode_chunks():
        chunks.append(chunk)
        await transport.sleep(0)
    request = api.UploadDataSetRequest(
        total_bytes=sum(_wire.count_bytes(chunk.table) for chunk in chunks)
    )
    with _make_progress_bar(
        progress, iterable=chunks, desc="uploading", unit="chunk", leave=False
    ) as bar:
        requests = (chunk.serialize_request(request) for chunk in bar)
        return (await transport.send_stream(api.UploadDataSetResponse, requests)).data_set


async def run_job(
    transport: Transport,
    response_type: type[api.TrainResponse] | type[api.EvaluateResponse],
    request: api.TrainRequest | api.EvaluateRequest,
    encoder: FrameEncoder,
    progress: bool | None,
) -> api.Job:
    """Returns the job once it succeeds, and deletes the upload. An interrupt cancels the job."""
    with relabel_error_rows(encoder.get_row_label):
        request.data_set = await _upload_data_set(transport, encoder, progress)
        try:
            queued: Any = await transport.call_unary(response_type, request)
            try:
                return await wait_for_job(transport, queued.job.id, progress)
            except KeyboardInterrupt, asyncio.CancelledError:
                with suppress(Error):
                    cancel_request = api.CancelJobRequest(id=queued.job.id)
                    await transport.call_unary(api.CancelJobResponse, cancel_request)
                raise
        finally:
            with suppress(Error):  # If deletion fails, the upload expires.
                delete_request = api.DeleteDataSetRequest(data_set=request.data_set)
                await transport.call_unary(api.DeleteDataSetResponse, delete_request)
