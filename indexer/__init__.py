"""Everything done in batch: reading files, training, tasks and the command line."""

from typing import TYPE_CHECKING

from retrieval.base.lazy import exports

if TYPE_CHECKING:
    from indexer.cluster.scheduler import spread_over
    from indexer.export.formats import write
    from indexer.export.model import export_model
    from indexer.ingest import read
    from indexer.previews import page_picture, preview
    from indexer.training.classifier.collection import train_classifier, train_tangents
    from indexer.training.classifier.learning_curve import evaluate_classifier
    from indexer.training.collection import train
    from indexer.watcher import watch

__all__ = [
    "evaluate_classifier",
    "export_model",
    "page_picture",
    "preview",
    "read",
    "spread_over",
    "train",
    "train_classifier",
    "train_tangents",
    "watch",
    "write",
]
__getattr__ = exports(
    evaluate_classifier="indexer.training.classifier.learning_curve",
    export_model="indexer.export.model",
    page_picture="indexer.previews",
    preview="indexer.previews",
    read="indexer.ingest",
    spread_over="indexer.cluster.scheduler",
    train="indexer.training.collection",
    train_classifier="indexer.training.classifier.collection",
    train_tangents="indexer.training.classifier.collection",
    watch="indexer.watcher",
    write="indexer.export.formats",
)
