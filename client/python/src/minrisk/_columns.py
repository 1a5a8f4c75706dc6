"""Converts batch responses to columns. result_columns.json defines their names and order."""

import json
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from minrisk import _wire
from minrisk._results import Reason, get_flag_names
from minrisk.v1 import inference_pb2 as api
from minrisk.v1.model_pb2 import Model
from minrisk.v1.table_pb2 import Column, Texts

# (name, values) pairs, since a feature may have the same name as another column.
Columns = Iterable[tuple[str, NDArray[Any]]]

# Each entry: a group key, the label that replaces "{}" in its patterns, and an array per pattern.
Groups = Iterable[tuple[str, object, *tuple[NDArray[Any], ...]]]

_BatchResponse = api.PredictBatchResponse | api.DecideBatchResponse | api.GetDensityBatchResponse

_SCHEMA = json.loads((files("minrisk") / "result_columns.json").read_text())
_NAME_PATTERNS = {key: patterns for key, *patterns in _SCHEMA["columns"]}
_GROUP_INDEXES = {key: index for index, key in enumerate(_NAME_PATTERNS)}


def to_frame(chunks: Iterable[Columns], index: pd.Index) -> pd.DataFrame:
    """Concatenates the rows of `chunks`."""
    names, columns = [], {}
    for column_index, column_chunks in enumerate(zip(*chunks, strict=True)):
        names.append(column_chunks[0][0])
        columns[column_index] = np.concatenate([values for _, values in column_chunks])
    frame = pd.DataFrame(columns, copy=False)
    frame.index, frame.columns = index, pd.Index(names)
    return frame


def name_columns(groups: Groups) -> Columns:
    """Names the arrays of `groups`, and returns them in output order."""
    return [
        (pattern.format(label), values)
        for key, label, *arrays in sorted(groups, key=lambda entry: _GROUP_INDEXES[entry[0]])
        for pattern, values in zip(_NAME_PATTERNS[key], arrays, strict=True)
    ]


def _to_object_array(values: Iterable[object]) -> NDArray[Any]:
    return np.array(list(values), object)


def _decode_texts(texts: Texts) -> NDArray[Any]:
    dictionary = _to_object_array([*texts.dictionary, None])
    values: NDArray[Any] = dictionary.take(_wire.unpack_signed(texts, "codes"))
    return values


def _decode_column(column: Column) -> NDArray[Any]:
    if column.HasField("texts"):
        return _decode_texts(column.texts)
    return _wire.unpack_doubles(column.numbers, "values")


def _format_flags(masks: NDArray[Any]) -> NDArray[Any]:
    codes, distinct = pd.factorize(masks)
    bits = [1 << shift for shift in range(32)]
    texts = (
        " ".join(get_flag_names(bit for bit in bits if mask & bit)) for mask in distinct.tolist()
    )
    names: NDArray[Any] = np.take(_to_object_array(texts), np.asarray(codes, np.intp))
    return names


def _extract_group(key: str, columns: Sequence[Column]) -> Groups:
    return ((key, column.name, _decode_column(column)) for column in columns)


def _extract_common_groups(response: _BatchResponse, metadata: Model) -> Groups:
    if metadata.HasField("points") and not isinstance(response, api.GetDensityBatchResponse):
        yield "score", "", _wire.unpack_doubles(response, "scores")
    # `metadata` omits the `population` field, which every trained model has.
    novelties = _wire.unpack_doubles(response, "novelties")
    if novelties.size or (metadata.HasField("training") and not response.flags):
        yield "novelty", "", novelties
    yield "model_version", "", np.full(len(response.flags), response.model_version)
    yield "flags", "", _format_flags(_wire.unpack_unsigned(response, "flags"))


def extract_predictions(response: api.PredictBatchResponse, metadata: Model) -> Groups:
    yield from _extract_group("posterior", response.posterior)
    yield from _extract_common_groups(response, metadata)


def extract_decisions(
    response: api.DecideBatchResponse, metadata: Model, with_reasons: bool
) -> Groups:
    yield "action", "", _decode_texts(response.actions)
    yield from _extract_group("posterior", response.posterior)
    yield from _extract_group("risks", response.risks)
    yield from _extract_common_groups(response, metadata)
    if with_reasons:
        reasons = np.full((len(response.reasons), _SCHEMA["max_reasons"]), "", object)
        for row, message in zip(reasons, response.reasons, strict=True):
            row[: len(message.reasons)] = [str(Reason.of(reason)) for reason in message.reasons]
        for rank, column in enumerate(reasons.T, 1):
            yield "reasons", rank, column
    for advice in response.advice:
        should_buy = _wire.unpack_unsigned(advice, "buy").astype(bool)
        yield "advice", advice.source, _wire.unpack_doubles(advice, "values"), should_buy
    yield "policy_revision", "", np.full(len(response.flags), response.policy_revision)
    if response.decision_ids:
        yield "decision_id", "", _to_object_array(response.decision_ids)


def extract_explanations(response: api.ExplainBatchResponse, metadata: Model) -> Groups:
    rows = response.explanations
    if len(metadata.classes) > 1:
        classes = _to_object_array(row.contrast.class_name for row in rows)
        yield "contrast", "", classes, _to_object_array(row.contrast.versus for row in rows)
        matrix = np.array([(row.log_odds, row.base, *row.contributions) for row in rows])
        log_odds, base, *contributions = matrix.reshape(-1, 2 + len(metadata.features)).T
        yield "log_odds", "", log_odds, base
        for feature, column in zip(metadata.features, contributions, strict=True):
            yield "contributions", feature.name, column
    for index, mixture in enumerate(rows[0].responsibilities if rows else ()):
        matrix = np.array([row.responsibilities[index].shares[:] for row in rows])
        for number, column in enumerate(matrix.T, 1):
            yield "responsibilities", f"{mixture.class_name}_{number}", column
    yield "model_version", "", np.full(len(rows), response.model_version)
    yield "flags", "", _format_flags(np.array([sum(row.flags) for row in rows], int))


def extract_densities(response: api.GetDensityBatchResponse, metadata: Model) -> Groups:
    if len(metadata.classes) > 1:
        yield from _extract_group("log_densities", response.log_densities)
        yield "log_evidence", "", _wire.unpack_doubles(response, "log_evidence")
    else:
        yield "log_density", "", _wire.unpack_doubles(response, "log_evidence")
        if response.clusters:
            yield "cluster", "", _wire.unpack_unsigned(response, "clusters")
    yield from _extract_common_groups(response, metadata)


def extract_sample(response: api.SampleResponse, metadata: Model) -> Columns:
    for column in response.rows.columns:
        yield column.name, _decode_column(column)
    if len(metadata.classes) > 1:
        name = metadata.training.options.label or "class"
        while any(feature.name == name for feature in metadata.features):
            name += "_"
        yield name, _decode_texts(response.classes)
