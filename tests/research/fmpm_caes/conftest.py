import shutil

import pytest


def _some_of(folder, target, speakers, recordings):
    plenty = [each for each in sorted(folder.iterdir()) if len(list(each.iterdir())) >= recordings]
    for speaker in plenty[:speakers]:
        (target / speaker.name).mkdir()
        for path in sorted(speaker.iterdir())[:recordings]:
            shutil.copy(path, target / speaker.name)
    return target


@pytest.fixture(scope="session")
def small_background(speech_folder, tmp_path_factory):
    return _some_of(speech_folder / "background", tmp_path_factory.mktemp("background"), 18, 3)


@pytest.fixture(scope="session")
def fuller_background(speech_folder, tmp_path_factory):
    """Enough of each speaker for a network that admits its owners, as training demands."""
    return _some_of(speech_folder / "background", tmp_path_factory.mktemp("background"), 18, 8)


@pytest.fixture(scope="session")
def small_eval(speech_folder, tmp_path_factory):
    return _some_of(speech_folder / "eval", tmp_path_factory.mktemp("eval"), 6, 4)
