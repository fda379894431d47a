"""Keeping the index of titles and texts up with the store."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from retrieval.base.executor import spread
from retrieval.base.progress import Step
from retrieval.index.chain import Chain, Target
from retrieval.index.terms.segment import TermSegment
from retrieval.store import documents
from retrieval.text.analysis import Analysed, Source, analyse
from retrieval.text.analyzer import Analyzer


class TermChain(Chain[TermSegment]):
    """Its segments cover ranges of keys."""

    def __init__(self, folder: Path, analyzer: Analyzer) -> None:
        super().__init__(folder, TermSegment)
        self._analyzer = analyzer

    def nothing(self) -> Analysed:
        return analyse([])

    def read(self, start: int, target: Target) -> Iterator[tuple[int, Analysed]]:
        state = target.state
        batches = documents.text_batches(target.connect, state.key, start, state.next_key)
        for block in spread(partial(analyse_texts, self._analyzer), batches):
            end = int(block.keys[-1]) + 1
            target.progress(Step("Indexing keywords", end, state.next_key))
            yield end, block


def analyse_texts(analyzer: Analyzer, texts: Sequence[documents.Text]) -> Analysed:
    return analyse(
        Source(key, analyzer.for_language(language), (("title", title), ("text", text)))
        for key, title, text, language in texts
    )
