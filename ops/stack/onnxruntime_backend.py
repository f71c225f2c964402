"""Runs inside Triton, as the `onnxruntime` backend that NVIDIA's image has and its wheel lacks."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        self.inputs = [tensor["name"] for tensor in config["input"]]
        self.outputs = [tensor["name"] for tensor in config["output"]]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        # The worker shares these cores.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        path = Path(args["model_repository"], args["model_version"], "model.onnx")
        self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def execute(self, requests: list[Any]) -> list[Any]:
        parts = {
            name: [triton.get_input_tensor_by_name(request, name).as_numpy() for request in requests]
            for name in self.inputs
        }
        results = self.session.run(self.outputs, {name: np.concatenate(parts[name]) for name in parts})
        ends = np.cumsum([len(part) for part in parts[self.inputs[0]][:-1]], dtype=int)
        return [
            triton.InferenceResponse(list(map(triton.Tensor, self.outputs, share)))
            for share in zip(*(np.split(result, ends) for result in results), strict=True)
        ]
