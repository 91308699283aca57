"""Every compute service in one process, with one copy of the model. They still talk over gRPC."""

import secrets
from pathlib import Path

from pydantic import SecretStr

from probeaudit_services.hosting.rpc import Server, token_door
from probeaudit_services.hosting.services import SERVICES, Resources
from probeaudit_services.settings import Settings


def start_services(settings: Settings, folder: Path) -> tuple[Server, Settings]:
    """Serves the compute services on a socket in `folder`. Returns the settings that reach them."""
    secret, resources = secrets.token_hex(32), Resources(settings)
    doors = {
        service.descriptor: token_door(service.build(resources), secret) for service in SERVICES.values()
    }
    server = Server(doors, f"unix:{folder}/services", settings, authenticated=True)
    reach = {
        "services": dict.fromkeys(SERVICES, server.address),
        "services_ca": None,
        "internal_token": SecretStr(secret),
    }
    return server, settings.model_copy(update=reach)
