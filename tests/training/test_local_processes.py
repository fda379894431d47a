import os
from functools import partial
from operator import call, truediv

import numpy as np
import psutil
import pytest

from indexer.cluster.local import map_in_processes
from retrieval.engine.codes import Batch, encode
from tests import corpus


def test_many_batches_run_elsewhere_and_few_run_here():
    assert set(map_in_processes(call, [os.getpid] * 3, 2)) == {os.getpid()}
    others = list(map_in_processes(call, [os.getpid] * 9, 2))
    assert len(others) == 9 and len(set(others) - {os.getpid()}) == 2
    assert not any(map(psutil.pid_exists, others))


def test_the_work_of_a_killed_process_is_reported_and_done_here(caplog):
    results = map_in_processes(call, [os.getpid] * 4 + [partial(abs, -n) for n in range(8)], 2)
    psutil.Process(next(results)).kill()
    assert list(results)[3:] == list(range(8))
    assert caplog.text.count("died with status -9") == 1


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_in_processes(partial(truediv, 1), range(9, -1, -1), 2))


def test_codes_equal_those_made_here(trained):
    model = trained.index.view().model
    job, terms = partial(encode, model), [model.packed_columns(one["text"]) for one in corpus.documents(90)]
    batches = [Batch(np.arange(at, at + 10), terms[at : at + 10]) for at in range(0, 90, 10)]
    for there, here in zip(map_in_processes(job, batches, 2), map(job, batches), strict=True):
        assert all(np.array_equal(there.tables[name].codes, own.codes) for name, own in here.tables.items())
