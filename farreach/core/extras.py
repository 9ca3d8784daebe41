"""Parts of farreach whose libraries are not installed with it."""

from importlib.util import find_spec

from farreach.core.errors import InputError

_MODULES = {
    "onnx": ("onnx", "onnxruntime"),
    "peers": ("stable_baselines3", "torchrl", "pandas", "pyarrow", "tree", "lz4", "ormsgpack"),
    "tensorboard": ("tensorboard",),
    "video": ("av",),
}


def require(extra: str, needed_by: str) -> None:
    if missing := [name for name in _MODULES[extra] if find_spec(name) is None]:
        packages = " ".join(missing).replace("tree", "dm-tree")
        raise InputError(
            f"{needed_by} needs the extra `{extra}`. Run `pip install {packages}`, "
            f"or `pip install '.[{extra}]'` in farreach's folder."
        )
