"""Convert a safetensors checkpoint to a GGUF file.

This is a program of its own, so that it can be stopped and its memory is returned. Run it as `python -m
wisp.models.engine.convert FOLDER TARGET QUANTISATION`. After each tensor it prints the bytes done and the total.
"""

import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from attrs import frozen
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray

from wisp.base.wire import Json

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_ROWS_AT_ONCE = 64  # So that numpy works within the processor's cache.
_VOCABULARY_TENSORS = ("token_embd.weight", "output.weight")
# llama.cpp's name for each way of cutting text into words, by the steps that tokenizer.json lists for it.
_PRE_TOKENIZERS = {
    ("llama", "Digits", "ByteLevel"): "smollm",
    ("granite", "ByteLevel"): "refact",
    ("smollm3", "Split", "ByteLevel"): "smaug-bpe",
}


@frozen
class Tensor:
    """A tensor of the checkpoint, with its name in GGUF and the `kind` of number that it becomes."""

    name: str
    stored: NDArray[Any]
    kind: Kind

    @property
    def size(self) -> int:
        block, block_bytes = gguf.GGML_QUANT_SIZES[self.kind]
        return self.stored.size // block * block_bytes


def convert(folder: Path, target: Path, quantisation: str = "Q8_0") -> Iterator[tuple[int, int]]:
    """Write the GGUF file, and yield the bytes done and the total after each tensor."""
    config = json.loads((folder / "config.json").read_bytes())
    # Every architecture that wisp converts names its tensors as Llama does.
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = [
        Tensor(name, stored, _kind_of(name, stored, Kind[quantisation]))
        for file in sorted(folder.glob("model*.safetensors"))
        for key, stored in _read_safetensors(file)
        if (name := names.get_name(key, try_suffixes=(".weight", ".bias")))
    ]
    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
    _describe_shape(writer, config)
    writer.add_size_label(gguf.size_label(sum(tensor.stored.size for tensor in tensors), 0, 0, 0))
    _describe_sampling(writer, folder / "generation_config.json")
    _describe_tokenizer(writer, folder, config)
    for tensor in tensors:
        writer.add_tensor_info(tensor.name, tensor.stored.shape, np.dtype(np.float32), tensor.size, tensor.kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done, total = 0, sum(tensor.size for tensor in tensors)
    with ThreadPoolExecutor(2) as pool:
        for tensor in tensors:
            values = _as_llama_cpp_rotates(tensor, config)
            pieces = (values[row : row + _ROWS_AT_ONCE] for row in range(0, len(values), _ROWS_AT_ONCE))
            writer.write_tensor_data(np.concatenate(list(pool.map(partial(_quantised, tensor.kind), pieces))))
            done += tensor.size
            yield done, total
    writer.close()


def _kind_of(name: str, stored: NDArray[Any], wanted: Kind) -> Kind:
    if stored.ndim != 2 or stored.shape[1] % gguf.GGML_QUANT_SIZES[wanted][0]:
        return Kind.F32
    # Rounding these costs the most right answers for the bytes that it saves.
    return Kind.Q8_0 if name in _VOCABULARY_TENSORS else wanted


def _read_safetensors(file: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    content = np.asarray(np.memmap(file, mode="r"))
    body = 8 + int.from_bytes(content[:8].tobytes(), "little")
    for key, entry in json.loads(content[8:body].tobytes()).items():
        if key != "__metadata__":
            start, end = entry["data_offsets"]
            yield key, content[body + start : body + end].view(_STORED_AS[entry["dtype"]]).reshape(entry["shape"])


def _as_llama_cpp_rotates(tensor: Tensor, config: Json) -> NDArray[Any]:
    """Reorder the rows of queries and keys: llama.cpp rotates neighbours where Transformers rotates halves."""
    values = tensor.stored
    if ".attn_q." not in tensor.name and ".attn_k." not in tensor.name:
        return values
    return values.reshape(-1, 2, _head_size(config) // 2, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)


def _quantised(kind: Kind, values: NDArray[Any]) -> NDArray[Any]:
    return gguf.quants.quantize(_widened(values), kind)


def _widened(values: NDArray[Any]) -> NDArray[np.float32]:
    if values.dtype == np.uint16:  # numpy has no bfloat16, which is the upper half of a float32.
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _head_size(config: Json) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _describe_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base((config.get("rope_parameters") or config).get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _describe_sampling(writer: gguf.GGUFWriter, file: Path) -> None:
    """Copy the makers' advice on sampling into the file. To Transformers, no `do_sample` means greedy."""
    advice = json.loads(file.read_bytes()) if file.exists() else {}
    writer.add_sampling_temp(advice.get("temperature", 1.0) if advice.get("do_sample") else 0.0)
    writer.add_sampling_top_p(advice.get("top_p", 1.0))
    writer.add_sampling_top_k(advice.get("top_k", 50))
    writer.add_sampling_min_p(advice.get("min_p", 0.0))


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    cutter = tokenizer["pre_tokenizer"] or {}
    steps = [step.get("type") for step in cutter.get("pretokenizers", [cutter])]
    pre_tokenizer = _PRE_TOKENIZERS.get((config["model_type"], *steps))
    if not pre_tokenizer:
        raise ValueError("its tokenizer is not that of SmolLM2, SmolLM3 or Granite 3")
    entries = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        entries[token["id"]] = token["content"], kind
    tokens = [entries.get(number, (f"[PAD{number}]", gguf.TokenType.UNUSED)) for number in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    vocabulary = gguf.SpecialVocab(folder, load_merges=True)
    vocabulary.add_special_token["bos"] = False  # These templates write every marker that the model expects.
    vocabulary.add_to_gguf(writer, quiet=True)


if __name__ == "__main__":
    for progress in convert(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]):
        sys.stdout.write("{} {}\n".format(*progress))
        sys.stdout.flush()
