"""A DNS server that knows no name, and keeps the questions."""

import socketserver
import threading
from contextlib import contextmanager

_HEADER_BYTES = 12
_NO_SUCH_NAME = bytes.fromhex("8183 0001 0000 0000 0000")


@contextmanager
def recording_resolver(ip):
    """Yields the set of names that have been asked for."""
    names = set()

    def answer(request, client, _server):
        query, link = request
        labels, at = [], _HEADER_BYTES
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode().lower())
            at += 1 + size
        names.add(".".join(labels))
        # A question ends with its zero byte, its type and its class.
        link.sendto(query[:2] + _NO_SUCH_NAME + query[_HEADER_BYTES : at + 5], client)

    with socketserver.UDPServer((ip, 53), answer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield names
        finally:
            server.shutdown()
