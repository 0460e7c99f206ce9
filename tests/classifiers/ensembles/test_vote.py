"""Votes and the gate, on cases worked by hand, and skipping."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import hustings
from hustings import HustingsError
from hustings.classifiers.ensembles.gate import Gate
from hustings.classifiers.judge.classifier import judges_in
from hustings.classifiers.judge.samples import Sample
from hustings.classifiers.kinds import build
from hustings.core.scores import Scores
from hustings.llm.replies import Outcome
from hustings.recipes.recipe import read_recipe, read_task

TASK = read_task("clarity")
FINE = TASK.targets["evasion"].labels
E, D, G, IM, N = "Explicit", "Dodging", "General", "Implicit", "Claims ignorance"


def sample(label, length=100):
    if label is None:
        return Sample(Outcome.FAILED, None)
    code = FINE.index(label)
    return Sample(Outcome.DONE, {"clarity": TASK.coarse_codes["evasion"][code], "evasion": code}, length)


def run(settings, table, *, chunk=100):
    """Score with judges whose samples are `table[row][judge]`. Also gives the (row, judge) pairs that were asked."""
    classifier, asked = build(TASK, settings), []
    for index, judge in enumerate(judges_in(classifier)):

        def samples(rows, index=index):
            asked.extend((int(row), index) for row in rows["answer"])
            return [table[int(row)][index] for row in rows["answer"]]

        judge.samples = samples
    rows = pl.DataFrame({"question": "Why?", "answer": list(map(str, range(len(table)))), "extra": range(len(table))})
    chunks = list(classifier.stream(rows.iter_slices(chunk)))
    assert_frame_equal(pl.concat(chunk for chunk, _ in chunks), rows)
    return Scores.concat([scores for _, scores in chunks]).columns(classifier.task), asked


def uoi(**overrides):
    return read_recipe("cse-uoi", overrides=overrides).classifier


def pair(voter, block, length=100):
    return [[sample(label) for label in voter], [sample(label, length) for label in block]]


@pytest.mark.parametrize(
    ("voter", "block", "length", "ungated", "gated", "fine", "clear_share"),
    [
        ([E] * 5, [D] * 5, 101, "Clear Reply", "Clear Reply", E, 5 / 9),  # 5 against 4, and s = 1
        ([E] * 4 + [D], [D] * 5, 100, "Ambivalent", "Ambivalent", D, 4 / 9),  # 4 against 1 + 4
        ([E] * 4 + [D], [E] * 5, 101, "Clear Reply", "Ambivalent", D, 4 / 9),  # the gate moves the block
        ([E] * 4 + [D], [E] * 5, 100, "Clear Reply", "Clear Reply", E, 8 / 9),  # L = θ does not fire
        ([E] * 4 + [N], [E] * 5, 101, "Clear Reply", "Ambivalent", None, 4 / 9),  # 4 against 4 is a tie
        ([E] * 3 + [D, G], [E, E, D, G, IM], 100, "Clear Reply", "Clear Reply", E, 7 / 9),  # a majority of nine
        ([E] * 3 + [D, G], [E, E, D, D, G], 100, "Ambivalent", "Ambivalent", D, 3 / 9),  # its tie: 3 samples to 2
        ([E] * 3 + [None] * 2, [N] * 5, 101, "Clear Non-Reply", "Clear Non-Reply", N, 3 / 7),  # 3 usable, s = 1
        ([E] * 3 + [N, N], [None] * 5, 101, "Clear Reply", "Clear Reply", E, 3 / 5),  # no block, so no gate
    ],
)
def test_the_papers_equations(voter, block, length, ungated, gated, fine, clear_share):
    out, _ = run(uoi(**{"gate.threshold": 100, "skip": False}), [pair(voter, block, length)])
    assert out.select("ungated_clarity", "pred_clarity", "pred_evasion").row(0) == (ungated, gated, fine)
    assert out["score_clarity_clear_reply"][0] == pytest.approx(clear_share, abs=1e-6)


def test_an_outage_is_not_evasion():
    out, _ = run(uoi(**{"gate.threshold": 0}), [pair([None] * 5, [None] * 5)])
    assert out.select("pred_clarity", "pred_evasion", "score_clarity_ambivalent").row(0) == (None, None, None)
    assert out["note"][0] == "the judge: failed call; the judge: no usable sample"


def test_the_quartile_is_interpolated():
    assert Gate(min_rows=4).threshold_of(np.array([40, np.nan, 10, 20, 30])) == 17.5


LENGTHS = [pair([E] * 4 + [D], [E] * 5, length) for length in (80, 10, 70, 20, 60, 30, 50, 40)]
GATED_ABOVE_27 = ["Ambivalent", "Clear Reply", "Ambivalent", "Clear Reply", *["Ambivalent"] * 4]


@pytest.mark.parametrize("chunk", [1, 3, 100])
@pytest.mark.parametrize("nested", [False, True])
def test_the_quartile_is_the_whole_runs_whatever_the_chunks(chunk, nested):
    out, _ = run({"kind": "vote", "votes": "hard", "members": [uoi()]} if nested else uoi(), LENGTHS, chunk=chunk)
    assert out["pred_clarity"].to_list() == GATED_ABOVE_27


def test_a_run_too_small_for_a_quartile_says_so_and_is_not_gated(caplog):
    out, _ = run(uoi(), LENGTHS[:3])
    assert out["pred_clarity"].to_list() == ["Clear Reply"] * 3
    assert out["note"].str.starts_with("not gated").all()
    assert "this run has 3" in caplog.text


def test_at_the_papers_unanimity_a_fixed_threshold_takes_under_seven_calls_a_row():
    table = [pair([E] * 5, [D] * 5)] * 13 + [pair([E] * 4 + [D], [D] * 5)] * 7
    _, asked = run(read_recipe("cse-uoi-fixed").classifier, table)
    assert 5 * len(asked) / len(table) == 6.75


LABELS = st.sampled_from([E, E, D, G, N, None])
FIVE = st.lists(st.builds(sample, LABELS, st.sampled_from([50, 150])), min_size=5, max_size=5)
SAMPLES = FIVE | FIVE.map(lambda five: [five[0]] * 4 + five[4:]) | FIVE.map(lambda five: five[:1] * 5)
WAYS = st.lists(st.sampled_from(["soft", "hard", "block"]), min_size=3, max_size=3)
PANELS = st.fixed_dictionaries(
    {"votes": WAYS, "ties": st.sampled_from(["fallback", "confidence"])}
    | {"weights": st.lists(st.integers(1, 5), min_size=3, max_size=3)}
).map(lambda rule: {"kind": "vote", "members": [{"kind": "judge", "samples": 5}] * 3, **rule})


@given(
    st.lists(st.lists(SAMPLES, min_size=3, max_size=3), min_size=4, max_size=8),
    PANELS | st.just(uoi(**{"gate.threshold": 100})),
)
def test_skipping_changes_no_label(table, settings):
    skipping, whole = (run(settings | {"skip": skip}, table)[0].select("^(pred|ungated)_.*$") for skip in (True, False))
    assert_frame_equal(skipping, whole)


def test_a_panel_takes_the_majority_ties_to_the_fallback_and_can_skip_its_third_judge():
    panel = read_recipe("clac-panel", overrides={"skip": True}).classifier
    out, asked = run(panel, [[[sample(label)] for label in row] for row in ([E, E, D], [E, N, N], [E, N, D])])
    assert out["pred_clarity"].to_list() == ["Clear Reply", "Clear Non-Reply", "Ambivalent"]
    assert [row for row, judge in asked if judge == 2] == [1, 2]


def combined(probabilities, task=None, **settings):
    members = [{"kind": "lexical"}] * len(probabilities)
    vote = build(read_task(task or {"targets": {"y": [0, 1]}}), {"kind": "vote", "members": members, **settings})
    [name] = vote.task.targets
    scores = vote.combine([Scores({name: np.array([p])}, {name: np.argmax([p], axis=1)}, [""]) for p in probabilities])
    return scores.decisions[name][0], scores.probabilities[name][0].tolist()


def test_a_soft_vote_is_a_weighted_mean_and_its_threshold_is_inclusive():
    members = [[0.8, 0.2], [0.4, 0.6]]
    assert combined(members, weights=[3, 1]) == (0, pytest.approx([0.7, 0.3]))
    assert [combined(members, weights=[3, 1], threshold=at)[0] for at in (0.3, 0.31)] == [1, 0]


def test_a_hard_votes_tie_can_go_to_the_highest_mean_confidence():
    members = [[0.5, 0.1, 0.4], [0.6, 0.1, 0.3], [0.3, 0.4, 0.3], [0.1, 0.8, 0.1]]  # 0.55 against 0.6
    assert combined(members, toy.STANCE, votes="hard") == (0, [0.5, 0.5, 0])
    assert combined(members, toy.STANCE, votes="hard", ties="confidence") == (1, [0.5, 0.5, 0])


def test_a_vote_of_one_decides_as_its_member_does_on_unbalanced_classes():
    rows = toy.stance_rows(240).filter((pl.col("stance") == "neutral") | (pl.int_range(240) < 18))
    lexical = {"kind": "lexical", "penalty": 3.0}
    alone, vote = (
        hustings.fit({"task": toy.STANCE, "classifier": settings}, rows).predict(toy.stance_rows(30, seed=1))
        for settings in (lexical, {"kind": "vote", "members": [lexical]})
    )
    assert_frame_equal(alone, vote)


def test_a_member_that_was_left_out_has_no_vote_and_the_rest_keep_their_weights():
    members = [{"kind": "lexical"}] * 3
    vote = build(read_task({"targets": {"y": [0, 1]}}), {"kind": "vote", "members": members, "weights": [9, 1, 3]})
    vote.left_out = [0]
    no = Scores({"y": np.array([[1.0, 0]])}, {"y": np.array([0])}, [""])
    vote.members[1].score = lambda rows: no
    vote.members[2].score = lambda rows: replace(no, probabilities={"y": np.array([[0, 1.0]])})
    assert vote.score(pl.DataFrame({"text": ["a"]})).probabilities["y"].tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"weights": [1, 2, 3]}, "each of 2 members"), ({"votes": "hard"}, "A gate needs"), ({"each.skip": True}, "skip")],
)
def test_a_vote_that_cannot_work_is_refused(overrides, message):
    with pytest.raises(HustingsError, match=message):
        build(TASK, uoi(**overrides))


def test_only_the_panels_open_model_has_a_temperature_as_in_the_paper():
    panel = read_recipe("clac-panel")
    assert [judge.settings.temperatures for judge in build(panel.task, panel.classifier).members] == [(), (), (0.0,)]


def test_a_fitted_member_may_list_its_labels_in_another_order(tmp_path):
    model = hustings.fit("lexical", toy.stance_rows(), task=toy.STANCE, output=tmp_path / "model")
    task, texts = {"targets": {"stance": ["favour", "against", "neutral"]}}, ["great tax", "awful tax", "table", ""]
    member = {"kind": "model", "model": str(tmp_path / "model")}
    found = hustings.predict({"task": task, "classifier": member}, texts)
    assert_frame_equal(found, model.predict(texts), check_column_order=False)
