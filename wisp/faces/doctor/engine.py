"""Describe the embedded engine for the doctor: which runtime it uses, and whether a GPU sits idle."""

from pathlib import Path

import trio

from wisp.config.home import Home
from wisp.models.engine.engine_model import EngineModel
from wisp.models.engine.gguf_header import read_header
from wisp.models.engine.runtime_choice import llama_is_built_for_a_gpu, why_not_openvino
from wisp.models.protocol import Model

_DEVICES = Path("/sys/bus/pci/devices")
_DISPLAY_CONTROLLER = "0x03"
# By PCI vendor: the maker, and the build of llama.cpp for its GPUs.
_MAKERS = {"0x10de": ("NVIDIA", "CUDA"), "0x1002": ("AMD", "ROCm or Vulkan"), "0x8086": ("Intel", "Vulkan")}


async def describe_engine(model: Model, home: Home) -> list[str]:
    """Give the lines to show about the engine that runs `model`. A model in a server has none."""
    if not isinstance(model, EngineModel):
        return []
    launch = model.launch
    if launch.server_path:
        return [f"the runtime is llama.cpp, as {launch.server_path}"]
    lines = [f"the runtime is {launch.runtime}"]
    if launch.runtime == "llama.cpp":
        header = await trio.to_thread.run_sync(read_header, Path(launch.model))
        reason = why_not_openvino(launch, header, home) or "engine.runtime or a lack of room rules it out"
        lines.append(f"OpenVINO is not used: {reason}")
    if launch.runtime == "openvino" or not llama_is_built_for_a_gpu():
        lines += unused_gpus()
    return lines


def unused_gpus(devices: Path = _DEVICES) -> list[str]:
    """Name each make of GPU that Linux lists, with the line that would use it. A Mac's is always used."""
    vendors = {
        (device / "vendor").read_text().strip()
        for device in devices.glob("*")
        if (device / "class").read_text().startswith(_DISPLAY_CONTROLLER)
    }
    return [
        f"an {maker} GPU is present and unused; install llama.cpp's {build} build, and run: "
        "wisp config set engine.serverPath llama-server"
        for vendor, (maker, build) in _MAKERS.items()
        if vendor in vendors
    ]
