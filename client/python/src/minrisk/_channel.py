"""The channel that generated stubs use."""

import copy
from collections.abc import Callable
from typing import Any, Self

from minrisk._options import generate_request_id

Serializer = Callable[[Any], bytes]


def _add_request_id(serialize: Serializer | None) -> Serializer | None:
    if serialize is None:
        return None

    def serialize_with_id(request: Any) -> bytes:
        if getattr(request, "request_id", None) == "":
            request = copy.copy(request)  # The caller may send its request again as a new call.
            request.request_id = generate_request_id()
        return serialize(request)

    return serialize_with_id


class RequestIdChannel:
    """Wraps a blocking or asyncio channel, and fills in each empty `request_id`.

    gRPC serializes a request once per call, so all attempts of the call have the same id.
    """

    def __init__(self, channel: Any) -> None:
        self._wrapped = channel

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._wrapped, name)
        if name not in ("unary_unary", "stream_unary"):
            return attribute

        def create_callable(
            method: str, request_serializer: Serializer | None = None, *args: Any, **kwargs: Any
        ) -> Any:
            return attribute(method, _add_request_id(request_serializer), *args, **kwargs)

        return create_callable

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._wrapped.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._wrapped.close()
