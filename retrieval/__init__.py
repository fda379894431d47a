"""Concept search that learns from your own documents."""

from typing import TYPE_CHECKING

from retrieval.base.lazy import exports

if TYPE_CHECKING:
    from retrieval.collection import Collection
    from retrieval.errors import NearfoldError
    from retrieval.library import Library
    from retrieval.spaces.model import Model

__all__ = ["Collection", "Library", "Model", "NearfoldError"]
__getattr__ = exports(
    Collection="retrieval.collection",
    Library="retrieval.library",
    Model="retrieval.spaces.model",
    NearfoldError="retrieval.errors",
)
