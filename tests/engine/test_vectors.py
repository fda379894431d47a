"""The local engine's FAISS indexes, against brute force."""

import subprocess
import sys

import numpy as np
import pytest

from retrieval.base.arrays import unit
from retrieval.engine.codes import Encoded, Table
from retrieval.engine.local import vectors
from retrieval.engine.protocol import Nearest


def reader_of(folder, rows, alive=None, passages=None):
    alive = np.ones(len(rows), bool) if alive is None else alive
    tables = {
        "detail": Table(np.arange(len(rows)), rows),
        "passages": passages or Table(np.arange(0), rows[:0]),
    }
    vectors.VectorSegment.of(0, len(alive), [Encoded(np.arange(len(alive)), tables)]).write(
        folder / "segment"
    )
    return vectors.VectorReader(
        rows[:0], [(vectors.VectorSegment.read(folder / "segment"), alive)], "detail", "passages", len(alive)
    )


def nearest(reader, vector, count, allowed=None, is_exact=True):
    return reader.top(Nearest("detail", vector, True, is_exact), count, allowed).docs.tolist()


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    return unit(
        (rng.normal(size=(50, 64))[rng.integers(50, size=6000)] + rng.normal(size=(6000, 64))).astype("f")
    )


@pytest.mark.parametrize("share", [1, 0.6, 0.01])
def test_an_exact_search_equals_brute_force_under_a_mask(tmp_path, rows, share):
    alive = np.random.default_rng(1).random(len(rows)) < share
    assert (
        nearest(reader_of(tmp_path, rows, alive), rows[0], 20)
        == np.argsort(-np.where(alive, rows @ rows[0], -2))[:20].tolist()
    )


def test_hamming_search_reads_through_ties(tmp_path, rows):
    bits, allowed = rows[:3000, :16] > 0, np.arange(3000) % 5 > 0
    packed = np.packbits(bits, axis=1)
    expected = np.argsort(np.where(allowed, (bits != bits[0]).sum(axis=1), 99), kind="stable")
    assert nearest(reader_of(tmp_path, packed), packed[0], 50, allowed) == expected[:50].tolist()


def test_a_large_table_is_searched_by_inverted_lists(tmp_path, rows, monkeypatch):
    monkeypatch.setattr(vectors, "_READ_ROWS", 1000)
    reader = reader_of(tmp_path, rows)
    assert reader.whole[0].table.lists.nlist > 20
    for query in rows[:20]:
        # The filter favours other lists than the query's.
        for allowed in (None, rows @ (rows[20] - query) > 0.03):
            found = nearest(reader, query, 50, allowed, is_exact=False)
            assert len(set(nearest(reader, query, 10, allowed)) & set(found)) >= 9
            assert allowed is None or allowed[found].all()


@pytest.mark.parametrize("numbers", [2, 33])
def test_vectors_of_any_length_give_their_nearest(tmp_path, rows, numbers):
    own = unit(rows[:, :numbers])
    reader = reader_of(tmp_path, own)
    for query in own[:10]:
        assert nearest(reader, query, 30, is_exact=False)[:10] == nearest(reader, query, 10)


def test_one_documents_passages_do_not_crowd_out_the_others(tmp_path, rows):
    passages = Table(np.full(500, 7), unit(rows[0] + 0.1 * rows[1000:1500]))
    reader = reader_of(tmp_path, rows[:1000], passages=passages)
    cosines = rows[:1000] @ rows[0]
    cosines[7] = (passages.codes @ rows[0]).max()
    assert nearest(reader, rows[0], 90, is_exact=False) == np.argsort(-cosines)[:90].tolist()
    assert reader.scores(Nearest("detail", rows[0], True), np.array([7, 3])) == pytest.approx(
        cosines[[7, 3]], abs=1e-6
    )


def test_the_default_mode_searches_faiss_and_never_loads_torch(trained_library):
    search = "retrieval.Library(sys.argv[1]).collection('notes').search('honey')"
    code = f"import sys, retrieval; {search}; assert 'faiss' in sys.modules and 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, trained_library.path], check=True)
