"""The add-on, the image and the integration agree with each other. No image is built."""

import json
import re
import tomllib

import yaml

from support.environment import ROOT, run_voxveil

ADDON = yaml.safe_load((ROOT / "config.yaml").read_text())
DOCKERFILE = (ROOT / "Dockerfile").read_text()
INTEGRATION = ROOT / "custom_components/voxveil"


def test_all_have_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    manifest = json.loads((INTEGRATION / "manifest.json").read_text())
    assert ADDON["version"] == manifest["version"] == version
    assert ADDON["discovery"] == [manifest["domain"]]


def test_the_build_is_given_what_it_copies():
    allowed = set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    copied = re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.MULTILINE)
    assert set(" ".join(copied).split()) == allowed
    assert all((ROOT / name).exists() for name in allowed)


def test_the_home_and_the_keys_are_on_volumes_that_the_addon_has():
    volumes = json.loads(re.search(r"^VOLUME (.*)", DOCKERFILE, re.MULTILINE)[1])
    assert volumes == ["/data", *(each["path"] for each in ADDON["map"])]
    assert re.findall(r"VOXVEIL_(?:HOME|KEYS)=(/\w+)", DOCKERFILE) == volumes


def test_the_default_command_explains_itself_outside_an_addon():
    command = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    assert (
        "wyoming or serve" in run_voxveil(*command, env={"SUPERVISOR_TOKEN": ""}, status=2).stderr
    )


def test_every_field_of_an_action_has_its_words():
    words = json.loads((INTEGRATION / "translations/en.json").read_text())["services"]
    for name, action in yaml.safe_load((INTEGRATION / "services.yaml").read_text()).items():
        assert (action or {}).get("fields", {}).keys() == words[name].get("fields", {}).keys()
