"""To be written."""

from probeaudit.v1.generation_pb2 import GenerateRequest, GenerateResponse
from probeaudit_services.models.shelf import ModelShelf


def generate(shelf: ModelShelf, request: GenerateRequest) -> GenerateResponse:
    raise NotImplementedError
