import os
import signal

import pytest
from hypothesis import settings

from support.environment import SHARED, require
from support.prompts import prompt_models  # noqa: F401
from support.servers import Postgres, ServerProcess

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_machine(tmp_path_factory):
    """Keep the tests away from the user's own settings, keyring, files and network."""
    root = tmp_path_factory.mktemp("machine")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("VOXVEIL_")]:
            if not name.startswith("VOXVEIL_TEST_"):
                patch.delenv(name)
        patch.setenv("VOXVEIL_HOME", str(root / "home"))
        patch.setenv("VOXVEIL_KEYS", str(root / "keys"))
        patch.setenv("VOXVEIL_MODELS", str(SHARED / "models"))
        patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
        patch.setenv("XDG_CACHE_HOME", str(root / "cache"))
        patch.setenv("HF_HOME", str(root / "hub"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        # Under a cap on the size of files, a child would leave cut bytecode for the next one.
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        yield


@pytest.fixture(autouse=True)
def home(_private_machine, tmp_path_factory, monkeypatch):
    """Each test has its own VOXVEIL_HOME."""
    folder = tmp_path_factory.mktemp("home") / "voxveil"
    monkeypatch.setenv("VOXVEIL_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def speech_folder():
    """Real speech, with `background`, `eval` and `digits` in it."""
    require((SHARED / "speech").is_dir(), "real speech in VOXVEIL_TEST_DATA")
    return SHARED / "speech"


@pytest.fixture(scope="session")
def model_folder():
    """The folder with `campplus.onnx`, which VOXVEIL_MODELS names during the tests."""
    require((SHARED / "models/campplus.onnx").is_file(), "the test model in VOXVEIL_TEST_DATA")
    return SHARED / "models"


@pytest.fixture(scope="session")
def voices(speech_folder):
    """The recordings of each evaluation speaker, as a list of lists."""
    return [sorted(folder.iterdir()) for folder in sorted((speech_folder / "eval").iterdir())]


@pytest.fixture(scope="session")
def postgres():
    require(Postgres.programs(), "PostgreSQL")
    cluster = Postgres()
    yield cluster
    cluster.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store/voxveil.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def serve(tmp_path_factory):
    """Starts `voxveil serve` with these options, and kills it when the test ends."""
    started = []

    def start(*options, **settings):
        started.append(ServerProcess(tmp_path_factory.mktemp("server"), *options, **settings))
        return started[-1].start()

    yield start
    for server in started:
        server.stop()
