"""Where a broker is, and how to log in there. No error quotes the URL."""

from __future__ import annotations

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from ...formats.urls import escaped, tls_context

PORTS = {"mqtt": 1883, "mqtts": 8883}
PASSWORD_VARIABLE = "REIDPLUS_MQTT_PASSWORD"


@dataclass(frozen=True)
class BrokerAddress:
    host: str
    port: int
    user: str | None
    password: bytes | None = field(repr=False)
    tls: ssl.SSLContext | None


def read_address(url: str, authority: Path | None = None) -> BrokerAddress:
    """`authority` is a PEM file to trust in place of the system's certificates."""
    try:
        parts = urlsplit(escaped(url.strip()))
        host = (parts.hostname or "").encode("idna").decode()
        port = parts.port or PORTS.get(parts.scheme, 0)
        is_valid = bool(host) and parts.scheme in PORTS and not (parts.path.strip("/") or parts.query or parts.fragment)
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError("--mqtt must be mqtt://user:password@host:port, or mqtts:// for TLS. Only the host is needed.")
    user = unquote(parts.username or "") or None
    password = unquote_to_bytes(parts.password or "") or os.fsencode(os.environ.get(PASSWORD_VARIABLE, "")) or None
    if password and not user:
        raise ValueError("The broker's password needs a user. Give one, as in --mqtt mqtt://user@host.")
    if authority and parts.scheme != "mqtts":
        raise ValueError("--mqtt-ca is for TLS, so --mqtt must begin with mqtts://.")
    return BrokerAddress(host, port, user, password, _context(authority) if parts.scheme == "mqtts" else None)


def _context(authority: Path | None) -> ssl.SSLContext:
    if authority is None:
        return ssl.create_default_context()
    try:
        return tls_context(str(authority.expanduser()))
    except ssl.SSLError:
        raise ValueError(f"--mqtt-ca is {authority}, which must be a certificate in PEM format.") from None
    except OSError as error:
        raise ValueError(f"--mqtt-ca is {authority}, which can't be read ({error.strerror}).") from None
