import json
import shutil
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import indexer
from indexer.cli.main import main
from retrieval import Library
from tests import corpus
from tests.serving import running_server


@pytest.fixture
def library(tmp_path):
    with Library(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def collection(library):
    """Named `notes`, and not created yet."""
    return library.collection("notes")


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained")
    with Library(path) as opened:
        opened.collection("notes").add(corpus.documents())
        indexer.train(opened.collection("notes"), bits=32)
    return path


@pytest.fixture
def trained_library(trained_folder, tmp_path):
    """A copy of a library whose `notes` holds `corpus.documents()` and a model with every space."""
    shutil.copytree(trained_folder, tmp_path / "data", dirs_exist_ok=True)
    with Library(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def trained(trained_library):
    return trained_library.collection("notes")


@pytest.fixture
def cli(tmp_path):
    """Runs a command, in this process, on the same folder as `library` and `trained_library`."""

    def run(*arguments, status=0, input=None):
        words = ["--data", str(tmp_path / "data"), *map(str, arguments)]
        result = CliRunner().invoke(main, words, input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return SimpleNamespace(out=result.stdout, err=result.stderr, json=lambda: json.loads(result.stdout))

    return run


@pytest.fixture
def client(trained_library):
    """Flask's test client over `trained_library`. No task worker runs."""
    from server.app import create_app

    return create_app(trained_library).test_client()


@pytest.fixture
def server(tmp_path):
    """A real `nearfold serve` on the same folder as `library` and `trained_library`. List those first."""
    with running_server(tmp_path / "data") as running:
        yield running
