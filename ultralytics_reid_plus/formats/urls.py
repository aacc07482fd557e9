"""URLs as people type them, and the certificates of their servers."""

from __future__ import annotations

import os
import re
import socket
import ssl
import sys
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urlsplit

ANY_CERTIFICATE = "any"
_TLS_PORTS = {"rtsps": 322, "https": 443, "rtmps": 443}
# What can hardly be a part of a password: an IP address or a name with dots, or a name and a path with a parameter.
_HOST = r"(?:(?:\[[^\]]+\]|localhost|[\w-]+(?:\.[\w-]+)+)(?::\d+)?(?:[/?]|$)|[\w-]+(?::\d+)?/[^@]*=)"
_LOGIN = re.compile(rf"(?!{_HOST})([^:/?#\[]*):(.*?(?=@{_HOST})|.*)@(.*)", re.DOTALL)
_FIX = "In the cameras' YAML, give it 'certificate:' with the path of the one to trust, or with 'any'."


def escaped(url: str) -> str:
    """The URL with its user and password percent-encoded just once, and its scheme in lower case."""
    scheme, _, rest = url.partition("://")
    if login := _LOGIN.fullmatch(rest):
        rest = f"{_escaped(login[1])}:{_escaped(login[2])}@{login[3]}"
    return f"{scheme.lower()}://{rest}"


def _escaped(word: str) -> str:
    """FFmpeg would take `%23d` in a picture's URL for the number of a frame, so `d` is encoded too."""
    encoded = quote(unquote_to_bytes(os.fsencode(word)), safe="")
    return encoded.replace("d", "%64") if re.search(r"%\d+d", encoded) else encoded


def tls_context(certificate: str) -> ssl.SSLContext:
    """A context that trusts just what is in this PEM file. Raises OSError if the file is no certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(certificate)
    return context


def tls_options(url: str, certificate: str | None, timeout: float) -> dict[str, str]:
    """FFmpeg's options to trust `certificate`, or else the usual authorities. Raises ConnectionError for others.

    Python checks the server first, since FFmpeg gives no cause for a refusal, and checks RTSP only from version 8.
    """
    import requests.certs

    if certificate == ANY_CERTIFICATE:
        return {"tls_verify": "0"}
    trusted = certificate or ssl.get_default_verify_paths().cafile or requests.utils.DEFAULT_CA_BUNDLE_PATH
    options = {"tls_verify": "1", "ca_file": trusted}
    if url.partition("://")[0] not in _TLS_PORTS:  # it may still redirect to HTTPS
        return options
    context = tls_context(trusted)
    context.check_hostname = certificate is None  # a camera's own certificate seldom has the address that it was given
    shown = _shown_certificate(url, context, timeout)
    if certificate is None:
        return options
    if sys.platform == "win32":  # where FFmpeg can trust only what the system does
        return {"tls_verify": "0"}
    names = [name for kind, name in shown.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in shown["subject"] for kind, name in part if kind == "commonName"]
    return options | ({"verifyhost": names[0]} if names else {})


def _shown_certificate(url: str, context: ssl.SSLContext, timeout: float) -> Any:
    try:
        parts = urlsplit(url)
        address = parts.hostname, parts.port or _TLS_PORTS[parts.scheme]
        with (
            socket.create_connection(address, timeout) as plain,
            context.wrap_socket(plain, server_hostname=parts.hostname) as secured,
        ):
            return secured.getpeercert()
    except ssl.SSLCertVerificationError as error:
        cause = error.verify_message.partition(",")[0].rstrip(".")  # the rest may name the host
        raise ConnectionError(f"its TLS certificate is not trusted ({cause}). {_FIX}") from None
    except ssl.SSLError as error:
        raise ConnectionError(f"its TLS certificate can't be checked ({error.reason})") from None
    except OSError as error:
        raise ConnectionError(error.strerror or f"it sent nothing for {timeout:g} s") from None
    except ValueError:  # whose message may quote a part of the password
        raise ConnectionError("its URL has no valid host and port") from None
