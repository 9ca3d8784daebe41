"""Keeps the password of a Redis URL out of everything that is written down."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlencode, urlsplit

from farreach.core.errors import InputError

PASSWORD_VARIABLE = "FARREACH_REDIS_PASSWORD"


def listed(value: str | Sequence[str] | None) -> list[str]:
    """The servers in a value of `replay.redis_url`."""
    return [value] if isinstance(value, str) and value else list(value or ())


def without_passwords(value: str | Sequence[str] | None) -> str | list[str] | None:
    """A value of `replay.redis_url`, as it may be written down. Refuses a malformed one."""
    urls = [without_password(url) for url in listed(value)]
    if len(set(urls)) < len(urls):
        raise InputError("replay.redis_url names a server twice. Remove one.")
    return (urls[0] if isinstance(value, str) else urls) if urls else None


def without_password(url: str) -> str:
    """Raises `InputError`, which never quotes the URL, if it is not one that Redis takes."""
    try:
        parts = urlsplit(url)
        _ = parts.port  # a password with a bare `/`, `?` or `#` in it ends up here
        valid = parts.scheme in ("redis", "rediss") and bool(parts.hostname)
        # redis-cli reads `WORD@host` as a password, and the Python client as a user.
        valid = valid and not (parts.username and parts.password is None)
    except ValueError:
        valid = False
    if re.search(r",\s*rediss?://", url):
        raise InputError("replay.redis_url takes several servers in brackets, as in [URL,URL].")
    if not valid or "@" in parts.path + parts.query + parts.fragment:
        raise InputError(
            "replay.redis_url must look like redis://[USER:PASSWORD@]HOST:6379/0, or rediss://... "
            f"for TLS. Percent-encode a password in it, or put it in {PASSWORD_VARIABLE}."
        )
    user = f"{parts.username}:@" if parts.username else ""
    query = [(key, value) for key, value in parse_qsl(parts.query) if "password" not in key]
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=user + host, query=urlencode(query, safe="/")).geturl()
