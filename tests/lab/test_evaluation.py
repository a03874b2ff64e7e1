"""Evaluation on made-up embeddings, against the same sums done one trial at a time."""

import csv
from itertools import combinations

import numpy as np
import pytest

from support.corpora import evaluated, made_up, run_json, save
from voxveil.cards import CAMPPLUS
from voxveil.errors import InvalidInputError
from voxveil.lab.acquisition import Acquirer
from voxveil.lab.evaluation import evaluate
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.metrics import eer
from voxveil.lab.registry import lab_scheme
from voxveil.lab.report.outputs import write_scores
from voxveil.lab.scoring import ReadyEmbeddings

VECTORS = made_up(noise=2.0)


@pytest.fixture(scope="module")
def embeddings(tmp_path_factory):
    return save(tmp_path_factory.mktemp("ready") / "e.npz", VECTORS)


def named(evaluation):
    trials, names = evaluation.trials, [side.name for side in evaluation.trials.sides]
    rows = zip(trials.enroll, trials.test, trials.is_target, evaluation.scores, strict=True)
    return [(names[enroll], names[test], same, score) for enroll, test, same, score in rows]


def write_list(path, pairs):
    path.write_text("".join(f"{int(a[:3] == b[:3])} {a} {b}\n" for a, b in pairs))
    return path


def test_a_folder_gives_every_pair_once(embeddings):
    rows = named(evaluated(embeddings))
    assert sorted((a, b) for a, b, *_ in rows) == list(combinations(VECTORS, 2))
    for a, b, same, score in rows:
        assert same == (a[:3] == b[:3])
        assert abs(score - VECTORS[a] @ VECTORS[b]) < 1e-6


def test_a_list_of_the_same_pairs_gives_the_same_figures(embeddings, tmp_path):
    listed = evaluated(embeddings, trials=write_list(tmp_path / "t", combinations(VECTORS, 2)))
    whole = evaluated(embeddings)
    assert listed.accuracy.eer == whole.accuracy.eer > 0
    assert listed.identification == whole.identification


def test_cross_session_enrolments_never_meet_their_own_session(embeddings):
    result = evaluated(embeddings, cross_session=True, enroll_clips=3)
    assert (result.accuracy.targets, result.accuracy.impostors) == (24 * 3, 24 * 66)
    for enroll, test, same, score in named(result):
        assert not (same and test[:6] in enroll)
        template = np.mean([VECTORS[name] for name in enroll.split("+")], axis=0)
        assert abs(score - template @ VECTORS[test] / np.linalg.norm(template)) < 1e-6
    mixed = named(evaluated(embeddings, enroll_clips=4))
    assert sum(same for *_, same, _ in mixed) == 12 * 2
    assert all(test not in enroll for enroll, test, *_ in mixed)


def test_same_session_trials_are_pointed_out(embeddings, tmp_path):
    assert any("72 target trials" in note for note in evaluated(embeddings).notes)
    flat = save(
        tmp_path / "flat.npz", {k.replace("/v", "/", 1)[:5] + k[7]: v for k, v in VECTORS.items()}
    )
    with pytest.raises(InvalidInputError, match="Cannot tell the session"):
        evaluated(flat, cross_session=True)


def test_a_sample_of_the_pairs_has_no_repeats_and_says_so(embeddings):
    result = evaluated(embeddings, max_trials=300)
    assert (result.accuracy.targets, result.accuracy.impostors) == (150, 150)
    assert len({(a, b) for a, b, *_ in named(result)}) == 300
    assert any("sample" in note for note in result.notes)


def test_missing_ambiguous_and_unusable_entries_are_named(tmp_path):
    path = save(tmp_path / "e.npz", VECTORS | {"s00/v0/0.wav": np.zeros(192)})
    good = list(combinations(list(VECTORS)[3:9], 2))
    bad = [(name, "s01/v0/0.wav") for name in ("s00/v0/0.wav", "s77/v0/0.wav", "1.wav")]
    result = evaluated(path, trials=write_list(tmp_path / "t", good + bad)).summary()
    assert {failure["name"]: failure["reason"] for failure in result["failures"]} == {
        "s00/v0/0.wav": "invalid_embedding",
        "s77/v0/0.wav": "missing",
        "1.wav": "ambiguous",
    }
    assert (result["skipped_trials"], result["failure_to_acquire"]) == (3, 3 / 9)


def test_a_kaldi_list_enrols_a_speaker_from_their_untested_recordings(embeddings, tmp_path):
    (tmp_path / "t").write_text("s00 s00\\v1\\2 target\ns00 s01/v0/0.m4a nontarget\n")
    result = evaluated(embeddings, trials=tmp_path / "t")
    template = np.mean(list(VECTORS.values())[:5], axis=0)
    expected = template @ VECTORS["s00/v1/2.wav"] / np.linalg.norm(template)
    assert result.scores[0] == pytest.approx(expected, abs=1e-6)
    assert not result.failures


def test_speakers_are_inferred_from_target_trials_where_names_do_not_tell(tmp_path):
    names = {name: f"u{number}" for number, name in enumerate(VECTORS)}
    path = save(tmp_path / "e.npz", {names[name]: vector for name, vector in VECTORS.items()})
    chain = zip(list(VECTORS)[:0:-1], list(VECTORS)[-2::-1], strict=True)
    lines = (f"{int(a[:3] == b[:3])} {names[a]} {names[b]}\n" for a, b in chain)
    (tmp_path / "t").write_text("".join(lines))
    result = evaluated(path, trials=tmp_path / "t")
    assert (result.accuracy.speakers, result.identification) == (12, None)


def test_copies_and_labels_that_disagree_with_the_names_are_pointed_out(embeddings, tmp_path):
    assert not any("copies" in note or "inferred" in note for note in evaluated(embeddings).notes)
    path = save(tmp_path / "e.npz", VECTORS | {"s01/v0/again": VECTORS["s00/v0/0.wav"]})
    assert any("s01/v0/again of s00/v0/0.wav" in note for note in evaluated(path).notes)
    (tmp_path / "t").write_text("1 s00/v0/0 s00/v0/0\n0 s00/v0/0 s00/v1/0\n")
    notes = " ".join(evaluated(embeddings, trials=tmp_path / "t").notes)
    assert "1 trials compare a recording with itself" in notes
    assert "disagree with the list's labels" in notes


def test_as_norm(embeddings, tmp_path):
    cohort = made_up(30, 1, 1, seed=1)
    result = evaluated(
        embeddings, "campplus", cohort=save(tmp_path / "c.npz", cohort), cohort_top=10
    )
    a, b, _, score = named(result)[500]
    raw, others = result.model.score, cohort.values()
    sides = [raw(VECTORS[a], each) for each in others], [raw(each, VECTORS[b]) for each in others]
    tops = np.sort(sides)[:, -10:]
    expected = np.mean([(raw(VECTORS[a], VECTORS[b]) - top.mean()) / top.std() for top in tops])
    assert score == pytest.approx(expected, abs=1e-3)
    assert result.accuracy.threshold is None


def test_groups_hold_the_trials_within_them(embeddings, tmp_path):
    (tmp_path / "g").write_text("".join(f"s{n:02} {'ab'[n > 3]}\n" for n in range(11)))
    result = evaluated(embeddings, groups=tmp_path / "g")
    inside = [row[2:] for row in named(result) if max(row[:2]) < "s04"]
    expected = eer([s for same, s in inside if same], [s for same, s in inside if not same])
    a, b = (result.groups[name].accuracy for name in "ab")
    assert (a.eer, a.speakers, b.speakers) == (expected, 4, 7)
    assert any("in no group, such as s11" in note for note in result.notes)


@pytest.mark.parametrize("listed", [False, True])
def test_a_group_without_usable_recordings_is_still_reported(tmp_path, listed):
    unusable = {name: np.zeros(192) for name in VECTORS if name >= "s09/v1/2"}
    (groups := tmp_path / "g").write_text("s00 a\ns01 a\ns09 one\ns10 mute\ns11 mute\nx absent\n")
    trials = write_list(tmp_path / "t", combinations(VECTORS, 2)) if listed else None
    path = save(tmp_path / "e.npz", VECTORS | unusable)
    result = evaluated(path, groups=groups, trials=trials).summary()
    assert {
        name: (group["targets"], group["recordings"], group["failure_to_acquire"])
        for name, group in result["groups"].items()
    } == {"a": (30, 12, 0), "one": (None, 6, 1 / 6), "mute": (None, 12, 1)}
    assert "Group mute: None of its recordings could be used" in " ".join(result["notes"])
    assert result["notes"][-1].endswith("has a recording here: absent.")


@pytest.mark.parametrize("scheme", ["plain", "zk-cosine", "bgv", "agree", "hesr"])
def test_every_scheme_scores_through_the_models_back_end(tmp_path, scheme):
    vectors, model = made_up(3), ReadyEmbeddings(CAMPPLUS)
    result = evaluate(Catalogue(save(tmp_path / "e.npz", vectors)), Acquirer(model))
    expected = [model.score(vectors[a], vectors[b]) for a, b, *_ in named(result)]
    np.testing.assert_allclose(result.scores, expected, atol=1e-5)
    (probe,) = result.trials.sides[0].probes
    compared = lab_scheme(scheme).enroll(model, [probe], 0.5)(probe)
    assert compared.score == pytest.approx(model.score(probe, probe), abs=0.01)
    assert compared.score < 0.9


def test_open_set_identification_by_hand(tmp_path):
    a, b, c, d = np.eye(4)
    # The galleries are {a, c} and {b, d}. b's second clip sounds like a, and d's like b.
    clips = {"a/1": a, "a/2": a, "b/1": b, "b/2": 3 * a + b, "c/1": c, "c/2": c, "d/1": d, "d/2": b}
    found = evaluated(save(tmp_path / "e.npz", clips), threshold=0.5).identification
    shares = found.top_1, found.identified, found.misidentified, found.strangers_named
    assert [(share.count, share.total) for share in shares] == [(3, 4), (2, 4), (1, 4), (1, 4)]


def test_intervals_follow_speakers_not_trials(tmp_path):
    # One speaker in ten always fails. By trials, the interval would be 10% ± 1.4%.
    vectors = made_up(10, 1, 20, noise=0.3)
    vectors |= {name: v for name, v in made_up(10, 1, 20, noise=9).items() if name < "s01"}
    accuracy = evaluated(save(tmp_path / "e.npz", vectors), threshold=0.5).accuracy
    low, high = accuracy.intervals["frr"]
    assert (accuracy.frr, low) == (0.1, 0)
    assert 0.2 <= high <= 0.4
    assert accuracy.far == 0 < accuracy.intervals["far"][1]
    perfect = evaluated(save(tmp_path / "e.npz", made_up(4, noise=0.1))).accuracy
    assert perfect.min_dcf == 0 < perfect.intervals["min_dcf"][1]


def test_intervals_cover_the_truth_when_trials_are_thinned(tmp_path):
    def measured(speakers, seed):
        vectors = made_up(speakers, 1, 5, dimension=24, noise=1, seed=seed)
        return evaluated(save(tmp_path / "e.npz", vectors), threshold=0.4).accuracy

    truth, runs = measured(500, 99), [measured(40, seed) for seed in range(10)]
    for name in ("eer", "far", "frr", "min_dcf"):
        intervals = [run.intervals[name] for run in runs]
        assert sum(low <= getattr(truth, name) <= high for low, high in intervals) >= 8
        assert max(high - low for low, high in intervals) < getattr(truth, name)


def test_too_few_trials_are_said_to_be(embeddings):
    result = evaluated(embeddings)
    assert [point.supported for point in result.accuracy.operating_points] == [False, False]
    assert any("0.1% false accepts: it needs 30,000" in note for note in result.notes)


def test_the_score_file_keeps_names_whole(tmp_path):
    vectors = {name.replace("s00", 'Jo "Al" Lee'): vector for name, vector in VECTORS.items()}
    result = evaluated(save(tmp_path / "e.npz", vectors))
    write_scores(result, tmp_path / "scores")
    rows = csv.reader((tmp_path / "scores").read_text().splitlines(), delimiter=" ")
    assert [(a, b, label == "target", np.float32(s)) for a, b, s, label in rows] == named(result)


def test_no_name_in_the_score_file_is_a_formula(tmp_path):
    names = ["=1+1/a", "=1+1/b", "@x/a", " y/a"]
    result = evaluated(save(tmp_path / "e.npz", dict(zip(names, np.eye(4), strict=True))))
    write_scores(result, tmp_path / "scores")
    rows = csv.reader((tmp_path / "scores").read_text().splitlines(), delimiter=" ")
    assert {name for row in rows for name in row[:2]} == {"./=1+1/a", "./=1+1/b", "./@x/a", " y/a"}


def test_an_output_never_replaces_an_input(embeddings, tmp_path):
    trials = write_list(tmp_path / "t", combinations(VECTORS, 2))
    options = "--embeddings", embeddings, "--trials", trials, "--scores", trials
    assert "named twice" in run_json("evaluate", *options, status=2)["message"]
    assert trials.read_text().startswith("1 s00")
