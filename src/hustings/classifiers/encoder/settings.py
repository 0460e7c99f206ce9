"""What a recipe can say about an encoder."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from hustings.classifiers.readout import ReadoutSettings, Share

Rate = Annotated[float, Field(ge=0, lt=1)]

_LEARNING_RATES = {"lora": 5e-4, "top": 5e-5, "full": 2e-5}


class EncoderSettings(ReadoutSettings):
    """docs/recipes.md explains each setting."""

    backbone: str = "FacebookAI/xlm-roberta-base"
    revision: str | None = None
    layers: PositiveInt | None = None
    exits: tuple[PositiveInt, ...] = ()
    sure: Share = 0.9

    tuning: Literal["lora", "top", "full"] = "lora"
    top: Annotated[float, Field(gt=0, le=1)] = 0.5
    lora_rank: PositiveInt = 16
    lora_alpha: PositiveFloat = 32
    lora_dropout: Rate = 0.0
    lora_modules: Literal["all", "query-value"] = "all"
    head: Literal["mean", "cls", "mlp"] = "mean"
    dropout: Rate = 0.1

    input: Literal["atomic", "enriched", "auto"] = "atomic"
    order: tuple[str, ...] = ()
    global_attention: Literal["cls", "question"] = "cls"
    tidy: bool = True
    max_length: Annotated[int, Field(ge=8)] | None = None
    truncation: Literal["standard", "head-tail"] = "head-tail"
    tail: Share = 0.5
    windows: bool = False

    loss: Literal["cross-entropy", "weighted", "focal"] = "cross-entropy"
    gamma: NonNegativeFloat = 2.0
    fine_weight: NonNegativeFloat = 1.0
    max_per_label: PositiveInt | None = None
    unrelated: dict[str, Share] = {}

    learning_rate: PositiveFloat | None = None
    warmup: Rate = 0.06
    weight_decay: NonNegativeFloat = 0.01
    batch_size: PositiveInt = 16
    epochs: PositiveInt | None = None
    patience: PositiveInt | None = None
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.1
    halved: Share = 0.0
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 42
    precision: Literal["auto", "fp32", "bf16", "fp16", "int8"] = "auto"
    cache: bool = True
    quantize: bool = True

    @property
    def peak_learning_rate(self) -> float:
        return self.learning_rate or _LEARNING_RATES[self.tuning]

    @property
    def lora_scale(self) -> float:
        return self.lora_alpha / self.lora_rank

    def first_trained_layer(self, layers: int) -> int:
        return 0 if self.tuning == "full" else min(int((1 - self.top) * layers + 1e-9), layers - 1)

    def epochs_for(self, steps_an_epoch: int) -> int:
        """Unless it is set, at least three, and more for so few rows that three would be too few steps to learn in."""
        return self.epochs or min(max(3, -(-300 // steps_an_epoch)), 20)
