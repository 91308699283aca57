"""The patching service. Importing this module imports neither torch nor transformers."""

from probeaudit.v1.generation_pb2 import GenerateRequest, GenerateResponse
from probeaudit_services.models.shelf import ModelShelf


class PatchingServicer:
    def __init__(self, models: ModelShelf) -> None:
        self._models = models

    def Generate(self, request: GenerateRequest) -> GenerateResponse:
        from probeaudit_services.patching.generation.generate import generate

        return generate(self._models, request)
