"""Users' changes to the pod templates, merged much as `kubectl patch` would."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from farreach.config import keys, yaml_text
from farreach.config.inputs import read_file
from farreach.core.errors import InputError

GROUPS = ("all", "head", "cpu", "gpu", "submitter")

Patch = Mapping[str, Mapping[str, Any]]  # a partial pod template for each group that it names


def read_patch(path: Path) -> Patch:
    patch = yaml_text.parse_manifest(read_file(path, "the patch"), str(path))
    if not isinstance(patch, dict) or not all(isinstance(part, dict) for part in patch.values()):
        raise InputError(
            f"{path} must map groups ({', '.join(GROUPS)}) to pod templates, "
            "such as `cpu: {spec: {nodeSelector: {pool: spot}}}`."
        )
    for group, template in patch.items():
        if group not in GROUPS:
            raise keys.unknown(f"group in {path}:", group, GROUPS)
        for key, part in template.items():
            if key not in ("metadata", "spec") or not isinstance(part, dict):
                raise InputError(
                    f"{path}: {group} must hold only the mappings `metadata` and `spec` of a "
                    f"pod template. Check its key {key!r}."
                )
        containers = template.get("spec", {}).get("containers", [])
        if not isinstance(containers, list) or not all(map(_identity, containers)):
            raise InputError(
                f"{path}: {group} must list its containers by name. Ours has `name: ray`."
            )
    return patch


def patched(template: dict[str, Any], group: str, patches: Iterable[Patch]) -> dict[str, Any]:
    for patch in patches:
        for key in ("all", group):
            template = merge(template, patch.get(key, {}))
    return template


def merge(base: Any, patch: Any) -> Any:
    """Mappings merge, and null removes a key. Lists of named items merge; others are replaced."""
    if isinstance(patch, Mapping):
        base = base if isinstance(base, Mapping) else {}
        changes = {key: merge(base.get(key), value) for key, value in patch.items()}
        return {key: value for key, value in {**base, **changes}.items() if value is not None}
    if isinstance(base, list) and isinstance(patch, list) and all(map(_identity, base + patch)):
        by_name = [{_identity(item): item for item in items} for items in (base, patch)]
        return list(merge(*by_name).values())
    return patch


def _identity(item: Any) -> str:
    """Empty for an item without a name."""
    if not isinstance(item, Mapping):
        return ""
    if "key" in item:  # a toleration
        return f"{item['key']}:{item.get('effect')}"
    return str(item.get("mountPath", item.get("name", "")))  # one volume may be mounted twice
