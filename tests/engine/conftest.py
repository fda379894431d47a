import shutil
from contextlib import nullcontext

import pytest

from retrieval import Library
from tests.conftest import on_opensearch


@pytest.fixture(scope="module", params=["local", "opensearch"])
def engine(request, trained_folder, tmp_path_factory):
    """A library on each engine, whose `notes` holds `corpus.documents()` and a model with every space."""
    folder = tmp_path_factory.mktemp("engine")
    shutil.copytree(trained_folder, folder, dirs_exist_ok=True)
    place = (
        nullcontext() if request.param == "local" else on_opensearch(request.getfixturevalue("opensearch"))
    )
    with place, Library(folder) as library:
        yield library
