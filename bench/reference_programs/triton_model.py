"""A model for Triton's Python backend. The model name is prefixed with the engine name."""

from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from bench.reference_programs.engines import load_engine


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        self._score = load_engine(arguments["model_name"].partition("-")[0])

    def execute(self, requests: list[Any]) -> list[Any]:
        """Scores all `requests` from the dynamic batcher as one batch."""
        inputs = [request.inputs()[0].as_numpy() for request in requests]
        posteriors = self._score(inputs[0] if len(inputs) == 1 else np.concatenate(inputs))
        responses, start = [], 0
        for rows in inputs:
            tensor = triton.Tensor("posterior", posteriors[start : start + len(rows)])
            responses.append(triton.InferenceResponse([tensor]))
            start += len(rows)
        return responses
