"""Finds a way to draw without a display, and keeps the process's OpenGL contexts."""

import atexit
import ctypes
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module, reload
from typing import Any

from farreach.core.errors import InputError

_CHOOSER = "mujoco.rendering.classic.gl_context"  # reads MUJOCO_GL once, as it is imported
_LOCK = threading.RLock()  # a context is current in one thread at a time


@dataclass(frozen=True)
class _Context:
    name: str
    handle: Any  # MuJoCo's `GLContext`
    gl: Any  # PyOpenGL's `GL`, which binds to a platform when it is imported


@contextmanager
def current() -> Iterator[Any]:
    """The GL functions, for this thread alone until the block ends."""
    with _LOCK:
        context = _open()
        with context.handle.as_current():
            yield context.gl


@contextmanager
def apart() -> Iterator[None]:
    """Like `current`, for MuJoCo's renderer, whose settings would spoil the policies' pictures."""
    with _LOCK, _second().as_current():
        yield


@cache
def _second() -> Any:
    handle = type(_open().handle)(1, 1)
    atexit.register(_free, handle)
    return handle


def backend() -> str:
    """What draws the pictures, such as `egl: llvmpipe`. `InputError` says what to install."""
    with current() as gl:
        return f"{_open().name}: {gl.glGetString(gl.GL_RENDERER).decode()}"


def lend_backend() -> None:
    """Without a display, makes other people's MuJoCo code draw as ours does, and not by GLFW."""
    if sys.platform == "linux" and not {"DISPLAY", "MUJOCO_GL"} & os.environ.keys():
        with suppress(InputError):  # that code may need no OpenGL
            os.environ["MUJOCO_GL"] = _open().name
            reload(import_module(_CHOOSER))


def load_triton_before_mesa() -> None:
    """Triton carries its own LLVM, and importing it crashes a process that has loaded Mesa's.

    It comes with torch's CUDA build, whose optimisers import it.
    """
    if not hasattr(ctypes.CDLL(None), "LLVMContextCreate"):
        with suppress(ImportError):
            import_module("triton")


def _candidates() -> tuple[str, ...]:
    if sys.platform == "darwin":
        return ("cgl",)
    for variable in ("MUJOCO_GL", "PYOPENGL_PLATFORM"):
        if (chosen := os.environ.get(variable, "").strip().lower()) in ("egl", "osmesa"):
            return (chosen,)
    # MuJoCo's EGL takes the first visible GPU, but GPU 0 when a worker was given none.
    given_none = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return ("osmesa", "egl") if given_none else ("egl", "osmesa")


@cache
def _open() -> _Context:
    os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa draws in the caller, not a thread a core
    load_triton_before_mesa()
    failures = []
    for name in _candidates():
        try:
            return _open_with(name)
        except Exception as error:  # a missing library surfaces as nearly any type of error
            sentence = re.split(r"\.\s|\n", str(error).strip())[0]
            failures.append(f"{name}: {sentence}")
    raise InputError(
        f"Pictures need EGL or OSMesa, and neither could start ({'; '.join(failures)}). "
        "Install OSMesa (`apt install libosmesa6` or `dnf install mesa-libOSMesa`) or EGL "
        "(`apt install libegl1 libgl1`), and leave MUJOCO_GL and PYOPENGL_PLATFORM unset. "
        "task.observation=state needs neither."
    )


def _open_with(name: str) -> _Context:
    before, platform = set(sys.modules), os.environ.get("PYOPENGL_PLATFORM")
    try:
        kind = import_module(f"mujoco.{name}").GLContext
        kind._context = None  # or the finaliser of one that failed to start prints a traceback
        handle = kind(1, 1)
        atexit.register(_free, handle)
        return _Context(name, handle, import_module("OpenGL.GL"))
    except Exception:
        # PyOpenGL stays bound to the platform that failed, unless it is imported afresh.
        for module in set(sys.modules) - before:
            if module.startswith(("OpenGL", f"mujoco.{name}")):
                del sys.modules[module]
        raise
    finally:
        # MuJoCo sets it, and workers on other machines must not inherit this one's choice.
        if platform is None:
            os.environ.pop("PYOPENGL_PLATFORM", None)


def _free(handle: Any) -> None:
    """While PyOpenGL's modules still exist. The lock is kept, so that no thread draws after."""
    if _LOCK.acquire(timeout=5):
        with suppress(Exception):  # dm_control may have ended the display, and so freed it
            handle.free()
        handle._context = None
