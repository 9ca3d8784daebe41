"""Runs by their keys: where two differ, and which have given values."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from farreach.config import keys, yaml_text
from farreach.config.stored import Stored
from farreach.core.errors import InputError
from farreach.rundir.run import Run


def differences(first: Path, second: Path) -> dict[str, tuple[Any, Any]]:
    """Keys, input files and code. What a run lacks is None."""
    one, other = (_facts(Stored(Run(path))) for path in (first, second))
    pairs = {key: (one.get(key), other.get(key)) for key in one | other}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def having(paths: Sequence[Path], wanted: Mapping[str, str]) -> set[Path]:
    """The runs with all these values, each given as on a command line."""
    meant = {key: (text, yaml_text.parse(text, key)) for key, text in wanted.items()}
    found, known = set(), set[str]()
    for path in paths:
        try:
            values = Stored(Run(path)).values
        except InputError:  # a damaged run has no values
            continue
        known |= values.keys()
        if all(key in values and values[key] in meant[key] for key in meant):
            found.add(path)
    if known and (strange := wanted.keys() - known):
        raise keys.unknown("key", min(strange), known)
    return found


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _facts(run: Stored) -> dict[str, Any]:
    facts = dict(run.values) | {f"{key} before": values for key, values in run.earlier.items()}
    for name, content in run.files.items():
        facts[name] = f"sha256:{hashlib.sha256(content).hexdigest()[:10]}"
    for name in sorted({name for code in run.codes for name in code}):
        digests = dict.fromkeys(code[name][:10] for code in run.codes if name in code)
        facts[f"code of {name}"] = ", then ".join(digests)
    return facts
