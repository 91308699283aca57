"""The Secrets that an operator makes before installing the chart."""

import secrets


def main_secret(database_url):
    random = {key: secrets.token_hex(16) for key in ("internal-token", "ray-token", "redis-password")}
    return {"database-url": database_url, **random}


def tls_secret(authority, *names):
    issued = authority.issue_cert(*names)
    parts = {
        "ca.crt": authority.cert_pem,
        "tls.crt": issued.cert_chain_pems[0],
        "tls.key": issued.private_key_pem,
    }
    return {key: part.bytes().decode() for key, part in parts.items()}
