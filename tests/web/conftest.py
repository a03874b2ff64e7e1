import os
from functools import partial

import pytest

from support.browser import FakeMicrophone, chromium, static_site, wait_for_origin
from support.firefox import firefox
from support.servers import ServerProcess
from support.visitors import Visitor
from voxveil.models.loading import load_model


@pytest.fixture(scope="module")
def microphone(tmp_path_factory):
    return FakeMicrophone(tmp_path_factory.mktemp("microphone"))


@pytest.fixture(scope="module")
def new_context(microphone):
    if os.environ.get("VOXVEIL_TEST_BROWSER") == "firefox":
        with firefox(microphone) as new_context:
            yield new_context
    else:
        with chromium(microphone) as browser:
            yield partial(browser.new_context, permissions=["microphone"])


@pytest.fixture
def context(new_context):
    """A new profile that may use the microphone."""
    with new_context() as context:
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture(scope="session")
def model(model_folder):
    return load_model()


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture(scope="session")
def site(folder, model, prompt_models):
    with static_site(folder, model) as site:
        yield site


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = ServerProcess(tmp_path_factory.mktemp("server")).start()
    yield server
    server.stop()


@pytest.fixture
def visitor(context, site, server, model):
    visitor = Visitor(context, site[0], server, model)
    with visitor.client:
        wait_for_origin(server.url, visitor.ticket("verify"), site[0])
        yield visitor
