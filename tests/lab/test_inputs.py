import contextlib
import pickle
import re
from itertools import cycle, permutations, product

import kaldiio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.corpora import made_up, save
from voxveil.device.gallery import embeddings as gallery_embeddings
from voxveil.errors import InvalidInputError, TooLargeError
from voxveil.lab.corpus import session_of, speaker_folder
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.inputs.embeddings import read_embeddings
from voxveil.lab.inputs.groups import read_groups
from voxveil.lab.inputs.trial_list import read_trial_list

CLEAN = "1 a b\n0 a c\n"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs")


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def trials_in(folder, content):
    found = read_trial_list(written(folder / "trials", content))
    rows = zip(found.enroll, found.test, found.is_target, strict=True)
    return [(found.names[enroll], found.names[test], same) for enroll, test, same in rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        "\n\n1\ta\tb  \n\n 0  a \t c\n\n",
        "a b TARGET\na c NonTarget\n",
        "# made by hand\na b tgt\na c imp\n",
        'label,enrol,test\n"1","a","b"\n0, a, c\n,,\n',
        "a;b;True\na;c;False\n",
        "\ufeff1 a b\n\ufeff0 a c\n",
        "1 a b\u00a0\n\t0 a c\n",
        "modelid\tsegmentid\tside\ttargettype\tage\na\tb\ta\ttarget\t\na\tc\ta\tnontarget\t9\n",
        "\tTest\tLabel\tEnroll\n0\tb\t1\ta\n1\tc\t0\ta\n",
        "sep=,\r\nenroll,test,target\r\na,b,1\r\na,c,0\r\n",
        '\ufeff"sep=;"\na;b;target\na;c;nontarget\n',
        "sep=\t\n1\ta\tb\n0\ta\tc\n",
        "sep=|\nTest file|Enrollment file|Target\nb|a|yes\nc|a|no\n",
        "left,label,right\na,1,b\na,0,c\n",
        "test_clip,enrol_clip,label\nb,a,1\nc,a,0\n",
        "enroll test target\na b target\ntest enroll target\nc a nontarget\n",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(scratch, content):
    assert trials_in(scratch, content) == [("a", "b", True), ("a", "c", False)]


@pytest.mark.parametrize("label", ["target", "Label"])
@pytest.mark.parametrize("extra", [[], ["note", "x", "y"]])
def test_a_heading_may_have_its_columns_in_any_order(scratch, label, extra):
    columns = [["enroll", "a", "a"], ["test", "b", "c"], [label, "target", "nontarget"], extra]
    for order, gap in product(permutations(filter(None, columns)), ",; \t"):
        table = "\n".join(map(gap.join, zip(*order, strict=True)))
        assert trials_in(scratch, table) == [("a", "b", True), ("a", "c", False)]


def test_names_may_hold_spaces_and_commas_or_look_like_labels(scratch):
    assert trials_in(scratch, '1\tJo Lee/1\tb\n0 "Jo Lee/1" c\n1 Lee,J/1 Lee,J/2\n') == [
        ("Jo Lee/1", "b", True),
        ("Jo Lee/1", "c", False),
        ("Lee,J/1", "Lee,J/2", True),
    ]
    assert trials_in(scratch, "1 7 target\n2 0 nontarget\n")[0] == ("1", "7", True)
    assert trials_in(scratch, "1 key label2\n") == [("key", "label2", True)]
    assert trials_in(scratch, "enroll_1 test_1 target\n") == [("enroll_1", "test_1", True)]
    assert trials_in(scratch, "1 7 target\n") == [("1", "7", True)]


words = st.text("ab/é", min_size=1, max_size=3) | st.integers(1, 300).map("x".__mul__)


@given(st.lists(st.tuples(words, words, st.booleans()), min_size=1))
def test_names_are_numbered_as_they_appear_whichever_way_lines_are_split(scratch, rows):
    for gaps in ([" "], [",", " \t", " "]):
        lines = (gap.join([f"{same:d}", a, b]) for (a, b, same), gap in zip(rows, cycle(gaps)))
        assert trials_in(scratch, "\n".join(lines)) == rows
        names = read_trial_list(scratch / "trials").names
        assert names == list(dict.fromkeys(name for row in rows for name in row[:2]))


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (CLEAN * 20_000 + "1 a\n", "line 40001"),
        (CLEAN + "maybe a b\n", "line 3"),
        (CLEAN + "1 a\nb 1 a b\n", "line 3"),
        (CLEAN + "#N/A,a,b\n", "line 3"),
        ("test,label,enrol\nb,a,1\n", "line 2: .* as headed"),
        ("a b\n", "line 1"),
        ("1 a b 0 a c\n", "line 1"),
        (CLEAN + "1 a b 0 a c\n", "line 3"),
        ("enrol test side label\na b a\n", "line 2"),
        ("1 a 0\n", "both"),
        ("\n", "no trials"),
        (b"1 caf\xe9 b\n", "UTF-8"),
        ("1 a " + "b" * 200_000, "line of over"),
    ],
    ids=range(13),
)
def test_a_bad_list_is_refused_with_its_cause(scratch, content, problem):
    with pytest.raises(InvalidInputError, match=problem):
        trials_in(scratch, content)


@given(
    st.lists(
        st.sampled_from([b"1", b" ", b"\n", b"a ", b'"', b",", b"\0B", b"FV \4", b"[", b"]"])
        | st.binary(max_size=4)
    )
)
def test_any_bytes_give_a_result_or_a_clear_error(scratch, pieces):
    readers = {
        "trials": read_trial_list,
        "groups": read_groups,
        "x.ark": lambda path: read_embeddings(path, {}),
        "x.scp": lambda path: read_embeddings(path, {}),
        "x.npz": lambda path: read_embeddings(path, {}),
        "wav.scp": lambda path: Catalogue(path).recordings,
    }
    for name, reader in readers.items():
        with contextlib.suppress(InvalidInputError):
            assert reader(written(scratch / name, b"".join(pieces))) is not None


def test_a_speaker_folder_skips_notes_hidden_files_and_loops(tmp_path):
    for name in ["a/1.wav", "a/v/2", "a/1.TXT", "a/.DS_Store", "b/3.mp3", ".git/x", "c/notes.md"]:
        written(tmp_path / name, "")
    (tmp_path / "a/again").symlink_to(tmp_path / "a")
    found = {
        speaker: [p.name for p in paths] for speaker, paths in speaker_folder(tmp_path).items()
    }
    assert found == {"a": ["1.wav", "2"], "b": ["3.mp3"]}
    written(tmp_path.joinpath(*"d" * 20), "")
    with pytest.raises(TooLargeError):
        speaker_folder(tmp_path)


def test_no_link_gives_a_speaker_anothers_recordings(tmp_path):
    for name in ["speech/a/1.wav", "speech/b/2.wav", "store/c/3.wav", "store/d/4.wav"]:
        written(tmp_path / name, "")
    links = {"a/up": "..", "a/out": "../..", "a/b": "../b", "0": "b", "c": "../store/c"}
    for name, target in (links | {"c/up": "..", "a/self": "self"}).items():
        (tmp_path / "speech" / name).symlink_to(target)
    found = {s: [p.name for p in own] for s, own in speaker_folder(tmp_path / "speech").items()}
    assert found == {"a": ["1.wav", "self"], "b": ["2.wav"], "c": ["3.wav"]}


def test_folders_do_not_fill_the_gaps_of_a_utt2spk(tmp_path):
    names = ["wav/1.wav", "wav/2.wav", "wav/3.wav"]
    for name in names:
        written(tmp_path / name, "")
    written(tmp_path / "utt2spk", "1 a\nwav/2 b\n")
    for path in (tmp_path, save(tmp_path / "e.npz", dict(zip(names, np.eye(3), strict=True)))):
        assert [recording.speaker for recording in Catalogue(path).recordings] == ["a", "b", None]


def test_sessions_come_from_names():
    names = ["116/116-288045-0001.ogg", "id1/video/1.wav", "wav/id1/video/1.wav", "jo/1.wav"]
    assert list(map(session_of, names)) == ["288045", "video", "video", None]


@pytest.mark.parametrize("script", ["wav.scp", "xvector.scp"])
@pytest.mark.parametrize("command", ["touch {} |", "| touch {}", "touch {}|:12"])
def test_a_piped_line_is_refused_and_never_run(tmp_path, script, command):
    path = written(tmp_path / script, f"a {command.format(tmp_path / 'ran')}\n")
    with pytest.raises(InvalidInputError, match="line 1: a is a piped command"):
        assert Catalogue(path).recordings
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("segments", "problem"),
    [
        ("u r 2 1", "line 1"),
        ("u r 0,5 1", "line 1"),
        ("u x 0 1", "x is not in"),
        ("u r 0 1\nu r 1 2", "twice"),
    ],
)
def test_bad_segments_are_refused(tmp_path, segments, problem):
    written(tmp_path / "wav.scp", "r r.wav")
    written(tmp_path / "segments", segments)
    with pytest.raises(InvalidInputError, match=problem):
        assert Catalogue(tmp_path).recordings


@pytest.mark.parametrize("form", ["float32", "float64", "text", "row"])
def test_reads_what_kaldiio_writes(tmp_path, form):
    vectors = {k: v.astype(form if "float" in form else "f4") for k, v in made_up(2).items()}
    stored = {k: v[None] if form == "row" else v for k, v in vectors.items()}
    ark, scp = tmp_path / "x.ark", tmp_path / "x.scp"
    kaldiio.save_ark(str(ark), stored, scp=str(scp), text=form == "text")
    for path in (ark, scp):
        found = read_embeddings(path, {})
        assert [recording.name for recording in found] == list(vectors)
        np.testing.assert_allclose([r.content for r in found], list(vectors.values()), rtol=1e-6)


def test_pickles_and_cut_archives_are_refused(tmp_path):
    kaldiio.save_ark(str(tmp_path / "x.ark"), made_up(1))
    cut = (tmp_path / "x.ark").read_bytes()[:-3]
    for content in (cut, b"a PKL" + pickle.dumps(np.ones(3))):
        with pytest.raises(InvalidInputError, match="damaged"):
            read_embeddings(written(tmp_path / "x.ark", content), {})
    np.savez(tmp_path / "x.npz", names=np.array([{}], object), vectors=np.ones((1, 2)))
    with pytest.raises(InvalidInputError, match="never loaded"):
        read_embeddings(tmp_path / "x.npz", {})


def test_the_forms_of_an_npz(tmp_path):
    vectors = made_up(2, 1, 2)
    np.savez(tmp_path / "each.npz", **vectors)
    np.savez(tmp_path / "gallery.npz", names=["s00", "s00", "s01", "s01"], vectors=np.eye(4))
    for path in (save(tmp_path / "rows.npz", vectors), *tmp_path.glob("[eg]*.npz")):
        assert [r.speaker for r in read_embeddings(path, {})] == ["s00", "s00", "s01", "s01"]


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": np.eye(2), "y": ["1", "2"]},
        {"ids": [1, 2], "embeddings": np.eye(2), "scores": np.ones((2, 2))},
        {"keys": [b"1", b"2"], "vectors": np.eye(2), "files": ["a", "b"]},
        {"names": [[1.0], [2.0]], "vectors": np.eye(2)},
        {"1": [[1, 0]], "2": [[0, 1]]},
    ],
)
def test_the_lab_and_a_gallery_read_an_npz_alike(tmp_path, arrays):
    np.savez(path := tmp_path / "e.npz", **arrays)
    names, vectors = gallery_embeddings.read_embeddings(path)
    in_lab = {recording.name: list(recording.content) for recording in read_embeddings(path, {})}
    assert in_lab == dict(zip(names, vectors.tolist(), strict=True)) == {"1": [1, 0], "2": [0, 1]}


@pytest.mark.parametrize(
    "arrays",
    [
        {"names": [0.5, 1.5], "vectors": np.eye(2)},
        {"names": ["a"], "vectors": np.eye(2)},
        {"a": np.eye(2), "b": np.eye(2)},
        {"a": [1, 2], "b": [1]},
    ],
)
def test_and_refuse_one_alike(tmp_path, arrays):
    np.savez(path := tmp_path / "e.npz", **arrays)
    with pytest.raises(InvalidInputError) as refusal:
        read_embeddings(path, {})
    with pytest.raises(InvalidInputError, match=re.escape(str(refusal.value))):
        gallery_embeddings.read_embeddings(path)


def test_a_gallery_does_not_take_one_speakers_recordings_for_people(tmp_path):
    speakers = ["Zo\u00eb", "Zoe\u0308"]
    np.savez(path := tmp_path / "e.npz", names=["1", "2"], speakers=speakers, vectors=np.eye(2))
    assert {recording.speaker for recording in read_embeddings(path, {})} == {speakers[0]}
    with pytest.raises(InvalidInputError, match="one row for each person"):
        gallery_embeddings.read_embeddings(path)


def test_a_groups_name_is_one_however_it_is_written(tmp_path):
    rows = "a,\u00c2g\u00e9 60\nb,A\u0302ge\u0301 60\nc,\u00e2g\u00e9\u00a060\n"
    expected = dict.fromkeys("abc", "\u00c2g\u00e9 60")
    path = tmp_path / "groups"
    assert read_groups(written(path, rows)) == expected
    assert read_groups(written(path, f"sep=,\nSpeaker ID,a\u0302ge\n{rows}")) == expected
    assert read_groups(path, "\u00c2ge") == expected
    assert read_groups(written(path, "sex;speaker\nf;a\n")) == {"a": "f"}


def test_a_table_of_groups_is_never_misread(tmp_path):
    path = tmp_path / "groups"
    assert read_groups(written(path, "a,south\nb,north; rural\n"))["b"] == "north; rural"
    assert read_groups(written(path, "speaker sex\na f\n" * 2)) == {"a": "f"}
    with pytest.raises(InvalidInputError, match="line 2: the heading must be the first"):
        read_groups(written(path, "Our callers\nspeaker,sex\na,f\n"))
    with pytest.raises(InvalidInputError, match="needs a column 'speaker'"):
        read_groups(written(path, "sex,age\nf,30\n"), "sex")


def test_groups_from_pairs_or_a_table(tmp_path):
    path = tmp_path / "groups"
    assert read_groups(written(path, "a f\r\nb\tF\nc,m\n")) == {"a": "f", "b": "f", "c": "m"}
    table = written(path, "Split\tSpeaker\tSex\nx\ta\tf\nx\tb\t\nx\tc\tm\n")
    assert read_groups(table, "sex") == {"a": "f", "c": "m"}
    with pytest.raises(InvalidInputError, match="--group-by"):
        read_groups(table)
    with pytest.raises(InvalidInputError, match="no column 'age'"):
        read_groups(table, "age")
    gap = written(path, "note\tspeaker\tsex\tage\n\ta\tf\t30\n")
    assert read_groups(gap, "sex") == {"a": "f"}
