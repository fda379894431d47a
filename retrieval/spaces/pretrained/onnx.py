"""Running a model's ONNX file on one sequence of tokens."""

from pathlib import Path

import numpy as np

from retrieval.base.arrays import Array, Floats

OWN_POOLING = "sentence_embedding"
"""The output of a file into which sentence-transformers has exported the pooling too."""


class Session:
    def __init__(self, path: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Workers and batches already take a core each.
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._inputs = [one.name for one in self._session.get_inputs()]
        self.outputs: list[str] = [one.name for one in self._session.get_outputs()]

    def run(self, output: str, ids: Array, types: Array | None = None) -> Floats:
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids) if types is None else types,
            "position_ids": np.arange(len(ids)),
        }
        found: Floats = self._session.run([output], {name: offered[name][None] for name in self._inputs})[0][
            0
        ]
        return found

    def first(self, ids: Array, types: Array | None = None) -> Floats:
        return self.run(next(name for name in self.outputs if name != OWN_POOLING), ids, types)
