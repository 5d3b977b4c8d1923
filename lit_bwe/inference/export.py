"""Writes a model as one ONNX file, and checks that file against torch before keeping it."""

import io
import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from lit_bwe.audio import from_pcm16, read_mono, to_pcm16
from lit_bwe.errors import UserError
from lit_bwe.files import ASSETS, atomic
from lit_bwe.inference.network import SteppingNetwork
from lit_bwe.inference.onnx_network import FORMAT, KEY, onnx_network
from lit_bwe.inference.torch_network import evaluating, spec_of
from lit_bwe.models.base import Model
from lit_bwe.models.streaming import StreamingModel

OPSET = 20  # the first with Gelu
LEAST_SNR = 60.0
SPEECH = ASSETS / "demo/valid/librivox/01.flac"
ADVICE = "tracing freezes len(x) and int(n), so take sizes from x.shape"


def export(model: Model, path: Path) -> float:
    """Returns the file's agreement with torch on speech, as a signal-to-noise ratio in dB."""
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise UserError("only models trained by gradient can be exported; use this checkpoint as it is")
    notes: dict[str, Any] = {"format": FORMAT, "facts": asdict(spec_of(model))}
    with evaluating(model), warnings.catch_warnings(action="ignore"):  # `agreement` settles the tracer's doubts
        if isinstance(model, StreamingModel):
            graph = _trace_step(model.for_export())
            notes["delay"] = model.delay
        else:
            graph = _trace(model, {"narrow": torch.zeros(1, model.input_rate)}, ["wide"])
        _halve_exact_weights(graph.graph)
        onnx.helper.set_model_props(graph, {KEY: json.dumps(notes)})
        with atomic(path) as partial:
            partial.write_bytes(graph.SerializeToString())
            try:
                snr = agreement(model, partial)
            except Exception as error:  # ONNX Runtime's errors share no narrower class
                cause = str(error.__cause__ or error).splitlines()[0]
                raise UserError(f"the ONNX graph fails at another length or batch size; {ADVICE} ({cause})") from error
            if not snr >= LEAST_SNR:
                raise UserError(f"the ONNX graph agrees with torch to only {snr:.0f} dB, and was not kept; {ADVICE}")
    return snr


def agreement(model: Model, path: Path) -> float:
    """The worst SNR in dB over lengths and batches that differ from the traced ones, which a trace can freeze."""
    network = onnx_network(path)
    speech = from_pcm16(to_pcm16(read_mono(SPEECH, model.input_rate)))
    start = model.input_rate // 2
    pairs = [(clip, network(clip)) for clip in (speech[start:][:12345], speech[2 * start :][:700])]
    if isinstance(network, SteppingNetwork):  # a stream carries many calls as one batch
        calls = speech[start:][:3000].reshape(3, -1)
        wide = network.finish(calls, network.fresh_state(len(calls)))[:, model.rates.to_output(network.delay) :]
        pairs += zip(calls, wide, strict=True)
    ratios = []
    for narrow, actual in pairs:
        with torch.no_grad():
            expected = model(torch.tensor(narrow)[None])[0].double().numpy()
        error = np.sum((actual - expected) ** 2) if actual.shape == expected.shape else np.inf
        ratios.append(10 * (np.log10(np.sum(expected**2) + 1e-20) - np.log10(error + 1e-30)))
    return float(np.min(ratios))


class FlatStep(nn.Module):
    """`step` with each piece of state as an argument of its own."""

    def __init__(self, model: StreamingModel, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, chunk: Tensor, *pieces: Tensor) -> tuple[Tensor, ...]:
        wide, state = self.model.step(chunk, dict(zip(self.names, pieces, strict=True)))
        return wide, *(state[name] for name in self.names)


def _trace_step(model: StreamingModel) -> onnx.ModelProto:
    chunk = torch.zeros(1, 7 * model.block_stride)
    _, state = model.step(chunk, {})
    inputs = {"narrow": chunk} | {f"state.{name}": torch.zeros(piece.shape) for name, piece in state.items()}
    return _trace(FlatStep(model, list(state)).eval(), inputs, ["wide", *(f"next.{name}" for name in state)])


def _trace(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> onnx.ModelProto:
    file = io.BytesIO()
    try:
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in [*inputs, *outputs]}
            | {"narrow": {0: "batch", 1: "samples"}, "wide": {0: "batch", 1: "wide_samples"}},
            opset_version=OPSET,
            # The newer exporter drops terms such as `+ 1e-12` as it optimises, and unoptimised its steps are slower.
            dynamo=False,
        )
    except RuntimeError as error:
        raise UserError(f"ONNX cannot express this model: {str(error).splitlines()[0]}") from error
    graph = onnx.load_from_string(file.getvalue())
    for state, following in zip(graph.graph.input[1:], graph.graph.output[1:], strict=True):
        following.type.CopyFrom(state.type)  # the tracer does not see that these shapes are fixed
    return graph


def _halve_exact_weights(graph: onnx.GraphProto) -> None:
    """Stores as float16 the weights that lose nothing by it. ONNX Runtime widens them once, on loading."""
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype != np.float32 or values.size < 1024:
            continue
        with np.errstate(over="ignore"):
            halves = values.astype(np.float16)
        if np.array_equal(halves, values):
            name = tensor.name
            tensor.CopyFrom(onnx.numpy_helper.from_array(halves, f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
