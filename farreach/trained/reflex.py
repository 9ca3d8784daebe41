"""The action for one state, as a graph that ONNX Runtime runs on the calling thread.

An action takes some hundreds of small operations. Torch spends microseconds on dispatching each.
"""

import io
import os
import threading
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from farreach.core.task import Array
from farreach.learners.base.agent import Agent, tensor

_OPSET = 18
_INPUTS = ("observation", "goal")
_EXPORTING = threading.Lock()  # torch's exporter keeps its state in globals


class _Acting(nn.Module):
    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent

    def forward(self, observation: Tensor, goal: Tensor) -> Tensor:
        return self.agent.steer(observation, goal)


class Reflex:
    """The twin of `agent.towards(goal)(observation)` for a batch of one, if nothing is drawn."""

    def __init__(self, agent: Agent, observation: Array, goal: Array) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to Microsoft
        import onnx
        import onnxruntime

        content = io.BytesIO()
        with _EXPORTING, warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                _Acting(agent).eval(),
                (tensor(observation), tensor(goal)),
                content,  # type: ignore[arg-type]
                input_names=list(_INPUTS),
                opset_version=_OPSET,
                keep_initializers_as_inputs=True,  # or equal weights of two types are merged
                dynamo=False,  # deprecated, but its successor would hold the first call much longer
            )
        model = onnx.load_from_string(content.getvalue())
        used = [each for each in model.graph.input if each.name in _INPUTS]
        del model.graph.input[:]  # so that the weights are constants again
        model.graph.input.extend(used)
        self._used = {each.name for each in used}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3  # errors alone
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, observation: Array, goal: Array) -> Array:
        given = zip(_INPUTS, (observation, goal), strict=True)
        feed = {name: np.ascontiguousarray(at) for name, at in given if name in self._used}
        action: Array = self._session.run(None, feed)[0]
        return action
