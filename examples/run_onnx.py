"""Runs an exported policy with ONNX Runtime and NumPy alone. Copy `Policy` into your program.

farreach export runs/a --out policy.onnx
python examples/run_onnx.py policy.onnx "[1, 1]" "[1, 7]"
"""

import json
import os
import sys

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to Microsoft
import onnxruntime


class Policy:
    def __init__(self, path, seed=0):
        onnxruntime.set_seed(seed)  # a policy with discrete actions draws them
        self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        self.contract = json.loads(self.session.get_modelmeta().custom_metadata_map["farreach"])

    def __call__(self, observations, goals):
        """For a batch of raw observations and goals: the actions, and the learned distances."""
        given = {}
        for name, end in self.contract["inputs"].items():
            values = goals if name.startswith("goal") else observations
            for key in end.get("path", ()):  # only if the policy takes several arrays of a Dict
                values = [each[key] for each in values]
            given[name] = np.asarray(values, end["dtype"])
        return self.session.run(["action", "distance"], given)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    observation, goal = map(json.loads, sys.argv[2:])
    actions, distances = Policy(sys.argv[1])([observation], [goal])
    print(f"action {actions[0]}, at a distance of {distances[0]:.1f}")
