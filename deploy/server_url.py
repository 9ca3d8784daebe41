"""Checks the address of an HTTP server that a user types."""

from urllib.parse import SplitResult, urlsplit

from farreach.core.errors import InputError


def parse_server_url(text: str, flag: str, example: str) -> SplitResult:
    """Raises `InputError`, which never quotes `text`, since that may hold a password."""
    try:
        url = urlsplit(text.strip().rstrip("/"))
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or url.query or url.fragment or "@" in text:
        raise InputError(f"{flag} must look like {example}, with no user name or password in it.")
    return url
