import json
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import indexer
import kernel_build
from benchmarks.scaling import opensearch as opensearch_server
from benchmarks.scaling import postgresql as postgresql_server
from indexer.cli.main import main
from retrieval import Library, kernel
from tests import corpus
from tests.serving import running_server

ON_BOTH_DATABASES = (
    "tests/review/",
    "tests/search/",
    "tests/store/",
    "tests/writes/",
    "tests/service/test_backups.py",
    "tests/service/test_tasks.py",
    "tests/classify/test_suggestions.py",
)
"""Unless marked `sqlite`. Other tests run on SQLite, unless marked `postgresql`."""
ON_OPENSEARCH = (
    "tests/search/test_boolean_oracle.py",
    "tests/search/test_filters.py",
    "tests/search/test_results.py",
)
"""These run on both engines. A test that is marked `opensearch` runs only there."""
SLOW = (
    "tests/benchmarks/",
    "tests/web/",
    "tests/service/test_cluster.py",
    "tests/service/test_server_tasks.py",
    "tests/service/test_together.py",
)
SERVERS = ("postgresql", "opensearch")
"""`make test` leaves the slow suites, and the tests that need one of these servers, to `make test-slow`."""


def pytest_addoption(parser):
    parser.addoption(
        "--require-servers", action="store_true", help="Fail, not skip, without PostgreSQL or OpenSearch."
    )
    parser.addoption(
        "--opensearch", metavar="URL", help="Run every test on this cluster, which must be your own."
    )
    parser.addoption(
        "--sanitize", action="store_true", help="Use a kernel that gcc builds with its sanitizers."
    )


def pytest_configure(config):
    _ignore_the_shells_settings()
    if url := config.getoption("opensearch"):
        os.environ["NEARFOLD_ENGINE_URL"] = url
    _draw_the_same_examples_always()
    kernel_build.build(kernel_build.FOLDER, kernel_build.own_platform())
    if config.getoption("sanitize"):
        _load_a_sanitized_kernel()


def _load_a_sanitized_kernel():
    del os.environ["LD_PRELOAD"]
    with tempfile.TemporaryDirectory() as folder:
        draft, checks = (
            Path(folder, "kernel.so"),
            ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
        )
        subprocess.run(
            ["gcc", *kernel_build.FLAGS, "-g", *checks, kernel_build.FOLDER / "kernel.c", "-o", draft],
            check=True,
        )
        kernel_build.named(Path(folder), draft, "sanitized")
        sanitized = kernel.load(Path(folder))
    kernel.library = lambda: sanitized


def _ignore_the_shells_settings():
    """They could name someone's own database, or send requests for loopback to a proxy."""
    for name in [name for name in os.environ if name.startswith("NEARFOLD_")]:
        del os.environ[name]
    os.environ["no_proxy"] = "*"


def _draw_the_same_examples_always():
    settings.register_profile(
        "same", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
    )
    settings.load_profile("same")


@cache
def _import_everything():
    for package in ("retrieval", "indexer", "server", "benchmarks"):
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            # The peer of the screening benchmark runs in an environment of its own.
            if not module.name.endswith(("__main__", "asreview_peer")):
                import_module(module.name)


def pytest_runtest_setup(item):
    # Even derandomised, hypothesis draws on the literals of the modules imported so far, and so on the tests before.
    if item.get_closest_marker("hypothesis"):
        _import_everything()


def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if item.nodeid.startswith(SLOW) or any(isinstance(one, str) and one in SERVERS for one in parameters):
            item.add_marker(pytest.mark.slow)


def pytest_make_parametrize_id(val, argname):
    """Every process of a run must give a test the same name, and gzip and zip write the time into their bytes."""
    return argname if isinstance(val, bytes) else None


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    if "database_url" not in metafunc.fixturenames:
        return
    places = ["sqlite"]
    if only := [name for name in SERVERS if test.get_closest_marker(name)]:
        places = only
    elif test.nodeid.startswith(ON_BOTH_DATABASES) and not test.get_closest_marker("sqlite"):
        places.append("postgresql")
    if (places := places + ["opensearch"] * test.nodeid.startswith(ON_OPENSEARCH)) != ["sqlite"]:
        metafunc.parametrize("database_url", places, indirect=True)


@pytest.fixture(autouse=True)
def _denormals_kept():
    """Code that expects a process of its own flushes them to zero, and hypothesis then refuses to draw floats."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture(scope="session")
def postgresql(pytestconfig):
    """A server of this test run's own. A test that stops it starts it again."""
    if postgresql_server.programs() is None:
        (pytest.fail if pytestconfig.getoption("require_servers") else pytest.skip)(postgresql_server.MISSING)
    with postgresql_server.running() as running:
        yield running


@pytest.fixture(scope="session")
def opensearch(pytestconfig):
    """The address of a cluster of this test run's own."""
    if url := pytestconfig.getoption("opensearch"):
        yield url
        return
    if not opensearch_server.is_installed():
        (pytest.fail if pytestconfig.getoption("require_servers") else pytest.skip)(opensearch_server.MISSING)
    with opensearch_server.running() as [node]:
        yield node.url


@contextmanager
def on_opensearch(url, cleaned_at=None):
    """Libraries that are opened in the block have three shards there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEARFOLD_ENGINE_URL", url)
        patch.setenv("NEARFOLD_ENGINE_SHARDS", "3")
        yield
        requests.delete(f"{cleaned_at or url}/nearfold-*", timeout=60)


@pytest.fixture(scope="session")
def empty_template(postgresql, tmp_path_factory):
    """A closed library, whose database others are copied from."""
    with Library(tmp_path_factory.mktemp("empty"), postgresql.create()) as opened:
        return opened


@pytest.fixture(scope="session")
def trained_template(postgresql, trained_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    with Library(trained_folder) as original, Library(folder / "data", postgresql.create()) as opened:
        opened.restore(original.backup(folder / "backup.db")["file"])
        return opened


@pytest.fixture
def database_url(request):
    """None stands for SQLite, which the tests on OpenSearch use too."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield None
        return
    if request.param == "opensearch":
        request.getfixturevalue("trained_folder")
        with on_opensearch(request.getfixturevalue("opensearch")):
            yield None
        return
    server = request.getfixturevalue("postgresql")
    kind = "trained" if "trained_library" in request.fixturenames else "empty"
    template = request.getfixturevalue(f"{kind}_template").url
    url = server.create(f"TEMPLATE {template.rpartition('/')[2]}")
    yield url
    server.run(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def library(tmp_path, database_url):
    with Library(tmp_path / "data", database_url) as opened:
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
def trained_library(trained_folder, tmp_path, database_url, request):
    """A copy of a library whose `notes` holds `corpus.documents()` and a model with every space."""
    original = request.getfixturevalue("trained_template").path if database_url else trained_folder
    shutil.copytree(original, tmp_path / "data", dirs_exist_ok=True)
    with Library(tmp_path / "data", database_url) as opened:
        yield opened


@pytest.fixture
def trained(trained_library):
    return trained_library.collection("notes")


@pytest.fixture
def cli(tmp_path, database_url):
    """Runs a command, in this process, on the same folder as `library` and `trained_library`."""

    def run(*arguments, status=0, input=None):
        words = ["--data", str(tmp_path / "data"), *map(str, arguments)]
        env = {"NEARFOLD_DATABASE_URL": database_url} if database_url else {}
        result = CliRunner().invoke(main, words, input=input, env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return SimpleNamespace(out=result.stdout, err=result.stderr, json=lambda: json.loads(result.stdout))

    return run


@pytest.fixture
def client(trained_library):
    """Flask's test client over `trained_library`. No task worker runs."""
    from server.app import create_app

    return create_app(trained_library).test_client()


@pytest.fixture
def server(tmp_path, database_url):
    """A real `nearfold serve` on the same folder as `library` and `trained_library`. List those first."""
    with running_server(tmp_path / "data", "--database", database_url or "") as running:
        yield running
