"""A classifier's weights on disk."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from hustings.core.errors import HustingsError, listing

_FILE = "weights.safetensors"


def save_weights(weights: Mapping[str, np.ndarray], folder: Path, file: str = _FILE) -> None:
    (folder / file).write_bytes(save({name: np.ascontiguousarray(array) for name, array in weights.items()}))


def load_weights(folder: Path, file: str = _FILE) -> dict[str, np.ndarray]:
    try:
        return load((folder / file).read_bytes())
    except (OSError, SafetensorError) as error:
        raise HustingsError(f"Could not read the weights in {str(folder)!r}: {error}. Copy the model again.") from None


def check_weights(weights: Mapping[str, np.ndarray], expected: Mapping[str, tuple[int, ...]]) -> None:
    """A tensor that is missing would be left random, and the model would run without complaint."""
    found = {name: array.shape for name, array in weights.items()}
    if wrong := sorted(name for name in {*found, *expected} if found.get(name) != expected.get(name)):
        raise HustingsError(
            f"The model's weights do not fit its recipe: {listing(wrong, most=3)} missing, extra or of another shape. "
            "Copy the model folder again, or fit it again."
        )
