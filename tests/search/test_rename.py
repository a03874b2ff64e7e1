import json

import numpy as np
import pytest

from support.environment import run_voxveil
from voxveil import Client
from voxveil.errors import ConflictError, InvalidInputError, NotFoundError

VECTORS = np.random.default_rng(0).normal(size=(3, 192))


@pytest.mark.parametrize("scheme", ["bgv", "agree"])
def test_a_renamed_voice_scores_as_before(scheme):
    with Client() as client:
        gallery = client.gallery(scheme=scheme)
        gallery.add_embeddings(["a", "b", "c"], VECTORS)
        before = gallery.search(VECTORS[1] + VECTORS[0] / 2)
        gallery.rename(" b", "Zoe\u0308")
        after = gallery.search(VECTORS[1] + VECTORS[0] / 2)
    assert [each.speaker for each in after] == ["Zoë", "a", "c"]
    assert [each.score for each in after] == pytest.approx([e.score for e in before], abs=1e-3)


def test_a_rename_overwrites_nobody():
    with Client() as client:
        gallery = client.gallery()
        gallery.add_embeddings(["a", "b", "c"], VECTORS)
        refusals = [
            ("a", "b", ConflictError),
            ("x", "y", NotFoundError),
            ("a", "", InvalidInputError),
        ]
        for name, new_name, error in refusals:
            with pytest.raises(error):
                gallery.rename(name, new_name)
        assert json.loads(run_voxveil("gallery", "rename", "a", "d", "--json").stdout)["to"] == "d"
        assert gallery.names() == ["b", "c", "d"]
