"""A GGUF file's matrices as whole numbers, which a processor multiplies two to four times as fast as GGUF's blocks.

Each row has one scale, and so has each token's input. That would round away all but the few very large values that
these models have, so both are first multiplied by the same rotation, which spreads those values out and leaves the
product unchanged. The result is kept in a file, since making it takes longer than loading it.
"""

import hashlib
import math
import mmap
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import gguf
import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wisp.base.filesystem import private_folder, stamp_of
from wisp.base.text import human_size
from wisp.models.engine.gguf_header import Header
from wisp.models.openvino.architecture import Architecture

Floats = NDArray[np.float32]

_FORMAT = 1
# Without VNNI, a processor adds pairs of products in 16 bits. Weights of 7 bits cannot overflow that.
_LARGEST_WEIGHT = 63
_ROTATED_TOGETHER = 128
_VALUES_AT_ONCE = 1 << 19  # So that numpy works within the processor's cache.
_ALIGNMENT = 4096


@frozen
class Matrix:
    """A rotated matrix. Row `i` is `values[i] * scales[i]`, and adds up to `sums[i]`."""

    values: NDArray[np.int8]
    scales: Floats
    sums: Floats


class GgufTensors:
    """The tensors of a GGUF file, read as floats."""

    def __init__(self, path: Path, header: Header) -> None:
        self.stored = header.tensors
        self._content = _mapped(path)

    def rows(self, name: str, which: slice | list[int] = slice(None)) -> Floats:
        """Read some rows of a tensor. A vector is one row."""
        tensor = self.stored[name]
        kind = gguf.GGMLQuantizationType(tensor.kind)
        row_bytes = gguf.quant_shape_to_byte_shape(tensor.shape, kind)[-1]
        content = np.frombuffer(self._content, np.uint8, math.prod(tensor.shape[:-1]) * row_bytes, tensor.offset)
        return np.asarray(gguf.dequantize(content.reshape(-1, row_bytes)[which], kind), np.float32)

    def release(self) -> None:
        """Stop holding in memory what has been read."""
        self._content.madvise(mmap.MADV_DONTNEED)


class Weights:
    """Everything that the network is built from. `report` gets the bytes done and the total, if it must prepare."""

    def __init__(
        self,
        source: Path,
        header: Header,
        folder: Path,
        threads: int,
        report: Callable[[int, int], None],
    ) -> None:
        self.tensors = GgufTensors(source, header)
        self._architecture = Architecture.of(header)
        self._offsets, size = _layout(header)
        file = _prepared_file(source, folder)
        if not (file.exists() and file.stat().st_size == size):
            self._prepare(file, size, threads, report)
        self._content = _mapped(file)

    @property
    def output_name(self) -> str:
        """The matrix that gives the logits. A small model uses its embedding for that."""
        return "output.weight" if "output.weight" in self._offsets else "token_embd.weight"

    def matrix(self, name: str) -> Matrix:
        """Return a prepared matrix, as a view of the file."""
        rows, columns = self.tensors.stored[name].shape
        values = np.frombuffer(self._content, np.int8, rows * columns, self._offsets[name])
        figures = np.frombuffer(self._content, np.float32, 2 * rows, self._offsets[name] + values.size)
        return Matrix(values.reshape(rows, columns), figures[:rows], figures[rows:])

    def vector(self, name: str) -> Floats | None:
        """Read a norm's weights or a bias, if the model has it."""
        if name not in self.tensors.stored:
            return None
        return self.tensors.rows(name).take(self._row_order(name))

    def release(self) -> None:
        """Stop holding the files in memory, once OpenVINO has made its own arrangement of the matrices."""
        self._content.madvise(mmap.MADV_DONTNEED)
        self.tensors.release()

    def _prepare(self, file: Path, size: int, threads: int, report: Callable[[int, int], None]) -> None:
        """Write the matrices to `file` as whole numbers, in place of any older copy of this model's."""
        for outdated in private_folder(file.parent).glob(f"{file.name.partition('.')[0]}.*"):
            outdated.unlink()
        if shutil.disk_usage(file.parent).free < size * 1.25:
            raise OSError(f"its weights need {human_size(size)} of disk in {file.parent}")
        part = file.with_suffix(".part")
        try:
            with part.open("wb") as output, ThreadPoolExecutor(threads) as pool:
                for name, offset in self._offsets.items():
                    report(offset, size)
                    pieces = list(pool.map(partial(self._quantised, name), self._pieces(name)))
                    output.seek(offset)
                    output.writelines(piece.values.data for piece in pieces)
                    output.writelines(piece.scales.data for piece in pieces)
                    output.writelines(piece.sums.data for piece in pieces)
                output.truncate(size)
                os.fsync(output.fileno())
            part.replace(file)
            report(size, size)
        finally:
            part.unlink(missing_ok=True)

    def _pieces(self, name: str) -> list[list[int]]:
        order, step = self._row_order(name), max(1, _VALUES_AT_ONCE // self.tensors.stored[name].shape[1])
        return [order[start : start + step] for start in range(0, len(order), step)]

    def _quantised(self, name: str, rows: list[int]) -> Matrix:
        floats = self.tensors.rows(name, rows)
        turn = rotation(floats.shape[1])
        floats = (floats.reshape(-1, len(turn)) @ turn).reshape(floats.shape)
        scales = np.maximum(np.maximum(floats.max(axis=1), -floats.min(axis=1)), 1e-12) / _LARGEST_WEIGHT
        floats *= 1 / scales[:, None]
        np.rint(floats, out=floats)
        return Matrix(floats.astype(np.int8), scales, floats.sum(axis=1) * scales)

    def _row_order(self, name: str) -> list[int]:
        """Order a query's or a key's rows so that a position always turns the two halves of a head together."""
        order = np.arange(self.tensors.stored[name].shape[0])
        if self._architecture.turns_neighbours and (".attn_q." in name or ".attn_k." in name):
            order = order.reshape(-1, self._architecture.head_size // 2, 2).swapaxes(1, 2).ravel()
        return list(order.tolist())


@cache
def rotation(columns: int) -> Floats:
    """Make the Hadamard matrix by which each run of a row's values is multiplied."""
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < math.gcd(columns, _ROTATED_TOGETHER):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return (matrix / math.sqrt(len(matrix))).astype(np.float32)


def _layout(header: Header) -> tuple[dict[str, int], int]:
    """Give the offset of each matrix in the prepared file, and that file's size."""
    offsets, size = {}, 0
    for name, tensor in header.tensors.items():
        is_only_looked_up = name == "token_embd.weight" and "output.weight" in header.tensors
        if len(tensor.shape) == 2 and not is_only_looked_up:
            rows, columns = tensor.shape
            offsets[name] = size
            size += rows * (columns + 8)
            size += -size % _ALIGNMENT
    return offsets, size


def _prepared_file(source: Path, folder: Path) -> Path:
    """Name the file after its source's path and then its version, so that an older one can be found and removed."""
    path = hashlib.sha256(os.fsencode(source)).hexdigest()[:12]
    return folder / f"{path}.{stamp_of(source.stat())}-{_FORMAT}.int8"


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)  # OpenVINO shares only memory that is writable.
