import json

import pytest
from PIL import Image

from support.environment import run_voxveil
from support.examples import commands_of, examples, linked, run_examples
from voxveil import Client
from voxveil.errors import NotAllowedError
from voxveil.modelfile import ModelFile

PAGE = "docs/methods/fmpm-caes.md"


@pytest.fixture(scope="module")
def model(fuller_background, tmp_path_factory):
    """A network from a tiny search, with a watermark of its own."""
    folder = tmp_path_factory.mktemp("trained")
    Image.linear_gradient("L").save(folder / "logo.png")
    options = ("--generations", 1, "--population", 6, "--far", 0.05, "--json")
    linked(folder, {"speakers": fuller_background})
    result = json.loads(run_examples(PAGE, "train", folder, *options)[0].stdout)
    assert len(result["curve"]) == len(result["weights_curve"]) == 2
    assert result["measures"]["eer"] < 0.25
    assert {path.name for path in folder.iterdir()} == {"fmpm.npz", "logo.png", "speakers"}
    assert (
        ModelFile.read(folder / "fmpm.npz").arrays["watermark"][:, 0].tolist()
        == [1] * 16 + [0] * 16
    )
    return folder / "fmpm.npz"


def test_logins_through_the_commands_and_a_server(model, serve, voices):
    owner, stranger = voices[0], voices[1]
    ((_, *options),) = examples(PAGE, "serve")
    server = serve(*(model if word == model.name else word for word in options))
    enrolled = run_voxveil("enroll", "ada", *owner[:3], "--scheme", "caes", env=server.client_env)
    assert "The server reads your voice's features" in enrolled.stderr
    run_voxveil("verify", "ada", owner[3], env=server.client_env)
    with server.client() as client:
        assert client.verify("ada", stranger[0]).outcome == "rejected"
        with pytest.raises(NotAllowedError, match="caes-published"):
            client.enroll("bob", stranger[:3], scheme="caes-published")


def test_the_other_examples_on_the_page(model, voices, small_eval, tmp_path):
    verbs = {words[1] for words in commands_of(PAGE)}
    assert verbs == {"train", "enroll", "verify", "serve", "reproduce", "audit"}
    names = ("ada-1.wav", "ada-2.wav", "ada-3.wav", "attempt.wav")
    files = dict(zip(names, voices[0], strict=False))
    linked(tmp_path, files | {"fmpm.npz": model, "speech/eval": small_eval})
    run_examples(PAGE, "enroll", tmp_path)
    run_examples(PAGE, "verify", tmp_path)
    assert "server_recovery" in run_examples(PAGE, "audit", tmp_path, "--speakers", 3)[0].stdout


def test_an_embedded_login_in_the_published_form(model, voices):
    owner, stranger = voices[0], voices[1]
    with Client() as client:
        client.enroll("ada", owner[:3], scheme="caes-published", model=model)
        assert client.verify("ada", owner[3]).outcome == "accepted"
        assert client.verify("ada", stranger[0]).outcome == "rejected"
