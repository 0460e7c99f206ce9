"""The settings of the `judge` kind. docs/judges.md explains each."""

from typing import Annotated, Literal

from pydantic import Field

from hustings.core.classifier import ClassifierSettings
from hustings.llm.requests import Generation

Samples = Annotated[int, Field(ge=1, le=100)]
Temperature = Annotated[float, Field(ge=0, le=2)]


class JudgeSettings(ClassifierSettings, Generation):
    level: Literal["fine", "coarse"] = "fine"
    reasoning: Literal["none", "silent", "written"] = "none"
    repeat: bool = False
    sub_labels: bool = False
    context: bool = False
    speaker: bool = False
    examples: Annotated[int, Field(ge=0, le=1000)] = 0
    seed: int = 42
    samples: Samples = 1
    temperatures: tuple[Temperature, ...] = ()
    """One for each sample; the last serves for the rest. With none, the service uses its own."""
    skip: bool = False
