"""Every parser of untrusted bytes, as a target for `scripts/fuzz.py` and the tests.

A target is a function that returns good inputs and a check. On any bytes the check may return or
raise a VoxveilError, and it asserts that nothing altered is accepted.
"""

import asyncio
import io
import json
import socket
import zipfile
from contextlib import closing

import numpy as np

from support.environment import ROOT
from support.fmpm import frames_of, small_model
from support.satellites import SECRET, signed
from voxveil._util.framing import pack, unpack
from voxveil._util.npz import read_npz
from voxveil._util.vault import MachineVault, Vault
from voxveil.api import applications, galleries, logins, models, users
from voxveil.api.bearers import Bearer
from voxveil.api.operation import decode_request, encode
from voxveil.audio.speech import read_speech
from voxveil.device.credentials import Credential, Wallet
from voxveil.device.gallery import embeddings as gallery_embeddings
from voxveil.device.gallery.transcript import Transcript
from voxveil.device.gallery.turns import Turn
from voxveil.device.storage import MemoryStorage
from voxveil.errors import VoxveilError
from voxveil.lab.inputs import embeddings as lab_embeddings
from voxveil.lab.inputs.groups import read_groups
from voxveil.lab.inputs.kaldi import read_data_folder, read_utt2spk
from voxveil.lab.inputs.trial_list import read_trial_list
from voxveil.modelfile import BUILT_IN_FOLDER, ModelFile, weights_label
from voxveil.models.loading import from_model_file
from voxveil.models.plda import Plda
from voxveil.schemes.envelope import Challenged, ServerLogin, Start
from voxveil.schemes.login.parameters import Parameters
from voxveil.schemes.login.verifier import CosineVerifier
from voxveil.schemes.registry import LOGIN_SCHEMES, RESEARCH_SCHEMES, login_scheme, search_scheme
from voxveil.schemes.search.cosine import cosine_terms
from voxveil.schemes.search.local import LocalSearch
from voxveil.server.callers import EMBEDDED_CALLER
from voxveil.server.core import Server
from voxveil.wyoming.announcement import Finding
from voxveil.wyoming.announcer import Announcer
from voxveil.wyoming.control import Control
from voxveil.wyoming.requests import MAX_REQUEST_BYTES, open_request
from voxveil.wyoming.wire import read_event, send

MODELS = [
    *sorted(ROOT.glob("tests/models/samples/*.npz")),
    *sorted(ROOT.glob("tests/research/fmpm_caes/samples/*.npz")),
]


def either(*choices):
    """One target from several (good input, check) pairs. The first byte picks one."""

    def check(data):
        if data:
            choices[data[0] % len(choices)][1](data[1:])

    return [bytes([number]) + good for number, (good, _) in enumerate(choices)], check


def login_messages(folder):
    case = json.loads((ROOT / "tests/login/vectors.json").read_text())[1]
    first, challenge, third = map(bytes.fromhex, case["messages"])
    seed, key, context = (bytes.fromhex(case[name]) for name in ("seed", "public_key", "context"))
    verifier = CosineVerifier(seed, Parameters(case["dimension"], case["model"]), 0.5)
    pending = Challenged(Start(first), case["server_name"], challenge)

    def server():
        return ServerLogin(
            verifier, public_key=key, suite=case["suite"], context=context, challenged=pending
        )

    def start(data):
        server().start(Start(data), server_names=(case["server_name"],), last_counter=0)
        assert data == first

    def finish(data):
        assert server().finish(data) == (data == third)

    def response(data):
        assert verifier.accepts(pending.start.commitment, challenge, data) == (data == third[:-64])

    return either(
        (first, start),
        (third, finish),
        (third[:-64], response),
        (pending.start.commitment, verifier.challenge),
    )


def research_messages(folder):
    gmm, fmpm = from_model_file(ModelFile.read(MODELS[0])), small_model("gmm")
    choices = []
    for name in sorted(LOGIN_SCHEMES.keys() & RESEARCH_SCHEMES):
        choices += _research_choices(login_scheme(name), gmm if "gmm" in name else fmpm)
    return either(*choices)


def _research_choices(scheme, model):
    shares = scheme.enroll(model, [frames_of(1, count=50)])
    verifier = scheme.verifier(model.file, scheme.admit(model.file, shares.server), 0)

    def respond(challenge):
        prover = scheme.prover(model, shares.device)
        prover.commit(frames_of(1, 1, count=50))
        return prover.respond(challenge)

    commitment = scheme.prover(model, shares.device).commit(frames_of(1, 1, count=50))
    challenge = verifier.challenge(commitment)
    return [
        (shares.server, lambda data: scheme.admit(model.file, data)),
        (challenge, respond),
        (respond(challenge), lambda data: verifier.accepts(commitment, challenge, data)),
    ]


def api_requests(folder):
    """Through a real server, so that what a parser lets past must suit the database too."""
    server = Server(None, Vault())
    fields = {
        "user": "alice", "purpose": "verify", "gallery": "home", "scheme": "bgv", "token": "00",
        "model": "a/b", "card": server.catalogue.cards("")[0].model_dump(), "parts": ["A" * 43],
        "manifest": "A" * 43, "base": "A" * 43, "blocks": "A" * 43, "pages": "A" * 43, "since": 0,
    }  # fmt: skip
    good = json.dumps(fields).encode()

    def choice(operation):
        def call(data):
            encode(server.call(operation, EMBEDDED_CALLER, decode_request(operation.request, data)))

        return pack(good, b"part") if operation.request is bytes else good, call

    operations = (
        *applications.OPERATIONS,
        *logins.OPERATIONS,
        *users.OPERATIONS,
        *models.OPERATIONS,
        *galleries.OPERATIONS,
    )
    token = b"vvk_" + b"0" * 16 + b"_" + b"0" * 48
    return either(
        *map(choice, operations), (token, lambda data: Bearer.parse(data.decode("latin-1")))
    )


def credentials(folder):
    storage, vault = MemoryStorage(), Vault()
    wallet = Wallet(storage, "entry")
    wallet.write(
        [
            Credential(
                id="0" * 32,
                scheme="s",
                model="m",
                model_source="m",
                signing_seed=bytes(32),
                share=b"",
            )
        ]
    )
    plain = storage.entries["entry"]
    wrapped = vault.wrap(vault.create_key(), plain, b"entry")

    def unwrap(data):
        vault.unwrap(data, b"entry")
        assert data == wrapped

    def parse(data):
        storage.write("entry", data)
        wallet.read()

    machine = MachineVault(folder / "home", folder / "keys")
    key_file = folder / f"keys/{machine.create_key()}.key"
    under_file = machine.wrap(key_file.stem, plain, b"entry")

    def with_key_file(path):
        assert MachineVault(folder / "home", path.parent).unwrap(under_file, b"entry") == plain

    return either(
        (wrapped, unwrap),
        (plain, parse),
        (key_file.read_bytes(), _in_file(key_file, with_key_file)),
    )


def gallery_blocks(folder):
    names = ("bgv", "agree", "agree-published")
    return either(*(choice for name in names for choice in _gallery_choices(name)))


def _gallery_choices(name):
    scheme, vectors = search_scheme(name), np.eye(4)
    local = LocalSearch(scheme, cosine_terms(vectors))
    search = local.start(cosine_terms(vectors[:1]))
    honest = local.reply(search.query)

    def reply(data):
        local.finish(search, data)
        assert data == honest or name != "bgv"  # AGREE has no check

    return [
        (local.blocks[0], lambda data: scheme.scan([scheme.load(data)], search.query, 1)),
        (search.query, local.reply),
        (honest, reply),
    ]


def _members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return pack(
            *(part for name in archive.namelist() for part in (name.encode(), archive.read(name)))
        )


def _zipped(members):
    """A sound archive of any members, so that mutations get past its checksums."""
    buffer, fields = io.BytesIO(), unpack(members)
    with closing(zipfile.ZipFile(buffer, "w")) as archive:
        for name, content in dict(zip(fields[::2], fields[1::2], strict=False)).items():
            archive.writestr(name.decode("latin-1").strip("\0") or "_", content)
    return buffer.getvalue()


def model_files(folder):
    speech = read_speech(BUILT_IN_FOLDER / "demo/stranger.ogg", max_seconds=1.5)

    def use(file):
        if "plda" in file.card.front_end:
            Plda.from_arrays(file.arrays)
        else:
            model = from_model_file(file)
            assert np.isfinite(model.probe(speech)).all()

    def rehashed(members):
        """Whoever makes a file can also put its right hash on its card."""
        data = _zipped(members)
        arrays = read_npz(io.BytesIO(data), 1 << 20, "It")
        card = arrays.pop("card", np.zeros(0)).tobytes()
        arrays.pop("format", None)
        if (at := card.find(b"sha256:")) >= 0:
            data = _zipped(members.replace(card[at : at + 39], weights_label(arrays).encode(), 1))
        use(ModelFile.from_bytes(data))

    files = [path.read_bytes() for path in MODELS]
    raw = (files[0], lambda data: use(ModelFile.from_bytes(data)))
    return either(raw, *((_members(file), rehashed) for file in files))


def _in_file(path, read, write=bytes):
    def check(data):
        path.write_bytes(write(data))
        read(path)

    return check


def embedding_files(folder):
    buffer = io.BytesIO()
    np.savez(buffer, names=np.array(["a/1", "b/1"]), vectors=np.eye(2))
    binary = b"a/1 \0BFV \x04\x02\0\0\0" + bytes(4) + b"\0\0\x80?b/1 [ 1 0 ]\n"
    (folder / "good.ark").write_bytes(binary)

    def for_lab(path):
        lab_embeddings.read_embeddings(path, {})

    def for_gallery(path):
        gallery_embeddings.named_vectors(*gallery_embeddings.read_embeddings(path))

    return either(
        (_members(buffer.getvalue()), _in_file(folder / "e.npz", for_lab, _zipped)),
        (_members(buffer.getvalue()), _in_file(folder / "e.npz", for_gallery, _zipped)),
        (binary, _in_file(folder / "e.ark", for_lab)),
        (b"a/1 good.ark:4\n", _in_file(folder / "e.scp", for_lab)),
    )


def lists(folder):
    (kaldi := folder / "kaldi").mkdir()
    (kaldi / "wav.scp").write_text("r a.wav\n")
    return either(
        (b"1 a/1.wav a/2.wav\n0 a/1.wav b/1.wav\n", _in_file(folder / "trials", read_trial_list)),
        (b'\xef\xbb\xbf"a 1";b;Target\r\n# note\r\n', _in_file(folder / "trials", read_trial_list)),
        (
            b"r a.wav\ns 'b c.wav'\n",
            _in_file(folder / "wav.scp", lambda p: read_data_folder(p, {})),
        ),
        (
            b"u r 0.5 2\n",
            _in_file(kaldi / "segments", lambda _: read_data_folder(kaldi / "wav.scp", {})),
        ),
        (b"u s\n", _in_file(folder / "utt2spk", read_utt2spk)),
        (b"s f\nt m\n", _in_file(folder / "groups", read_groups)),
        (b"speaker,sex\ns,f\n", _in_file(folder / "groups", lambda p: read_groups(p, "sex"))),
    )


def control_requests(folder):
    """The proxy's control channel: a stranger's bytes, a well-signed request, and its audio."""
    nonce, good = bytes(16), b'{"version": 1, "action": "enroll", "name": "A", "satellite": "s"}'
    request = _on_wire("request", signed(good, nonce).data, good)
    chunk = _on_wire("audio-chunk", {"rate": 8000, "width": 3, "channels": 2}, bytes(range(40)))

    async def read(data):
        reader = asyncio.StreamReader()
        reader.feed_data(data)
        reader.feed_eof()
        return await read_event(reader, MAX_REQUEST_BYTES)

    def from_a_stranger(data):
        if received := asyncio.run(read(data)):
            open_request(received[0], SECRET.encode(), nonce)
            assert received[0].payload == good

    return either(
        (request, from_a_stranger),
        (good, lambda data: open_request(signed(data, nonce), SECRET.encode(), nonce)),
        (2 * chunk + _on_wire("audio-stop", {}, b""), lambda data: asyncio.run(_listen_to(data))),
    )


def _on_wire(kind, data, payload):
    fields = json.dumps(data).encode()
    header = {"type": kind, "data_length": len(fields), "payload_length": len(payload)}
    return json.dumps(header).encode() + b"\n" + fields + payload


class _Deaf:
    """A judge that checks only that it is given sound samples."""

    enrollment = None

    def hear(self, block):
        assert block.ndim == 1
        assert np.isfinite(block).all()

    def finding(self):
        return Finding("unknown", "")

    def close(self):
        pass


async def _listen_to(events):
    """The announcer reports a fault of its own as a finding, so that is where to look for one."""
    ends = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    (reader, writer), announced = ends[0], []
    announcer = Announcer(lambda _: _Deaf(), [], announced.append)
    handling = asyncio.create_task(Control(SECRET.encode(), None, announcer).handle(*ends[1]))
    try:
        nonce = bytes.fromhex((await read_event(reader))[0].data["nonce"])
        await send(signed(b'{"version": 1, "action": "listen"}', nonce), writer)
        writer.write(events)
        writer.write_eof()
        await handling
    finally:
        await announcer.close()
        for _, each in ends:
            each.close()
    assert "error" not in [each.fields()["reason"] for each in announced]


def transcripts(folder):
    """Naming changes no cue's time, and gives a file that can be read again."""
    srt = "1\n00:00:00,000 --> 00:00:02,000\n<i>Olá</i>\n\n2\n00:00:02,000 --> 00:00:03,000\nHi\n"
    goods = [
        srt.encode(),
        srt.replace("\n", "\r\n").encode("utf-16"),
        b"WEBVTT\n\nNOTE a\n\nid\n00:00.000 --> 00:02.000 line:0\n<v A>Hello</v>\n",
        b'{"segments": [{"start": 0, "end": 2e0, "words": [{"start": 0.5, "end": 1}, {}]}]}',
        b'{"transcription": [{"offsets": {"from": 0, "to": 2000}, "text": "Hello"}]}',
    ]

    def check(data):
        transcript = Transcript(data)
        named = transcript.named([Turn(0, 2, "Zoë <3"), Turn(2, 10**9, None, 1)]).encode()
        try:
            assert Transcript(named)._cues.spans == transcript._cues.spans
        except VoxveilError as error:
            raise AssertionError(named) from error

    return goods, check


TARGETS = {
    target.__name__: target
    for target in (
        login_messages, research_messages, api_requests, credentials, gallery_blocks, model_files,
        embedding_files, lists, control_requests, transcripts,
    )
}  # fmt: skip
