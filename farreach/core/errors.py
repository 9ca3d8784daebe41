"""The errors that users see, which hold no secret. The command line prints no traceback of them."""

import os
import re
import sys

_SECRET_VARIABLES = (
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "FARREACH_GRAFANA_PASSWORD",
    "FARREACH_GRAFANA_TOKEN",
    "FARREACH_REDIS_PASSWORD",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "RAY_AUTH_TOKEN",
    "WANDB_API_KEY",
)
_SHORTEST = 6  # characters; to mask a password such as `admin` would garble ordinary words
_IN_URL = re.compile(
    r"""
    (?<=\w:/) (/?+)                       # `Path` makes one slash of the two
    (?: (?! [^\s/:@]+ :\d+ [/\s] )        # not HOST:PORT
        [^\s/:@]* : (?: \S{0,999} | .{0,999}? )   # USER:PASSWORD, which may have any character
      | [^\s/]{1,999}                     # a token alone
    ) (?=@)
    """,
    re.VERBOSE,
)
_ASSIGNED = re.compile(r"((?:password|token|secret)=)[^\s&]+", re.IGNORECASE)
_MIRROR = re.compile(r"""(?<![^\s'"`(]) /[^\s'"`(]* (?<=/) farreach-scratch-\w+/s3/""", re.VERBOSE)


def has_url_with_secret(text: str) -> bool:
    return bool(_IN_URL.search(text) or ("://" in text and _ASSIGNED.search(text)))


def redacted(text: str) -> str:
    """With `***` for the credentials of any URL, and for the secrets of the environment.

    A run in a bucket is named by its URL, and not by its local copy.
    """
    if "farreach-scratch-" in text:
        text = _MIRROR.sub("s3://", text)
    for variable in _SECRET_VARIABLES:
        secret = os.environ.get(variable, "").strip()
        for form in (secret, repr(secret)[1:-1]):
            if len(form) >= _SHORTEST:
                text = text.replace(form, "***")
    return _ASSIGNED.sub(r"\1***", _IN_URL.sub(r"\1***", text))


class _Redacted(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))
        # A traceback also shows the errors that led to this one.
        earlier = sys.exception()
        while earlier is not None:
            if redacted(said := str(earlier)) != said:
                earlier.args = (redacted(said),)
                for name in ("msg", "strerror", "filename", "filename2"):
                    if (part := getattr(earlier, name, None)) is not None:
                        setattr(earlier, name, redacted(str(part)))
            earlier = earlier.__context__


class InputError(_Redacted, ValueError):
    """The input is wrong, and no worker was started. Exit status 2."""


class RunError(_Redacted, RuntimeError):
    """A run or a job failed. Exit status 1."""


class NoCapacity(RunError):
    """The cluster found no place for a worker in time."""


class Interrupted(RunError):
    """A signal stopped the run, after it had saved a checkpoint."""
