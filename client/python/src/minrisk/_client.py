"""The blocking client: AsyncClient's methods, run over a transport that never suspends."""

# inspect.signature would evaluate the annotations, and pandas is imported only for type checking.
from __future__ import annotations

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, Self, Unpack, cast, overload

import grpc

from minrisk._async_client import AsyncClient
from minrisk._options import DecideOptions, ExplainOptions, Json, PredictOptions
from minrisk._results import Decision, Prediction
from minrisk._settings import Settings
from minrisk._transport import BlockingTransport, run_coroutine
from minrisk._values import Row
from minrisk.v1.inference_pb2 import ExplainResponse, GetDensityResponse

if TYPE_CHECKING:
    from pandas import DataFrame


class _BlockingAsyncClient(AsyncClient):
    _transport_type = BlockingTransport


def _make_blocking[**P, T](
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Client, P], T]:
    @wraps(method)
    def call_blocking(client: Client, /, *arguments: P.args, **options: P.kwargs) -> T:
        return run_coroutine(method(client._delegate, *arguments, **options))

    return call_blocking


class Client:
    """A thread-safe connection to a minrisk server, with the same methods as AsyncClient."""

    def __init__(self, server: str | None = None, **settings: Unpack[Settings]) -> None:
        self._delegate = _BlockingAsyncClient(server, **settings)
        # For the stubs in `minrisk.v1`, whose calls must pass `metadata` to send the token.
        self.channel = cast(grpc.Channel, self._delegate.channel)
        self.metadata = self._delegate.metadata

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    close = _make_blocking(AsyncClient.close)
    sample = _make_blocking(AsyncClient.sample)
    train = _make_blocking(AsyncClient.train)
    evaluate = _make_blocking(AsyncClient.evaluate)
    wait = _make_blocking(AsyncClient.wait)
    version = _make_blocking(AsyncClient.version)
    promote = _make_blocking(AsyncClient.promote)
    rollback = _make_blocking(AsyncClient.rollback)
    put_policy = _make_blocking(AsyncClient.put_policy)
    export_model = _make_blocking(AsyncClient.export_model)
    import_model = _make_blocking(AsyncClient.import_model)

    # Type checkers keep only the first overload through `_make_blocking`, so these are explicit.

    @overload
    def decide(
        self, model: str, rows: Row, *, policy: str | Json, **options: Unpack[DecideOptions]
    ) -> Decision: ...
    @overload
    def decide(
        self, model: str, rows: DataFrame, *, policy: str | Json, **options: Unpack[DecideOptions]
    ) -> DataFrame: ...
    def decide(self, model: str, rows: Any, *, policy: str | Json, **options: Any) -> Any:
        """Returns the action of minimum expected loss. `policy` is a policy or its stored name."""
        return run_coroutine(self._delegate.decide(model, rows, policy=policy, **options))

    @overload
    def predict(self, model: str, rows: Row, **options: Unpack[PredictOptions]) -> Prediction: ...
    @overload
    def predict(
        self, model: str, rows: DataFrame, **options: Unpack[PredictOptions]
    ) -> DataFrame: ...
    def predict(self, model: str, rows: Any, **options: Any) -> Any:
        """Returns the posterior probability of each class."""
        return run_coroutine(self._delegate.predict(model, rows, **options))

    @overload
    def explain(
        self, model: str, rows: Row, **options: Unpack[ExplainOptions]
    ) -> ExplainResponse: ...
    @overload
    def explain(
        self, model: str, rows: DataFrame, **options: Unpack[ExplainOptions]
    ) -> DataFrame: ...
    def explain(self, model: str, rows: Any, **options: Any) -> Any:
        """Returns each feature's contribution to the log-odds."""
        return run_coroutine(self._delegate.explain(model, rows, **options))

    @overload
    def density(self, model: str, rows: Row) -> GetDensityResponse: ...
    @overload
    def density(self, model: str, rows: DataFrame) -> DataFrame: ...
    def density(self, model: str, rows: Any) -> Any:
        """Returns each class's log-density and the log-evidence."""
        return run_coroutine(self._delegate.density(model, rows))
