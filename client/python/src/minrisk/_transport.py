"""Blocking and asyncio gRPC transports with one interface, so both clients share their logic.

The client's logic is coroutines. Over `AsyncTransport` they need an event loop. Over
`BlockingTransport` they never suspend, so `run_coroutine` runs one synchronously.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Coroutine, Iterable
from functools import cached_property
from typing import Any, Protocol

import grpc
from google.protobuf.message import Message

from minrisk._errors import translate_errors
from minrisk._settings import CHANNEL_OPTIONS, Endpoint
from minrisk.v1 import decision_log_pb2, inference_pb2, registry_pb2, training_pb2

# Keyed by response type, which is unique to each method.
_METHOD_PATHS = {
    method.output_type.name: f"/{service.full_name}/{method.name}"
    for module in (decision_log_pb2, inference_pb2, registry_pb2, training_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


class PendingCall(Protocol):
    """An in-flight call."""

    def cancel(self) -> bool: ...


def run_coroutine[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a blocking call was suspended")


class Transport(ABC):
    """Makes calls, each identified by its response type. All failures are raised as `Error`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._call_options = {"metadata": endpoint.metadata, "timeout": endpoint.timeout}

    @cached_property
    def channel(self) -> Any:
        """Created lazily, since an asyncio channel is bound to the running event loop."""
        server, credentials = self.endpoint.server, self.endpoint.credentials
        if credentials is None:
            return self._grpc_module.insecure_channel(server, CHANNEL_OPTIONS)
        return self._grpc_module.secure_channel(server, credentials, CHANNEL_OPTIONS)

    async def call_unary[Response: Message](
        self, response_type: type[Response], request: Message
    ) -> Response:
        method = self._make_method(self.channel.unary_unary, response_type)
        with translate_errors():
            call = method(request.SerializeToString(), **self._call_options)
            response: Response = await self._resolve_result(call)
        return response

    async def send_stream[Response: Message](
        self, response_type: type[Response], requests: Iterable[bytes]
    ) -> Response:
        """Streams serialized `requests`, with no deadline."""
        method = self._make_method(self.channel.stream_unary, response_type)
        call = self._invoke_method(method, iter(requests), metadata=self.endpoint.metadata)
        try:
            return await self.get_result(response_type, call)
        finally:
            call.cancel()

    def start_call(self, response_type: type[Message], request: bytes) -> PendingCall:
        """Starts a unary call. `get_result` waits for its response."""
        method = self._make_method(self.channel.unary_unary, response_type)
        return self._invoke_method(method, request, **self._call_options)

    async def get_result[Response: Message](
        self, response_type: type[Response], call: PendingCall
    ) -> Response:
        with translate_errors():
            response: Response = await self._wait_for_response(call)
        return response

    async def receive_stream[Response: Message](
        self, response_type: type[Response], request: Message, timeout: float | None = None
    ) -> AsyncGenerator[Response]:
        method = self._make_method(self.channel.unary_stream, response_type)
        call = method(request.SerializeToString(), metadata=self.endpoint.metadata, timeout=timeout)
        try:
            with translate_errors():
                while (message := await self._read_message(call)) is not None:
                    yield message
        finally:
            call.cancel()

    async def close(self) -> None:
        await self._resolve_result(self.channel.close())

    @staticmethod
    def _make_method(method_factory: Any, response_type: type[Message]) -> Any:
        return method_factory(
            _METHOD_PATHS[response_type.DESCRIPTOR.name],
            response_deserializer=response_type.FromString,
        )

    _grpc_module: Any

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def _resolve_result(self, return_value: Any) -> Any:
        """Returns the result of a gRPC function that either blocks or returns an awaitable."""

    @abstractmethod
    def _invoke_method(self, method: Any, request: object, **options: object) -> PendingCall: ...

    @abstractmethod
    async def _wait_for_response(self, call: Any) -> Any: ...

    @abstractmethod
    async def _read_message(self, call: Any) -> Any:
        """Returns the next message of `call`, or None at the end of the stream."""


class BlockingTransport(Transport):
    _grpc_module = grpc

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def _resolve_result(self, return_value: Any) -> Any:
        return return_value

    def _invoke_method(self, method: Any, request: object, **options: object) -> Any:
        return method.future(request, **options)

    async def _wait_for_response(self, call: Any) -> Any:
        return call.result()

    async def _read_message(self, call: Any) -> Any:
        return next(call, None)


class AsyncTransport(Transport):
    _grpc_module = grpc.aio

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _resolve_result(self, return_value: Any) -> Any:
        return await return_value

    def _invoke_method(self, method: Any, request: object, **options: object) -> Any:
        return method(request, **options)

    async def _wait_for_response(self, call: Any) -> Any:
        return await call

    async def _read_message(self, call: Any) -> Any:
        return await call.read() or None
