import shutil

import pytest

from retrieval import Library


@pytest.fixture(scope="module", params=["local"])
def engine(request, trained_folder, tmp_path_factory):
    """A library on each engine, whose `notes` holds `corpus.documents()` and a model with every space."""
    folder = tmp_path_factory.mktemp("engine")
    shutil.copytree(trained_folder, folder, dirs_exist_ok=True)
    with Library(folder) as library:
        yield library
