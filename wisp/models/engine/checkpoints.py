"""Recognise a safetensors checkpoint, and have `convert.py` turn it into a GGUF file."""

import re
import subprocess
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import trio

from actors import cleanup
from wisp.base.filesystem import private_folder
from wisp.base.text import decode, shorten
from wisp.base.wire import Malformed, parse
from wisp.models.downloads import Tell
from wisp.models.engine.actor import WillNotLoad
from wisp.models.hub import exclusively
from wisp.models.protocol import ModelUnavailable, Progress

BITS = {"Q4_0": 4.8, "Q8_0": 8.5}
"""The quantisations that wisp converts to, with about how many bits a weight then takes."""

_CHECKPOINT_BITS = 16
_ARCHITECTURES = ("llama", "granite", "smollm3")
_WEIGHTS = re.compile(r"model(?:-\d+-of-(\d+))?\.safetensors")
_DESCRIPTIONS = re.compile(r"[^/]+\.(?:json|jinja|tiktoken)|merges\.txt|tokenizer\.model")


def checkpoint_files(names: Iterable[str]) -> list[str]:
    """Return those of `names` that make up a checkpoint, or none unless it is whole. Code is never among them."""
    files = [name for name in names if _WEIGHTS.fullmatch(name) or _DESCRIPTIONS.fullmatch(name)]
    if "config.json" not in files or "tokenizer_config.json" not in files:
        return []
    shards = [match for match in map(_WEIGHTS.fullmatch, files) if match]
    if not shards or len(shards) < int(shards[0][1] or 1):  # Each shard's name says how many there are.
        return []
    return files


def usual_quantisation(checkpoint_bytes: int) -> str:
    """Choose a quantisation. Four bits are faster, but cost a model of under two billion weights too much accuracy."""
    return "Q4_0" if checkpoint_bytes >= 4 * 10**9 else "Q8_0"


def converted_size(checkpoint_bytes: int, quantisation: str) -> int:
    """Estimate the size of the GGUF file."""
    return int(checkpoint_bytes * BITS[quantisation] / _CHECKPOINT_BITS)


def require_convertible(config_file: Path, name: str) -> None:
    """Raise `WillNotLoad` unless a checkpoint's `config.json` describes a model that wisp can convert."""
    try:
        config = parse(config_file.read_bytes())
        rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
        has_plain_rope = rope.get("rope_type", rope.get("type", "default")) == "default"
        is_known = config.get("model_type") in _ARCHITECTURES and has_plain_rope and "quantization" not in config
    except (Malformed, AttributeError):
        is_known = False
    if not is_known:
        raise WillNotLoad(f"wisp converts only checkpoints like those of SmolLM and Granite 3; use a GGUF of {name}")


async def convert(folder: Path, target: Path, quantisation: str, name: str, tell: Tell) -> Path:
    """Convert the checkpoint in `folder` to the file `target`, unless another process does so first."""
    label = f"converting {name}"
    private_folder(target.parent)
    async with exclusively(target.with_suffix(".lock"), partial(tell, Progress(label))):
        if not target.exists():
            part = target.with_suffix(".part")
            try:
                await _run_converter(folder, part, quantisation, label, tell)
                part.replace(target)
            finally:
                part.unlink(missing_ok=True)
    return target


async def _run_converter(folder: Path, part: Path, quantisation: str, label: str, tell: Tell) -> None:
    """Convert a checkpoint to a GGUF in a child process, and pass its progress on."""
    await tell(Progress(label))
    process = await trio.lowlevel.open_process(
        [sys.executable, "-P", "-m", "wisp.models.engine.convert", folder, part, quantisation],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        umask=0o077,
    )
    assert process.stdout
    last_line = "it was killed"
    try:
        async with process.stdout as output:
            async for chunk in output:
                for line in decode(bytes(chunk)).splitlines():
                    if figures := re.fullmatch(r"(\d+) (\d+)", line):
                        await tell(Progress(label, int(figures[1]), int(figures[2])))
                    elif line:
                        last_line = line
        if await process.wait() != 0:
            raise ModelUnavailable(f"{label} failed ({shorten(last_line, 200)}); use a GGUF of it")
    finally:
        process.kill()
        with cleanup():
            await process.wait()
