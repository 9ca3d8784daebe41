"""A trained policy as an ONNX file. docs/how-to/export.md describes the file."""

import inspect
import io
import json
import logging
import os
import re
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from itertools import dropwhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch

import farreach
from farreach.config.stored import Stored
from farreach.core import extras
from farreach.core.errors import InputError
from farreach.core.interface.reading import OBSERVATION, Reading
from farreach.learners.base.agent import Agent
from farreach.learners.base.graph import Graph, input_dtype
from farreach.rundir.output import write_file
from farreach.rundir.run import Run
from farreach.trained.loading import restore

if TYPE_CHECKING:
    import onnx

    from farreach.envs.scene.task import SceneTask

FORMAT = 1  # of the contract
OPSET = 18
_PICTURE = "RGB from 0 to 255, as (height, width, 3)"


def export(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    trust_code: bool = False,
    observation: bool = False,
) -> Path:
    """Write the policy and the distance that `load` gives as one ONNX file.

    A scene's file takes MuJoCo's state and gives its controls. With `observation` it takes the
    observation and gives the action, as any other task's does.
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".onnx":
        raise InputError(f"--out must end in .onnx, unlike {path}.")
    extras.require("onnx", "Exporting")
    agent, checkpoint = restore(run, trust_code)
    stored, scene = Stored(Run(Path(run))), None
    if stored.values["task.name"] == "scene":
        scene = stored.verified(with_result=False).experiment(trust_code=trust_code).build_task()
    about = checkpoint.method, checkpoint.learner.updates
    write_file(path, to_onnx(agent, *about, cast("SceneTask | None", scene), observation))
    return path


def to_onnx(
    agent: Agent,
    method: str,
    updates: int,
    scene: "SceneTask | None" = None,
    observation: bool = False,
) -> bytes:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to Microsoft
    import onnxruntime

    name = method.rpartition(":")[2]
    if agent.samples and type(agent).logits is Agent.logits:
        remedy = "Export a method that learns."
        if name != method:
            remedy = "Give its Agent `logits(codes, goal_codes)`."
        raise InputError(
            f"{name} cannot be exported: it draws its actions, and does not say how. {remedy}"
        )
    about = {"farreach": farreach.__version__, "method": name, "updates": updates}
    graph = Graph(agent).eval()
    contract: dict[str, Any] = {"format": FORMAT} | about | _contract(agent)
    if scene:
        from farreach.trained import scene_graph  # which imports MuJoCo

        contract = scene_graph.explained(contract, scene)
        if not observation:
            graph = scene_graph.SceneGraph(agent, scene).eval()
            contract = scene_graph.on_state(contract, scene)
    try:
        content = _described(_converted(graph, contract), contract)
        # An operator may convert, and yet have no kernel for its types or fix the batch size.
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        blanks = [blank.numpy() for blank in graph.blank_inputs(3)]
        session.run(None, dict(zip(contract["inputs"], blanks, strict=True)))
    except Exception as error:  # torch's and ONNX Runtime's errors have no common base
        raise InputError(
            f"{name} cannot be exported: {_cause(error)}. An Agent's encode, act, gap and logits "
            "must be torch operations that ONNX has, with no NumPy, no `len(codes)` and no branch "
            "on a tensor's value."
        ) from error
    return content


def _converted(graph: Graph, contract: dict[str, Any]) -> "onnx.ModelProto":
    inputs, batch = graph.blank_inputs(7), {0: torch.export.Dim("batch")}
    with _quiet():
        # Given a module, `onnx.export` would settle for a graph that takes only some batch sizes.
        program = torch.export.export(graph, inputs, dynamic_shapes=((batch,) * len(inputs),))
        converted = torch.onnx.export(
            program,
            input_names=list(contract["inputs"]),
            output_names=list(contract["outputs"]),
            opset_version=OPSET,
            optimize=False,  # a runtime does that as it loads the file
            verbose=False,
        )
    assert converted is not None
    return converted.model_proto


@contextmanager
def _quiet() -> Iterator[None]:
    """torch warns of its own internals, and prints the whole graph when it fails."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _cause(error: BaseException) -> str:
    """The first sentence of the deepest error, and the line of the agent's code that met it."""
    libraries = [Path(inspect.getfile(each)).parent for each in (farreach, torch)]
    frames = traceback.extract_tb(error.__traceback__)
    while error.__cause__ is not None:
        error = error.__cause__
    said = re.split(r"\.\s|\n", str(error).strip())[0].rstrip(".")
    if said.startswith("Constraints violated"):
        return "its code depends on the size of the batch"
    inside = dropwhile(lambda frame: frame.filename != inspect.getfile(Graph), frames)
    for frame in inside:
        if not any(map((file := Path(frame.filename)).is_relative_to, libraries)):
            return f"{file.name}, line {frame.lineno}: {said}"
    return said


def _described(model: "onnx.ModelProto", contract: dict[str, Any]) -> bytes:
    import onnx

    for ends, described in ((model.graph.input, "inputs"), (model.graph.output, "outputs")):
        del ends[:]  # torch gives the batch a name of its own
        for name, end in contract[described].items():
            kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(end["dtype"]))
            ends.append(onnx.helper.make_tensor_value_info(name, kind, end["shape"]))
    del model.graph.value_info[:]
    _strip(model.graph)
    model.metadata_props.add(key="farreach", value=json.dumps(contract))
    written: bytes = model.SerializeToString()
    return written


def _strip(graph: "onnx.GraphProto") -> None:
    """torch notes a stack trace on each node, with this machine's paths and the agent's source."""
    del graph.metadata_props[:]
    for node in graph.node:
        del node.metadata_props[:]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _strip(attribute.g)


def _contract(agent: Agent) -> dict[str, Any]:
    spec, size = agent.spec, agent.spec.action_size
    seen, goal = spec.readings
    action: dict[str, Any]
    if spec.discrete:
        first = int(spec.action_low[0]) if spec.action_low else 0
        action = {"shape": ["batch"], "dtype": "int64", "low": first, "high": first + size - 1}
    else:
        low, high = spec.action_low or [-1.0] * size, spec.action_high or [1.0] * size
        action = {"shape": ["batch", size], "dtype": "float32", "low": low, "high": high}
    how = "drawn by `probabilities`" if agent.samples else "the best action"
    outputs = {
        "action": action | {"meaning": f"{how}, in the environment's units"},
        "distance": {"shape": ["batch"], "dtype": "float32", "meaning": "the learned distance"},
    }
    if agent.samples:
        outputs["probabilities"] = {
            "shape": ["batch", size],
            "dtype": "float32",
            "meaning": "of each action from `low` up",
        }
    inputs = _inputs("observation", seen, OBSERVATION) | _inputs("goal", goal, ())
    return {"inputs": inputs, "outputs": outputs}


def _inputs(name: str, reading: Reading, alone: tuple[str | int, ...]) -> dict[str, Any]:
    """One for each part. Unless the only one is that at `alone`, each says where it is found."""
    inputs: dict[str, Any] = {}
    plain = [part.path for part in reading.parts] == [alone]
    for part in reading.parts:
        rgb = reading.plain and reading.pixels
        end = {
            "shape": ["batch", *part.shape],
            "dtype": input_dtype(reading, part),
            "meaning": _PICTURE if rgb else "as the environment gives it, not normalised",
        }
        inputs |= {name: end} if plain else {f"{name}:{part.name}": end | {"path": part.path}}
    return inputs
