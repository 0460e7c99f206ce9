"""Choosing the device and the precision."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

import torch


@dataclass(frozen=True)
class Device:
    name: str
    dtype: torch.dtype

    @classmethod
    def for_training(cls, precision: str) -> Self:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        if precision == "fp16" and name == "cuda":
            return cls(name, torch.float16)
        half = precision == "bf16" or (precision != "fp32" and _has_bf16(name))
        return cls(name, torch.bfloat16 if half else torch.float32)

    @classmethod
    def for_prediction(cls) -> Self:
        """Always fp32: half precision rounds enough that a row's batch could change its label."""
        return cls.for_training("fp32")

    @property
    def tokens_a_pass(self) -> int:
        """A CPU is fastest while a pass fits its cache; a GPU wants more work at once."""
        return 2048 if self.name == "cpu" else 8192

    def autocast(self) -> AbstractContextManager[object]:
        half = self.dtype != torch.float32
        return torch.autocast(self.name, dtype=self.dtype if half else torch.bfloat16, enabled=half)


def _has_bf16(name: str) -> bool:
    if name == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if name == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
