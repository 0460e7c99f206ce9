"""The order of a row's texts, global attention and windows."""

import numpy as np
import polars as pl
import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import hustings
from hustings import HustingsError
from hustings.classifiers.encoder.network import Head
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.classifiers.encoder.stages import Batch
from hustings.classifiers.encoder.tokens import truncate, window_starts
from hustings.classifiers.kinds import build
from hustings.recipes.recipe import read_task

ROW = {"question": "the tax", "context": "new road", "answer": "we vote no"}


@pytest.fixture(scope="module")
def longformer(tmp_path_factory):
    return toy.make_backbone(tmp_path_factory.mktemp("long"), "longformer", attention_window=4, initializer_range=0.2)


def encoder(backbone, task=toy.REPLY, **settings):
    return build(read_task(task), toy.encoder(backbone, **settings))


def words(model, row=ROW):
    """Each window's tokens, and whether the row was cut."""
    (tokens,) = model.tokens(pl.DataFrame([row]))
    spell = model.backbone.tokenizer.convert_ids_to_tokens
    return [" ".join(spell(window.tolist())) for window in np.split(tokens.ids, tokens.windows)], tokens.cut


def test_order_puts_the_backbone_s_separator_between_the_parts(backbone, longformer):
    twice = encoder(backbone, order=["question", "context", "answer", "question"])
    assert words(twice) == (["[CLS] the tax [SEP] new road [SEP] we vote no [SEP] the tax [SEP]"], False)
    first = encoder(longformer, order=["context", "question", "answer"])
    assert words(first) == (["[CLS] new road [SEP] [SEP] the tax [SEP] [SEP] we vote no [SEP]"], False)


def test_the_repeated_question_survives_a_long_answer(backbone):
    model = encoder(backbone, order=["question", "context", "answer", "question"], max_length=15, tail=0.15)
    expected = "[CLS] the tax [SEP] new road [SEP] bill bill bill never [SEP] the tax [SEP]"
    assert words(model, ROW | {"answer": "bill " * 50 + "never"}) == ([expected], True)


@pytest.mark.parametrize("settings", [{"order": ["question", "context", "answer", "question"]}, {"input": "auto"}])
def test_roles_suit_a_task_with_other_fields(backbone, settings):
    assert words(encoder(backbone, toy.STANCE, **settings), {"text": "the tax"})[0] == ["[CLS] the tax [SEP]"]
    assert "new road" in words(encoder(backbone, **settings))[0][0]


@given(st.lists(st.integers(1, 60), min_size=3, max_size=4), st.integers(4, 80))
def test_many_sides_share_the_room(lengths, room):
    kept = list(map(len, truncate([[0] * length for length in lengths], room=room, tail=2)))
    assert all(kept) and min(room, sum(lengths)) - len(lengths) < sum(kept) <= room


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": ["question", "anser"]}, "names 'anser'"),
        ({"order": ["context", "answer"]}, "must have each"),
        ({"order": ["question", "answer"], "input": "enriched"}, "atomic"),
        ({"order": ["question", "context", "answer", "question"], "max_length": 8}, "no room"),
        ({"global_attention": "question"}, "needs a Longformer"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(backbone, settings, message):
    with pytest.raises(HustingsError, match=message):
        encoder(backbone, **settings).check()


def test_a_longformer_s_first_token_sees_the_end_and_the_question_s_attention_counts(longformer):
    rows = pl.DataFrame([ROW | {"answer": "the plan " * 15 + last} for last in ("never", "certainly")])
    logits = {}
    for pattern, marked in (("cls", [0]), ("question", [0, 5, 6])):
        model = encoder(longformer, order=["context", "question", "answer"], global_attention=pattern, head="cls")
        batch = Batch.of(model.tokens(rows), padding=model.tokenizer.padding, device="cpu")
        assert batch.global_attention()[0].nonzero().flatten().tolist() == marked
        torch.manual_seed(0)
        logits[pattern] = model.new_network().eval()(batch)[-1]
    # Two layers of local attention reach four tokens, so without global attention these would be equal.
    assert not torch.allclose(*logits["cls"], atol=1e-5)
    assert not torch.allclose(logits["cls"], logits["question"], atol=1e-4)


def test_a_longformer_with_every_option_fits_and_ignores_its_neighbours(longformer, tmp_path):
    settings = {"order": ["question", "context", "answer", "question"], "global_attention": "question"}
    classifier = toy.encoder(longformer, tuning="top", epochs=1, precision="bf16", **settings)
    model = hustings.fit({"task": toy.REPLY, "classifier": classifier}, toy.reply_rows(16), output=tmp_path / "model")
    rows = [ROW | {"question": "the new road plan"}, ROW | {"context": ""}]
    beside = hustings.load(tmp_path / "model").predict(rows).tail(1)
    assert_frame_equal(model.predict(rows[1:]), beside, abs_tol=1e-5)
    assert beside["note"].to_list() == ["no context"]


def test_windows_overlap_cover_the_answer_and_each_have_the_question(backbone):
    assert window_starts(20, 8) == [0, 6, 12]
    row = ROW | {"answer": "we vote about new road plan today never"}
    parts = ["we vote about new", "new road plan today", "road plan today never"]
    expected = [f"[CLS] the tax [SEP] {part} [SEP]" for part in parts]
    assert words(encoder(backbone, windows=True, max_length=9), row) == (expected, False)


def test_an_endless_answer_gets_32_windows_with_its_end_and_is_noted_as_cut(backbone):
    windows, cut = words(encoder(backbone, windows=True, max_length=9), ROW | {"answer": "bill " * 500 + "never"})
    assert (len(windows), windows[-1].endswith("never [SEP]"), cut) == (32, True, True)


def test_a_row_s_windows_are_max_pooled():
    head = Head(EncoderSettings(kind="encoder", head="cls"), width=2, outputs=2).eval()
    hidden = torch.tensor([[[1.0, 5.0]], [[3.0, 2.0]], [[0.0, 7.0]]])
    assert torch.equal(head(hidden, torch.ones(3, 1), [2, 1]), head.output(torch.tensor([[3.0, 5.0], [0.0, 7.0]])))


def test_only_windows_learn_a_cue_in_the_middle_of_a_long_text(backbone, tmp_path):
    def buried(rows):
        filler = pl.Series(["the plan " * (4 + index % 2) for index in range(len(rows))])
        return rows.with_columns(text=filler + rows["text"] + " the bill" * 4)

    train, rows, right = buried(toy.stance_rows(48)), buried(toy.stance_rows(24, seed=1)), {}
    for windows in (False, True):
        # `top` also takes the windows through the frozen layers' cache.
        classifier = toy.encoder(backbone, windows=windows, max_length=12, tuning="top", learning_rate=1e-2, epochs=30)
        model = hustings.fit({"task": toy.STANCE, "classifier": classifier}, train, output=tmp_path / "model")
        found = hustings.load(tmp_path / "model").predict(rows)
        right[windows] = (found["pred_stance"] == rows["stance"]).mean()
    assert right[False] < 0.5 and right[True] >= 0.9 and found["note"].is_null().all()
    assert_frame_equal(found.head(1), model.predict(rows.head(1)), abs_tol=1e-5)
