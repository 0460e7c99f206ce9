"""Choosing the device and the precision, and fitting the work into its memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import torch

from hustings.classifiers.encoder.tokens import Tokens, by_length
from hustings.core.errors import HustingsError
from hustings.core.progress import log


@dataclass
class Device:
    name: str
    dtype: torch.dtype
    tokens_a_pass: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # A CPU is fastest while a pass fits its cache; a GPU wants more work at once.
        self.tokens_a_pass = 2048 if self.name == "cpu" else 16384

    def by_length(self, rows: Sequence[Tokens], indices: Sequence[int]) -> Iterator[list[int]]:
        """Starting a pass costs as much as this many tokens, so less padding than that is cheaper than splitting."""
        return by_length(rows, indices, budget=self.tokens_a_pass, padding=48 if self.name == "cpu" else 2048)

    @classmethod
    def for_training(cls, precision: str) -> Self:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        has_int8 = name == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        if has_int8 and (precision == "int8" or (precision == "auto" and not _has_bf16(name))):
            return cls(name, torch.int8)
        if precision == "fp32":
            return cls(name, torch.float32)
        if name == "cuda" and (precision == "fp16" or not _has_bf16(name)):
            return cls(name, torch.float16)
        return cls(name, torch.bfloat16 if precision == "bf16" or _has_bf16(name) else torch.float32)

    @classmethod
    def for_prediction(cls) -> list[Self]:
        """The fastest first. Not bf16, which rounds eight times as much as fp16."""
        exact = cls.for_training("fp32")
        return [cls("cuda", torch.float16), exact] if exact.name == "cuda" else [exact]

    @property
    def mixed(self) -> bool:
        """Whether products are taken in 16 bits. Beside int8, those that int8 leaves are, if the processor has bf16."""
        return self.dtype in (torch.float16, torch.bfloat16) or (self.dtype == torch.int8 and _has_bf16(self.name))

    def autocast(self) -> AbstractContextManager[object]:
        half = torch.float16 if self.dtype == torch.float16 else torch.bfloat16
        return torch.autocast(self.name, dtype=half, enabled=self.mixed)

    def backing_off[T](self, work: Callable[[], T]) -> T:
        """Run `work` until it fits in memory. It must split itself by `tokens_a_pass`, which halves each time."""
        while not (done := self._attempt(work)):
            pass
        return done[0]

    def each_pass[T](
        self, run: Callable[[list[int]], T], split: Callable[..., Iterable[list[int]]], indices: Sequence[int]
    ) -> Iterator[tuple[list[int], T]]:
        """Run each group that `split` makes within `tokens_a_pass`. If memory runs out, split the rest anew."""
        groups = list(split(indices))
        for at, group in enumerate(groups):
            if not (done := self._attempt(partial(run, group))):
                yield from self.each_pass(run, split, [index for later in groups[at:] for index in later])
                return
            yield group, done[0]

    def _attempt[T](self, work: Callable[[], T]) -> tuple[T] | None:
        try:
            return (work(),)
        except RuntimeError as error:
            # CUDA has a class for this, and MPS only the words.
            if "out of memory" not in str(error):
                raise
        if self.tokens_a_pass < 16:
            raise HustingsError(
                "The GPU has too little free memory for one row. Close other programs, lower `max_length`, or use the "
                'CPU by setting CUDA_VISIBLE_DEVICES="".'
            )
        self.tokens_a_pass //= 2
        log.info(f"The GPU ran out of memory, so each pass now takes {self.tokens_a_pass:,} tokens.")
        return None


def _has_bf16(name: str) -> bool:
    if name == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if name == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
