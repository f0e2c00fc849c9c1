"""Where to train, and in which precision."""

import torch


def device() -> torch.device:
    """A CUDA GPU, Apple's, or else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def precision() -> torch.dtype:
    """Half precision only where the hardware has it: emulated, it is slower than float32."""
    kind = device().type
    if kind == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if kind == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


def autocast() -> torch.autocast:
    return torch.autocast(device().type, precision(), enabled=precision() != torch.float32)
