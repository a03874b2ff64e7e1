import pytest

from voxveil.prompt import load_checker


@pytest.fixture(scope="session")
def checker(prompt_models):
    return load_checker()
