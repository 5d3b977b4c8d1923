"""Runs a file that `lit-bwe export` wrote, through ONNX Runtime."""

import json
import os
from pathlib import Path

import numpy as np
import onnxruntime

from lit_bwe.errors import UserError
from lit_bwe.inference.network import Facts, Network, SteppingNetwork

FORMAT = 1
KEY = "lit_bwe"  # the metadata entry: JSON with the format, the facts and, for a step, its delay


def open_session(graph: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures reach us as exceptions
    # ONNX lets a tensor name a file to read its values from. No file lies under this path.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=False)


def onnx_network(path: Path) -> Network:
    graph = path.read_bytes()
    try:
        session = open_session(graph)
        notes = json.loads(session.get_modelmeta().custom_metadata_map[KEY])
        if notes["format"] > FORMAT:
            raise UserError(f"{path} was written by a newer lit-bwe; upgrade to open it")
        facts = Facts(**notes["facts"])
        return OnnxSteps(session, facts, notes["delay"]) if "delay" in notes else OnnxBlocks(session, facts)
    except UserError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise UserError(f"{path} is damaged or was not written by `lit-bwe export`") from error


class OnnxBlocks(Network):
    def __init__(self, session: onnxruntime.InferenceSession, facts: Facts) -> None:
        self.session, self.facts = session, facts

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        return self.session.run(["wide"], {"narrow": narrow[None]})[0][0]


class OnnxSteps(SteppingNetwork[list[np.ndarray]]):
    def __init__(self, session: onnxruntime.InferenceSession, facts: Facts, delay: int) -> None:
        self.session, self.facts, self.delay = session, facts, delay
        self._inputs = [value.name for value in session.get_inputs()]
        self._outputs = [value.name for value in session.get_outputs()]
        self._silence = [np.zeros(value.shape, np.float32) for value in session.get_inputs()[1:]]

    def fresh_state(self) -> list[np.ndarray]:
        return self._silence

    def step(self, chunk: np.ndarray, state: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        wide, *state = self.session.run(self._outputs, dict(zip(self._inputs, [chunk[None], *state], strict=True)))
        return wide[0], state
