"""Runs a file that `lit-bwe export` wrote, through ONNX Runtime."""

import json
import os
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime

from lit_bwe.errors import UserError
from lit_bwe.inference.network import ModelSpec, Network, State, SteppingNetwork
from lit_bwe.models.rates import CONTEXT_SECONDS

FORMAT = 2
KEY = "lit_bwe"  # the metadata entry: JSON with the format, the facts and, for a step, its delay
MOST_BYTES = 2**31  # the format holds no more


def _open_session(graph: bytes, plan_memory: bool = False) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # on Windows, the environment has no say
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # threads take whole blocks, which scales better
    options.enable_mem_pattern = plan_memory  # a tenth faster on packets, but twice the memory on long chunks
    options.log_severity_level = 4  # failures reach us as exceptions
    # ONNX lets a tensor name a file to read its values from. No file lies under this path.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=False)


def onnx_network(path: Path) -> Network:
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"{path} is beyond our limit of 2 GiB for an ONNX file")
    graph = path.read_bytes()
    try:
        session = _open_session(graph)
        notes = json.loads(session.get_modelmeta().custom_metadata_map[KEY])
        if notes["format"] <= FORMAT:
            return _checked(graph, session, ModelSpec(**notes["facts"]), notes.get("delay"))
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise UserError(f"{path} is damaged or was not written by `lit-bwe export`") from error
    raise UserError(f"{path} was written by a newer lit-bwe; upgrade to open it")


def _checked(graph: bytes, session: onnxruntime.InferenceSession, spec: ModelSpec, delay: int | None) -> Network:
    """A file whose notes do not describe its graph fails here, and only once."""
    rates, lengths = spec.rates, (spec.context, spec.stride - 1, delay or 0)
    if not all(isinstance(length, int) and 0 <= length <= CONTEXT_SECONDS * rates.input for length in lengths):
        raise ValueError(lengths)
    if spec.stride % rates.period or (delay or 0) % rates.period:
        raise ValueError("the stride and the delay must last whole output samples")
    network = OnnxBlocks(graph, session, spec) if delay is None else OnnxSteps(graph, session, spec, delay)
    if isinstance(network, SteppingNetwork):
        wide = network.step(np.zeros((1, spec.stride), np.float32), network.fresh_state(1))[0][0]
    else:
        wide = network(np.zeros(spec.stride, np.float32))
    if wide.shape != (rates.to_output(spec.stride),):
        raise ValueError("the output's length does not follow from the rates")
    return network


def _unpickled(graph: bytes, spec: ModelSpec, delay: int | None) -> Network:
    """A session cannot be pickled, so its graph travels in its place."""
    return _checked(graph, _open_session(graph), spec, delay)


class OnnxBlocks(Network):
    def __init__(self, graph: bytes, session: onnxruntime.InferenceSession, spec: ModelSpec) -> None:
        self.graph, self.session, self.spec = graph, session, spec

    def __reduce__(self) -> tuple:
        return _unpickled, (self.graph, self.spec, None)

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        return self.session.run(["wide"], {"narrow": narrow[None]})[0][0]


class OnnxSteps(SteppingNetwork):
    def __init__(self, graph: bytes, session: onnxruntime.InferenceSession, spec: ModelSpec, delay: int) -> None:
        self.graph, self.session, self.spec, self.delay = graph, session, spec, delay
        self._shapes = {value.name: value.shape[1:] for value in session.get_inputs()[1:]}
        self.floor_name = "state.floor" if "state.floor" in self._shapes else ""
        self._outputs = [value.name for value in session.get_outputs()]

    def __reduce__(self) -> tuple:
        return _unpickled, (self.graph, self.spec, self.delay)

    @cached_property
    def for_packets(self) -> SteppingNetwork:
        return OnnxSteps(self.graph, _open_session(self.graph, plan_memory=True), self.spec, self.delay)

    def fresh_state(self, batch: int) -> State:
        return {name: np.zeros((batch, *shape), np.float32) for name, shape in self._shapes.items()}

    def step(self, chunk: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        wide, *pieces = self.session.run(self._outputs, {"narrow": chunk, **state})
        return wide, dict(zip(self._shapes, pieces, strict=True))
