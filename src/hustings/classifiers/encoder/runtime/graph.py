"""What `fit` saves so that a model can predict without torch. It holds none of the backbone's weights."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from hustings.classifiers.encoder.runtime.rounding import Rounding
from hustings.classifiers.weights import load_weights, save_weights
from hustings.core.errors import HustingsError

_FILE = "graph.safetensors"


@dataclass(frozen=True)
class Graph:
    legs: list[tuple[bytes, bytes]]
    """From the tokens to the first exit, and from each exit to the next: OpenVINO's XML, and its small constants."""
    roundings: dict[str, Rounding]
    """For the weights that may run in int8."""
    tolerance: float
    """How far int8 may move a probe text's logits."""
    sources: dict[str, tuple[str, str]]
    """For each weight that comes from the backbone, its file and its name there."""
    trained: dict[str, list[int]]
    """The shape of each trained tensor. Without this check, the backbone would stand in for one that was lost."""
    words: str
    """The weight that holds the word embeddings. It is large, and is read as needed."""
    tokenizer: dict[str, Any]
    """What `vocabulary.restore` takes."""
    padding: int
    max_length: int
    """The most that the backbone reads."""

    def tensors(self) -> dict[str, np.ndarray]:
        facts = {field.name: getattr(self, field.name) for field in fields(self)}
        facts |= {"legs": len(self.legs), "roundings": {name: one.by_token for name, one in self.roundings.items()}}
        files = {"facts": json.dumps(facts).encode()}
        for index, (xml, constants) in enumerate(self.legs):
            files |= {f"{index}.xml": xml, f"{index}.bin": constants}
        tensors = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
        return tensors | {name: np.stack([one.low, one.step, one.mean]) for name, one in self.roundings.items()}

    def save(self, folder: Path) -> None:
        save_weights(self.tensors(), folder, _FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        tensors = load_weights(folder, _FILE)
        facts = json.loads(tensors["facts"].tobytes())
        legs = [(tensors[f"{at}.xml"].tobytes(), tensors[f"{at}.bin"].tobytes()) for at in range(facts["legs"])]
        # OpenVINO would also read other formats, and some of those can name files to read.
        if not all(xml.startswith(b"<?xml") for xml, _ in legs):
            raise HustingsError(f"The graph in {str(folder)!r} is not OpenVINO's XML. Copy the model again.")
        roundings = {}
        for name, by_token in facts["roundings"].items():
            low, step, mean = tensors[name]
            roundings[name] = Rounding(low, step, mean, by_token)
        return cls(**facts | {"legs": legs, "roundings": roundings})
