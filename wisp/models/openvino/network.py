"""The model as an OpenVINO graph, which reads a few new tokens of several texts in one step."""

import sys
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wisp.models.openvino.architecture import Architecture
from wisp.models.openvino.matrices import Floats, Weights, rotation

# Importing OpenVINO imports its converter, which reports that to Google Analytics. An entry of None makes an import
# fail, and OpenVINO then does without.
sys.modules.update(dict.fromkeys(("openvino.tools.ovc", "openvino_telemetry")))  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
import openvino.opset13 as op  # noqa: E402

BLOCK_TOKENS = 32
"""OpenVINO keeps keys and values in blocks of this many tokens."""

Node = Any

_ZERO = 128  # What stands for zero in an input of 8 unsigned bits.
_DOT_PRODUCT_FLAGS = {"avx512_vnni", "avx_vnni"}


@frozen
class Span:
    """New tokens of one text, which follow the `start` tokens that `blocks` hold. The last `scored` get logits."""

    tokens: Sequence[int]
    start: int
    blocks: Sequence[int]
    scored: int


class Network:
    """A compiled model, and `memory`: for each layer, `block_count` blocks of keys and then as many of values."""

    def __init__(self, weights: Weights, architecture: Architecture, block_count: int, threads: int) -> None:
        self._weights, self._architecture = weights, architecture
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "KV_CACHE_PRECISION": "f16",
            "ENABLE_CPU_PINNING": False,  # A pinned thread would wait behind a build that runs on its core.
            "CPU_RUNTIME_CACHE_CAPACITY": 2000,
        }
        graph = _Graph(weights, architecture, has_dot_products())
        compiled = ov.Core().compile_model(graph.build(), "CPU", settings)
        self._request = compiled.create_infer_request()
        shape = (2 * architecture.layers, block_count, architecture.key_heads, BLOCK_TOKENS, architecture.head_size)
        self.memory = np.zeros(shape, np.float16)  # A block takes no memory until it is used.
        for number, part in enumerate(self.memory):
            name = f"{'value' if number % 2 else 'key'}_cache.{number // 2}"
            self._request.set_tensor(name, ov.Tensor(part, shared_memory=True))
        halves = architecture.head_size // 2
        self._frequencies = architecture.rope_base ** (-np.arange(halves) / halves)
        self.read([Span([0], 0, [0], 1)])
        _require_quick_routines(compiled, architecture.layers)
        weights.release()

    def read(self, spans: Sequence[Span]) -> list[Floats]:
        """Add each span's keys and values to its blocks. Return its logits, a row for each scored token."""
        ends = list(accumulate(len(span.tokens) for span in spans))
        scored = [row for span, end in zip(spans, ends, strict=True) for row in range(end - span.scored, end)]
        positions = np.concatenate([np.arange(len(span.tokens)) + span.start for span in spans])
        angles = np.outer(positions, self._frequencies)[:, None]
        tokens = [token for span in spans for token in span.tokens]
        inputs = {
            "embedded": self._weights.tensors.rows("token_embd.weight", tokens) * self._architecture.embedding_scale,
            "cosines": np.tile(np.cos(angles), 2).astype(np.float32),
            "sines": np.concatenate([-np.sin(angles), np.sin(angles)], axis=-1).astype(np.float32),
            "scored": _integers(scored or [0]),
            "past_lens": _integers([span.start for span in spans]),
            "subsequence_begins": _integers([0, *ends]),
            "block_indices": _integers([block for span in spans for block in span.blocks]),
            "block_indices_begins": _integers([0, *accumulate(len(span.blocks) for span in spans)]),
            "max_context_len": np.array(positions.max() + 1, np.int32),
        }
        logits = self._request.infer(inputs)[0]
        return np.split(logits[: len(scored)], list(accumulate(span.scored for span in spans))[:-1])


def has_dot_products() -> bool:
    """Say whether the processor has VNNI, the instructions that multiply and add 8-bit numbers in one go."""
    return not _DOT_PRODUCT_FLAGS.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def _require_quick_routines(compiled: Any, layers: int) -> None:
    """Fail if OpenVINO chose floats or its plain reference code for the weights, with which llama.cpp is quicker."""
    quick = 0
    for node in compiled.get_runtime_model().get_ops():
        kind, routine = (node.get_rt_info()[key].astype(str).lower() for key in ("layerType", "primitiveType"))
        if kind in ("convolution", "fullyconnected") and routine.endswith(("i8", "u8")) and "ref" not in routine:
            quick += 1
    if quick < 4 * layers:  # A layer has seven matrices, of which those with one input may have been joined.
        raise RuntimeError("it has only slow routines for this processor")


def _integers(values: Sequence[int]) -> NDArray[np.int32]:
    return np.array(values, np.int32)


def _floats(values: Any) -> Node:
    return op.constant(np.asarray(values, np.float32))


@frozen
class _Quantised:
    """A row of 8-bit numbers for each token, and the scale of each row."""

    values: Node
    scales: Node


class _Graph:
    """Builds the graph. Every value in it has a row for each token."""

    def __init__(self, weights: Weights, architecture: Architecture, has_dot_products: bool) -> None:
        self._weights, self._shape = weights, architecture
        # Without VNNI, OpenVINO's product of 8-bit matrices is half as fast as its convolution of the same numbers.
        self._convolves = not has_dot_products
        self._inputs: list[Node] = []
        self._cosines = self._input("cosines", [-1, 1, architecture.head_size], ov.Type.f32)
        self._sines = self._input("sines", [-1, 1, architecture.head_size], ov.Type.f32)
        names = ("past_lens", "subsequence_begins", "block_indices", "block_indices_begins")
        self._places = [self._input(name, [-1], ov.Type.i32) for name in names]
        self._longest = self._input("max_context_len", [], ov.Type.i32)

    def build(self) -> Any:
        state = self._input("embedded", [-1, self._shape.width], ov.Type.f32)
        scored = self._input("scored", [-1], ov.Type.i32)
        for layer in range(self._shape.layers):
            attended = self._attention(self._norm(state, f"blk.{layer}.attn_norm"), layer)
            if layer == self._shape.layers - 1:  # Nothing further is needed of the other tokens.
                state, attended = op.gather(state, scored, 0), op.gather(attended, scored, 0)
            scale = self._shape.residual_scale
            state = op.add(state, self._linear(self._quantise(attended), f"blk.{layer}.attn_output", scale))
            state = op.add(state, self._feed_forward(self._norm(state, f"blk.{layer}.ffn_norm"), layer))
        last = self._quantise(self._norm(state, "output_norm"))
        logits = self._linear(last, self._weights.output_name.removesuffix(".weight"), 1 / self._shape.logit_scale)
        return ov.Model([op.result(logits)], self._inputs)

    def _input(self, name: str, shape: list[int], kind: Any) -> Node:
        node = op.parameter(shape, kind, name=name)
        node.output(0).set_names({name})
        self._inputs.append(node)
        return node

    def _feed_forward(self, state: Node, layer: int) -> Node:
        quantised = self._quantise(state)
        gate, up = (self._linear(quantised, f"blk.{layer}.ffn_{part}") for part in ("gate", "up"))
        hidden = self._quantise(op.multiply(op.swish(gate), up))
        return self._linear(hidden, f"blk.{layer}.ffn_down", self._shape.residual_scale)

    def _attention(self, state: Node, layer: int) -> Node:
        quantised = self._quantise(state)
        query = self._with_positions(self._linear(quantised, f"blk.{layer}.attn_q"), layer, "q", self._shape.heads)
        key = self._with_positions(self._linear(quantised, f"blk.{layer}.attn_k"), layer, "k", self._shape.key_heads)
        value = self._linear(quantised, f"blk.{layer}.attn_v")
        caches = [self._input(f"{part}_cache.{layer}", [-1] * 4, ov.Type.dynamic) for part in ("key", "value")]
        inputs = [query, key, value, *caches, *self._places, _floats(self._shape.attention_scale)]
        inputs += [_unused("0"), _unused("f"), self._longest]  # No sliding window, and no ALiBi slopes.
        # Scores, rotation of the cache, sparse attention, sinks, eviction, token types and a bias among the queries.
        inputs += [_unused(kind) for kind in "iiiff00s0iiiibi"]
        attention = ov.op._PagedAttentionExtension([node.output(0) for node in inputs])
        for part in "kv":
            attention.get_rt_info()[f"num_{part}_heads"] = self._shape.key_heads
            attention.get_rt_info()[f"{part}_head_size"] = self._shape.head_size
        return op.reshape(attention.output(0), [-1, self._shape.heads * self._shape.head_size], False)

    def _with_positions(self, state: Node, layer: int, part: str, heads: int) -> Node:
        """Apply the rotary position encoding to the queries or the keys."""
        size = self._shape.head_size
        state = self._norm(op.reshape(state, [-1, heads, size], False), f"blk.{layer}.attn_{part}_norm")
        if layer not in self._shape.layers_without_positions:
            swapped = op.roll(state, size // 2, -1)
            state = op.add(op.multiply(state, self._cosines), op.multiply(swapped, self._sines))
        return op.reshape(state, [-1, heads * size], False)

    def _norm(self, state: Node, name: str) -> Node:
        """Apply the RMS norm of that name, if the model has it."""
        weights = self._weights.vector(f"{name}.weight")
        if weights is None:
            return state
        mean = op.reduce_mean(op.power(state, _floats(2)), [-1], True)
        inverse = op.power(op.sqrt(op.add(mean, _floats(self._shape.norm_epsilon))), _floats(-1))
        return op.multiply(op.multiply(state, inverse), _floats(weights))

    def _quantise(self, state: Node) -> _Quantised:
        """Rotate each token's row as the weights were, and scale it to fill 8 bits."""
        columns = state.get_output_partial_shape(0)[1].get_length()
        turn = rotation(columns)
        turned = op.matmul(op.reshape(state, [-1, len(turn)], False), _floats(turn), False, False)
        turned = op.reshape(turned, [-1, columns], False)
        scales = op.add(op.multiply(op.reduce_max(op.absolute(turned), [1], True), _floats(1 / 127)), _floats(1e-20))
        values = op.add(op.divide(turned, scales), _floats(_ZERO))
        values = op.fake_quantize(values, _floats(0), _floats(255), _floats(0), _floats(255), 256)
        if self._convolves:  # The tokens become the pixels of a picture that is one high.
            values = op.transpose(op.reshape(values, [1, 1, -1, columns], False), [0, 3, 1, 2])
        return _Quantised(values, scales)

    def _linear(self, quantised: _Quantised, name: str, factor: float = 1) -> Node:
        """Multiply by the matrix of that name and by `factor`, and add the bias if there is one."""
        matrix = self._weights.matrix(f"{name}.weight")
        rows = len(matrix.values)
        pixel = (1, 1) if self._convolves else ()
        values = ov.op.Constant(matrix.values.reshape(rows, -1, *pixel), shared_memory=True)
        weights = op.multiply(op.convert(values, ov.Type.f32), _floats(matrix.scales.reshape(rows, 1, *pixel) * factor))
        offsets = _floats(matrix.sums.reshape(1, rows, *pixel) * -_ZERO * factor)
        if self._convolves:
            product = op.convolution(quantised.values, weights, [1, 1], [0, 0], [0, 0], [1, 1])
            product = op.reshape(op.transpose(op.add(product, offsets), [0, 2, 3, 1]), [-1, rows], False)
        else:
            product = op.add(op.matmul(quantised.values, weights, False, True), offsets)
        product = op.multiply(product, quantised.scales)
        bias = self._weights.vector(f"{name}.bias")
        return product if bias is None else op.add(product, _floats(bias))


def _unused(kind: str) -> Node:
    """Make the value that switches off one of paged attention's features.

    Its `kind` is "0" for a zero, "i", "f" or "b" for an empty vector of integers, floats or bytes, and "s" for an empty
    tensor of sinks.
    """
    shapes = {"0": (), "s": (0, 0, 0, 0)}
    types = {"0": np.int32, "i": np.int32, "f": np.float32, "s": np.float32, "b": np.uint8}
    return op.constant(np.zeros(shapes.get(kind, (0,)), types[kind]))
