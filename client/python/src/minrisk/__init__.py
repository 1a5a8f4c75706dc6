"""The client of minrisk, a service that returns the action of minimum expected loss."""

from minrisk._async_client import AsyncClient
from minrisk._client import Client
from minrisk._errors import BadCell, Error
from minrisk._results import Advice, Decision, Prediction, Reason

__all__ = [
    "Advice",
    "AsyncClient",
    "BadCell",
    "Client",
    "Decision",
    "Error",
    "Prediction",
    "Reason",
]
