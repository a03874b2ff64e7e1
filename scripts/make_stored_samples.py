"""Write a home and its keys for tests/project/test_stored.py, from the synthetic demo clips.

Run `python scripts/make_stored_samples.py NAME` once for each release that changes a stored format.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from voxveil import Client, Consent
from voxveil.cards import CAMPPLUS
from voxveil.modelfile import BUILT_IN_FOLDER
from voxveil.server.core import Server

CLIPS = BUILT_IN_FOLDER / "demo"
SAMPLES = Path(__file__).parents[1] / "tests/project/samples"

if __name__ == "__main__":
    if len(sys.argv) != 2 or (SAMPLES / f"{sys.argv[1]}.zip").exists():
        sys.exit("Give the new sample a name of its own. An earlier one is never replaced.")
    with tempfile.TemporaryDirectory() as folder:
        places = {"home": f"{folder}/home", "keys": f"{folder}/keys", "database": ""}
        with Client("", **places) as client:
            consent = Consent(purpose="sample", notice="1")
            client.enroll("Zoë", sorted(CLIPS.glob("owner-?.ogg")), label="laptop", consent=consent)
            client.verify("Zoë", CLIPS / "stranger.ogg")
            client.gallery().add("Zoë", sorted(CLIPS.glob("owner-?.ogg")))
            exported = client.gallery().export_key("a sample passphrase")
            Path(folder, "gallery.key").write_bytes(exported)
            client.set_threshold(CAMPPLUS, 0.55)
        server = Server.open(**places)
        server.signer.rotate()
        _, key = server.applications.create_key("shop", ["https://shop.example"])
        Path(folder, "api-key.txt").write_text(key.text)
        server.close()
        print(shutil.make_archive(str(SAMPLES / sys.argv[1]), "zip", folder))
