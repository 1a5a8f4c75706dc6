"""A model for MLServer. The model name is prefixed with the engine name."""

from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse

from bench.reference_programs.engines import load_engine


class Model(MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        self._score = load_engine(self.name.partition("-")[0])
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        posteriors = self._score(NumpyCodec.decode_input(payload.inputs[0]))
        output = NumpyCodec.encode_output("posterior", posteriors)
        return InferenceResponse(model_name=self.name, outputs=[output])
