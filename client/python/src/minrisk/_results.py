"""Single-row results, as dataclasses."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from minrisk.v1 import inference_pb2

_FLAG_NAMES: dict[int, str] = {
    bit: name.removeprefix("FLAG_").lower() for name, bit in inference_pb2.Flag.items()
}


def get_flag_names(flags: Iterable[int]) -> tuple[str, ...]:
    """Returns the name of each flag, or its number if this client does not define it."""
    return tuple(_FLAG_NAMES.get(flag, str(flag)) for flag in flags)


@dataclass(frozen=True)
class Reason:
    """A feature that lowers the odds of the favourable action, with any policy code and text."""

    feature: str
    push: float
    code: str
    text: str

    @classmethod
    def of(cls, reason: inference_pb2.Reason) -> Self:
        return cls(reason.feature, reason.push, reason.code, reason.text)

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.code, self.text))) or self.feature


@dataclass(frozen=True)
class Advice:
    """Whether a source's `value`, the expected reduction in risk, exceeds its `price`."""

    source: str
    value: float
    price: float
    buy: bool


@dataclass(frozen=True)
class Prediction:
    """The posterior probability of each class. `flags` are warnings, such as "novel"."""

    posterior: dict[str, float]
    flags: tuple[str, ...]
    score: float | None
    novelty: float | None
    model_version: int


@dataclass(frozen=True)
class Decision(Prediction):
    """The action of minimum expected loss. `decision_id` is None unless the model is logged."""

    action: str
    risks: dict[str, float]
    reasons: tuple[Reason, ...]
    advice: tuple[Advice, ...]
    policy_revision: int
    decision_id: str | None


def to_prediction(
    response: inference_pb2.PredictResponse | inference_pb2.DecideResponse,
) -> Prediction:
    return Prediction(
        posterior=dict(sorted(response.posterior.items())),
        flags=get_flag_names(response.flags),
        score=response.score if response.HasField("score") else None,
        novelty=response.novelty if response.HasField("novelty") else None,
        model_version=response.model_version,
    )


def to_decision(response: inference_pb2.DecideResponse) -> Decision:
    return Decision(
        **vars(to_prediction(response)),
        action=response.action,
        risks=dict(sorted(response.risks.items())),
        reasons=tuple(map(Reason.of, response.reasons)),
        advice=tuple(
            Advice(advice.source, advice.value, advice.price, advice.buy)
            for advice in response.advice
        ),
        policy_revision=response.policy_revision,
        decision_id=response.decision_id or None,
    )
