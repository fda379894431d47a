"""What a user can choose about training."""

import re
from dataclasses import dataclass

from retrieval.errors import InvalidInput

PRESETS = ("default", "paper")
MOST_WORDS = 50_000
MOST_DIMENSIONS = 256


@dataclass(frozen=True)
class TrainOptions:
    preset: str = "default"
    vocabulary: int | None = None
    """Words that the `topic` network reads; 2,000 unless given."""
    dimensions: int | None = None
    """Numbers in a `topic` code; 10 unless given."""
    bits: int | None = None
    """The size of the `hash` space, which is trained only when this is given."""
    holdout: float = 0.0
    seed: int = 0
    device: str | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise InvalidInput(f"Unknown preset {self.preset!r}. Use {' or '.join(PRESETS)}.")
        if self.vocabulary is not None:
            _check_whole("vocabulary", self.vocabulary, 10, MOST_WORDS)
        if self.dimensions is not None:
            _check_whole("dimensions", self.dimensions, 2, MOST_DIMENSIONS)
        if self.bits is not None and (type(self.bits) is not int or self.bits not in range(16, 129, 8)):
            raise InvalidInput(f"bits must be a multiple of 8 from 16 to 128, not {self.bits!r}.")
        if type(self.holdout) not in (int, float) or not 0 <= self.holdout < 1:
            raise InvalidInput(f"holdout must be a fraction of at least 0 and below 1, not {self.holdout!r}.")
        _check_whole("seed", self.seed, 0, 2**32 - 1)
        if self.device is not None and not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(self.device)):
            raise InvalidInput(f"Unknown device {self.device!r}. Use cpu, cuda or cuda:N.")


def _check_whole(name: str, value: object, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise InvalidInput(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
