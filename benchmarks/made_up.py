"""Made-up documents for runs that test the service and not the ranking. Each text names itself."""

import random
from itertools import product

from retrieval.documents import Json

_WORDS = ["".join(parts) for parts in product(("ba", "ke", "lo", "mi", "nu", "ra", "so", "ti"), repeat=3)]
_TOPICS = [_WORDS[start::16] for start in range(16)]


def mark(serial: int) -> str:
    """A word that only that version of a document holds."""
    return f"mark{serial}x"


def text(serial: int) -> str:
    """Every tenth is long enough to have passages."""
    rng = random.Random(serial)
    words = rng.choices(rng.choice(_TOPICS), k=30 if serial % 10 else 260) + rng.choices(_WORDS, k=8)
    return " ".join([mark(serial), *words])


def document(id: str, serial: int) -> Json:
    return {"id": id, "text": text(serial)}


def query(rng: random.Random) -> str:
    return " ".join(rng.sample(rng.choice(_TOPICS), 3))
