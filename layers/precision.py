"""Mixed precision, only where the processor has it."""

from contextlib import AbstractContextManager, nullcontext

import torch


def cpu_has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def native_autocast(device: torch.device) -> AbstractContextManager[object]:
    """Turns autocast off where a CPU would emulate its format, which is several times slower than float32."""
    if device.type != "cpu" or (torch.get_autocast_dtype("cpu") == torch.bfloat16 and cpu_has_bfloat16()):
        return nullcontext()
    return torch.autocast("cpu", enabled=False)
