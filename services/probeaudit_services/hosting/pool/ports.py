"""TCP addresses."""

import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

LOOPBACK = "127.0.0.1"


def split_address(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.port is None or parts.path:
        raise ValueError(f"{address!r} is not of the form host:port")
    return parts.hostname, parts.port


def is_listening(address: str) -> bool:
    try:
        socket.create_connection(split_address(address), timeout=10).close()
    except OSError:
        return False
    return True


def free_addresses(count: int) -> list[str]:
    """Distinct loopback addresses, for servers that must come back where they were."""
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [f"{LOOPBACK}:{each.getsockname()[1]}" for each in sockets]
