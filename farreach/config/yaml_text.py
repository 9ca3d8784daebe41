"""YAML as researchers write it: `3e-4` is a number, `010` is not 8, and no key comes twice."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import yaml

from farreach.core.errors import InputError

MAX_DEPTH = 64
MAX_VALUES = 100_000  # keys, lists and mappings count, and an alias counts as all that it repeats
MAX_CHARACTERS = 2**20  # in keys and text
MAX_KEY = 1000  # characters, with those of the keys above it

_TAG = "tag:yaml.org,2002:"
_EXPONENT = re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
_OCTAL = re.compile(r"[-+]?0[0-7_]+")
_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"
_TOO_MANY = f"has more than the limit of {MAX_VALUES:,} values, with its aliases written out"


class _Spelt:
    """A number that a text key reads as it was typed: pydantic takes `str` of it."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _Int(_Spelt, int):
    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class _Float(_Spelt, float):
    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


class _Word(str):
    """An unquoted yes, no, on or off. The type of its key says whether it is text or a truth."""


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _ConfigLoader(_Loader):
    """Takes for text some of what YAML 1.1 does not, and never the other way round.

    So whatever `dump` has written, in any release, reads back as it was.
    """

    def number(self, node: yaml.ScalarNode) -> object:
        if ":" in node.value or _OCTAL.fullmatch(node.value):  # base 60, and base 8
            return node.value
        whole = node.tag == f"{_TAG}int"
        value = self.construct_yaml_int(node) if whole else self.construct_yaml_float(node)
        if str(value) == node.value:
            return value
        spelt = _Int(value) if whole else _Float(value)
        spelt.spelling = node.value
        return spelt

    def truth(self, node: yaml.ScalarNode) -> object:
        return {"true": True, "false": False}.get(node.value.lower(), _Word(node.value))


for _kind, _construct in {
    "int": _ConfigLoader.number,
    "float": _ConfigLoader.number,
    "bool": _ConfigLoader.truth,
    "timestamp": _ConfigLoader.construct_yaml_str,
    "value": _ConfigLoader.construct_yaml_str,  # a lone `=`
}.items():
    _ConfigLoader.add_constructor(_TAG + _kind, _construct)


class _Dumper(yaml.SafeDumper):
    def text(self, text: str) -> yaml.ScalarNode:
        # Unless it is escaped, U+0085 reads back as a space or a newline.
        style = '"' if "\x85" in text else "|" if "\n" in text else None
        return self.represent_scalar(f"{_TAG}str", text, style)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(_Word, lambda dumper, word: dumper.represent_data(str(word)))
_Dumper.add_representer(_Int, lambda dumper, number: dumper.represent_int(int(number)))
_Dumper.add_representer(_Float, lambda dumper, number: dumper.represent_float(float(number)))

# YAML 1.1 wants a dot and a signed exponent. The dumper must know too, to quote such text.
for _side in (_Loader, _Dumper):
    _side.add_implicit_resolver(f"{_TAG}float", _EXPONENT, list("-+.0123456789"))


def parse(text: str | bytes, origin: str) -> Any:
    return _load(text, origin, _ConfigLoader)


def parse_manifest(text: bytes, origin: str) -> Any:
    """As kubectl reads YAML, for which `defaultMode: 0400` is octal and `yes` is true."""
    return _load(text, origin, _Loader)


def dump(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def require_storable(config: Any) -> None:
    """Refuses a validated config that is ambiguous, or whose `config.yaml` would not read back."""
    # The file has a few keys that the dataclass lacks.
    for key, value in _leaves(config, "The config", spare=100):
        if isinstance(value, _Word):
            raise InputError(
                f"{key}: {value} could be text or a truth value. Write true or false, or put it in "
                f"quotes, as '{value}'."
            )


def _load(text: str | bytes, origin: str, loader: type[_Loader]) -> Any:
    try:
        _count_events(text, origin)
        document = yaml.load(text, loader)
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and has a limit of its own
            raise _over(origin, _TOO_DEEP) from None
        # Not `str(error)`: it quotes the line, which may hold a password.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{origin} is not valid YAML in UTF-8: {error}") from None
    except (ValueError, LookupError, AttributeError, TypeError):  # as from `!!int x`
        raise InputError(f"{origin} has a number or a tagged value that cannot be read.") from None
    _leaves(document, origin)
    return document


def _count_events(text: str | bytes, origin: str) -> None:
    """Before anything is built, since building recurses, and copies what `<<` merges."""
    values = characters = 0
    sizes: dict[str | None, int] = {}  # by anchor
    opened: list[tuple[str | None, int]] = []  # each anchor, and the values before it
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor has no end
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        # A number's digits are counted here alone, so there is room for them.
        _check(origin, len(opened), values, characters - 24 * MAX_VALUES)


def _leaves(document: Any, origin: str, spare: int = 0) -> list[tuple[str, Any]]:
    """Every value that holds no other, with its dotted key. Refuses what is over a limit."""
    leaves = []
    values, characters = spare, 100 * spare
    waiting = [("", document, 0)]
    while waiting:
        key, value, depth = waiting.pop()
        values += 1
        if dataclasses.is_dataclass(value):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Mapping):
            depth, values = depth + 1, values + len(value)
            for name, inner in value.items():
                dotted = f"{key}.{name}" if key else str(name)
                if len(dotted) > MAX_KEY:
                    raise _over(origin, f"has a key over the limit of {MAX_KEY:,} characters")
                characters += len(dotted) - len(key)
                waiting.append((dotted, inner, depth + str(name).count(".")))
        elif isinstance(value, list | tuple):
            depth += 1
            waiting += [(key, inner, depth) for inner in value]
        else:
            characters += len(value) if isinstance(value, str | bytes) else 0
            leaves.append((key, value))
        _check(origin, depth, values, characters)
    return leaves


def _check(origin: str, depth: int, values: int, characters: int) -> None:
    if depth > MAX_DEPTH:
        raise _over(origin, _TOO_DEEP)
    if values > MAX_VALUES:
        raise _over(origin, _TOO_MANY)
    if characters > MAX_CHARACTERS:
        raise _over(origin, f"has more than the limit of {MAX_CHARACTERS >> 20} MiB of text")


def _over(origin: str, how: str) -> InputError:
    return InputError(f"{origin} {how}. Keep data of that size in a file that your code reads.")
