"""Mixed precision, only where the processor has it."""

from contextlib import AbstractContextManager, nullcontext

import torch


def cpu_has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def native_autocast(device: torch.device) -> AbstractContextManager[object]:
    """Turns autocast off where its format would be emulated, which is several times slower than float32."""
    if device.type == "cpu":
        is_native = torch.get_autocast_dtype("cpu") == torch.bfloat16 and cpu_has_bfloat16()
    elif device.type == "cuda" and torch.get_autocast_dtype("cuda") == torch.bfloat16:
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = True
    return nullcontext() if is_native else torch.autocast(device.type, enabled=False)
