"""A scene with its includes, meshes and textures as one zip file, whose first member it is."""

import io
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import mujoco

from farreach.core.errors import InputError

MAX_BYTES = 256 * 2**20  # of all files together, before compression
REACHER = "gymnasium/reacher.xml"
_SUFFIXES = (".xml", ".mjcf", ".urdf")


def pack(path: Path) -> tuple[str, bytes]:
    """The archive's name and bytes, which depend on the files' content and layout alone."""
    try:
        _require_small(path.stat().st_size)
        content, main = path.read_bytes(), _absolute(path)
        if zipfile.is_zipfile(io.BytesIO(content)):  # as a run directory keeps it
            return path.name, content
        members = [main, *sorted(_needs(main) - {main})]
        _require_small(sum(member.stat().st_size for member in members))
        root = os.path.commonpath([member.parent for member in members])
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for member in members:
                undated = zipfile.ZipInfo(str(member.relative_to(root)))
                archive.writestr(undated, member.read_bytes(), zipfile.ZIP_DEFLATED)
    except OSError as error:
        raise InputError(
            f"task.mjcf: cannot read {str(error.filename)!r}: {error.strerror}."
        ) from None
    return f"{path.stem}.zip", packed.getvalue()


def packed_reacher() -> bytes:
    return pack(Path(str(files("gymnasium") / "envs/mujoco/assets/reacher.xml")))[1]


@contextmanager
def unpacked(content: bytes) -> Iterator[mujoco.MjSpec]:
    """The scene, to be compiled inside the block. MuJoCo's complaints become `InputError`s."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _require_small(sum(member.file_size for member in archive.infolist()))
                archive.extractall(folder)
                main = Path(folder, archive.namelist()[0])
        except (zipfile.BadZipFile, zlib.error, IndexError, RuntimeError) as error:
            raise InputError(f"task.mjcf is a damaged archive: {error}. Give the XML.") from None
        if outside := sorted(need for need in _needs(main) if not need.is_relative_to(folder)):
            raise InputError(
                f"task.mjcf refers to {str(outside[0])!r} by a path that workers on other "
                "machines would not have. Give that path relative to the scene."
            )
        with _complaints(folder):
            yield _parsed(main)


def _absolute(path: str | Path) -> Path:
    """Links are not followed: the archive must hold each file under the name that the XML uses."""
    return Path(os.path.normpath(Path(path).absolute()))


def _parsed(main: Path) -> mujoco.MjSpec:
    if main.suffix.lower() not in _SUFFIXES or not main.is_file():
        raise InputError(
            f"task.mjcf: {main.name!r} is not a MuJoCo XML file. Give the scene's own .xml, and "
            "the files that it refers to go with it."
        )
    if main.suffix == ".xml":
        return mujoco.MjSpec.from_file(str(main))
    alias = f"{main}.xml"  # MuJoCo chooses its reader by the suffix
    return mujoco.MjSpec.from_file(alias, include={alias: main.read_bytes()})


def _needs(main: Path) -> set[Path]:
    """The files that a scene refers to. Compiling it will name any that is missing."""
    with _complaints(main.parent):
        scene = _parsed(main)
        listed = mujoco.mju_getXMLDependencies(str(main))
    # MuJoCo's list misplaces assets whose folder is set in another XML file than their own.
    shapes = [each.file for each in (*scene.meshes, *scene.hfields, *scene.skins)]
    pictures = [file for each in scene.textures for file in (each.file, *each.cubefiles)]
    for folder, names in ((scene.meshdir, shapes), (scene.texturedir, pictures)):
        stripped = [Path(name).name if scene.strippath else name for name in names]
        listed += [str(main.parent / folder / name) for name in stripped]
    return {need for need in map(_absolute, listed) if need.is_file()}


@contextmanager
def _complaints(folder: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        words = " ".join(str(error).replace(f"{folder}/", "").split())
        raise InputError(f"MuJoCo cannot load task.mjcf. It says: {words}") from None


def _require_small(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"task.mjcf and its files are over the limit of {MAX_BYTES >> 20} MiB. "
            "Use coarser meshes and textures."
        )
