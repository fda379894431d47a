"""What a format's `extract(data, encoding)` returns. Plain data, so it can come from another process."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Extracted:
    text: str
    title: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Parts that gave no text, each a reason for a `Skip`."""


Extractor = Callable[[bytes, str | None], Extracted]
