"""Bodies about classifiers."""

from retrieval.documents import Json
from server.schemas.common import Reply
from server.schemas.documents import Suggestion


class Classifier(Reply):
    version: int
    model: int | None
    created_at: str
    suggesting: bool
    method: str
    chose: str
    labels: list[str]
    examples: dict[str, int]
    spaces: list[str] | None = None
    """The stored spaces that it reads."""
    multilabel: bool
    judged: int
    unjudged: int
    notes: list[str]
    weights: dict[str, float]
    beta: float | None
    self_trained: bool
    validation: dict[str, Json] | None
    options: Json


class Classification(Reply):
    id: str | None
    labels: list[Suggestion]


class Classifications(Reply):
    results: list[Classification]
    classifier: int


class Tangent(Reply):
    strength: float
    added: list[str]
    removed: list[str]


class Tangents(Reply):
    id: str
    model: int
    tangents: list[Tangent]
