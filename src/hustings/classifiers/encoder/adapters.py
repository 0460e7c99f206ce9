"""Merging LoRA adapters into the weights that they adapt, so that they cost nothing at prediction."""

from collections.abc import Mapping

import numpy as np


def adapter_names(weight: str) -> tuple[str, str]:
    module = weight.removesuffix(".weight")
    return f"{module}.lora_A.weight", f"{module}.lora_B.weight"


def merged(name: str, weight: np.ndarray, trained: Mapping[str, np.ndarray], *, scale: float) -> np.ndarray:
    down, up = adapter_names(name)
    if down not in trained:
        return weight
    return weight + scale * trained[up].astype(np.float32) @ trained[down].astype(np.float32)
