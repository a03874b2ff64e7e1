import pytest

from support.prompts import prompt_models  # noqa: F401
from voxveil.prompt import load_checker


@pytest.fixture(scope="session")
def checker(prompt_models):  # noqa: F811
    return load_checker()
