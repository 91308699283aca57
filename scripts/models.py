"""Downloads the models that the tests use, as a study would."""

import sys

from probeaudit.v1.model_pb2 import ModelRef
from probeaudit_services.models.shelf import ModelShelf

for name in sys.argv[1:]:
    ModelShelf().resolve(ModelRef(name=name)).checkpoint.secure_weights()
