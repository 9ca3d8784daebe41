"""Objects under one prefix of an S3 bucket, with conditional writes that outlast an outage.

The endpoint, the region and the credentials are those that any AWS client would take.
"""

import os
import re
import time
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike, fspath
from typing import Any, NamedTuple

from farreach.core import extras
from farreach.core.errors import InputError, RunError

ABSENT = ""  # the tag of an object that does not exist
_SCHEME = re.compile(r"s3:/+")  # `Path` makes one slash of the two
_MISSING = ("NoSuchKey", "404")
_CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict")


class BucketError(RunError):
    """The bucket is away, or refuses."""


class Conflict(Exception):
    """The object no longer has the tag. The write itself may be why, if its answer was lost."""


class Version(NamedTuple):
    content: bytes
    tag: str


def is_url(place: str | PathLike[str]) -> bool:
    return bool(_SCHEME.match(fspath(place)))


@dataclass(frozen=True)
class Bucket:
    name: str
    prefix: str
    patience: float = 10.0  # seconds for which it may be away

    @classmethod
    def at(cls, url: str | PathLike[str]) -> "Bucket":
        name, _, prefix = _SCHEME.sub("", fspath(url), 1).partition("/")
        parts = [part for part in prefix.split("/") if part]
        if not re.fullmatch(r"[a-zA-Z0-9][\w.-]{2,254}", name, re.ASCII) or not parts:
            raise InputError(
                "A place in a bucket looks like s3://BUCKET/PREFIX. Give the server in "
                "AWS_ENDPOINT_URL, and the credentials as for any AWS client."
            )
        if not all(map(is_plain, parts)):
            raise InputError(f"{fspath(url)!r} has a part that could not be a folder's name.")
        return cls(name, "/".join(parts))

    def __str__(self) -> str:
        return f"s3://{self.name}/{self.prefix}"

    def __truediv__(self, name: str) -> "Bucket":
        return replace(self, prefix=f"{self.prefix}/{name}")

    def get(self, name: str) -> Version:
        """Empty, with the tag `ABSENT`, if there is none."""
        answer = self._ask("get_object", Key=self._key(name))
        return Version(answer["Body"], answer["ETag"]) if answer else Version(b"", ABSENT)

    def tag(self, name: str) -> str:
        return str(self._ask("head_object", Key=self._key(name)).get("ETag", ABSENT))

    def put(self, name: str, content: bytes, over: str | None = None) -> str:
        """The new tag. With `over`, raises `Conflict` unless that is the object's tag until now."""
        condition = {} if over is None else {"IfMatch": over} if over else {"IfNoneMatch": "*"}
        answer = self._ask("put_object", Key=self._key(name), Body=content, **condition)
        if not answer:
            raise Conflict
        return str(answer["ETag"])

    def delete(self, name: str, only: str | None = None) -> None:
        """With `only`, raises `Conflict` if the object has another tag."""
        condition = {"IfMatch": only} if only else {}
        self._ask("delete_object", Key=self._key(name), **condition)

    def tags(self, start: str = "") -> dict[str, str]:
        """By name, of all whose names start so."""
        found: dict[str, str] = {}
        page: dict[str, str] = {}
        while True:
            answer = self._ask("list_objects_v2", Prefix=self._key(start), **page)
            for each in answer.get("Contents", ()):
                found[each["Key"].removeprefix(self._key(""))] = each["ETag"]
            if not answer.get("IsTruncated"):
                return found
            page = {"ContinuationToken": answer["NextContinuationToken"]}

    def _key(self, name: str) -> str:
        return f"{self.prefix}/{name}".lstrip("/")

    def _ask(self, operation: str, **arguments: Any) -> dict[str, Any]:
        """Empty if the object is missing."""
        extras.require("s3", "A run in a bucket")
        from botocore import exceptions

        away = (exceptions.ConnectionError, exceptions.HTTPClientError)
        deadline = time.monotonic() + self.patience
        while True:
            try:
                client = _client(os.getpid(), _settings())
                answer: dict[str, Any] = getattr(client, operation)(Bucket=self.name, **arguments)
                return answer | {"Body": answer["Body"].read()} if "Body" in answer else answer
            except exceptions.ClientError as error:
                code = error.response.get("Error", {}).get("Code")
                status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
                if code in _MISSING:
                    return {}
                if code in _CONFLICTS:
                    raise Conflict from None
                if code != "RequestTimeout" and status != 429 and (status < 500 or status == 501):
                    raise BucketError(
                        f"{self} cannot be used: {error}. The bucket must exist, and the "
                        "credentials must let you list, get, put and delete objects there."
                    ) from None
                cause = str(error)
            except (*away, exceptions.IncompleteReadError) as error:
                cause = str(error)
            except (exceptions.BotoCoreError, ValueError) as error:
                raise BucketError(
                    f"{self} cannot be used: {error}. Check AWS_ACCESS_KEY_ID and "
                    "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and AWS_ENDPOINT_URL, on every node."
                ) from None
            if time.monotonic() > deadline:
                raise BucketError(
                    f"{self} gave no answer for {self.patience:g} s ({cause}). Check "
                    "AWS_ENDPOINT_URL, or try again when the server is back."
                )
            time.sleep(0.25)


def is_plain(part: str) -> bool:
    """Whether a part of a key can name a file, and stays in its folder."""
    return part not in ("", ".", "..") and part.isprintable() and len(part.encode()) < 256


def _settings() -> tuple[tuple[str, str], ...]:
    return tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))


@cache
def _client(process: int, settings: object) -> Any:
    """One for each process, since a fork must not share connections, and for each setting."""
    import boto3
    from botocore.config import Config

    limits = Config(connect_timeout=5, read_timeout=20, retries={"total_max_attempts": 1})
    return boto3.Session().client("s3", config=limits)
