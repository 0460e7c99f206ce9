import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hustings.classifiers.encoder.backbone import Backbone
from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.tokens import Tokenizer, Tokens, truncate
from hustings.classifiers.encoder.training import epoch_batches


@pytest.fixture(scope="module")
def pretrained(backbone):
    return Backbone.find(str(backbone)).tokenizer


def test_a_pair_that_fits_gets_the_tokenizer_s_own_ids(pretrained):
    own = pretrained("the new tax", "we vote no", return_token_type_ids=True)
    (tokens,) = Tokenizer(pretrained.backend_tokenizer, padding=0, sides=2, max_length=16, tail=8)(
        ["the new tax"], ["we vote no"]
    )
    assert (tokens.ids.tolist(), tokens.types.tolist(), tokens.cut) == (own["input_ids"], own["token_type_ids"], False)


def test_head_tail_is_the_first_and_last_half_of_the_pair(pretrained):
    question, answer = "the tax", "we vote about the new road plan today they certainly never bill a school"
    whole = pretrained(question, answer)["input_ids"]
    (tokens,) = Tokenizer(pretrained.backend_tokenizer, padding=0, sides=2, max_length=12, tail=6)([question], [answer])
    assert tokens.ids.tolist() == whole[:6] + whole[-6:]


@pytest.mark.parametrize("tail", [0, 32])
def test_a_short_answer_survives_a_question_of_900_tokens(pretrained, tail):
    (tokens,) = Tokenizer(pretrained.backend_tokenizer, padding=0, sides=2, max_length=64, tail=tail)(
        ["tax " * 900], ["No."]
    )
    assert pretrained.convert_ids_to_tokens(tokens.ids.tolist()) == [
        "[CLS]",
        *["tax"] * 59,
        "[SEP]",
        "no",
        ".",
        "[SEP]",
    ]


def test_a_typed_special_token_is_text(pretrained):
    (tokens,) = Tokenizer(pretrained.backend_tokenizer, padding=0, sides=1, max_length=16, tail=0)(["the [SEP] tax"])
    assert tokens.ids.tolist().count(pretrained.sep_token_id) == 1


@given(st.integers(1, 99), st.integers(1, 99), st.integers(2, 60), st.integers(0, 60))
def test_truncation_fills_the_room_and_keeps_both_sides(first, second, room, tail):
    kept = truncate([list(range(first)), list(range(second))], room=room, tail=tail)
    assert sum(map(len, kept)) == min(room, first + second)
    assert all(side and side == sorted(set(side)) for side in kept)


def test_almost_no_compute_goes_to_padding():
    lengths = np.random.default_rng(0).lognormal(3.3, 0.7, 3000).clip(3, 256).astype(int).tolist()
    rows = [Tokens(np.zeros(length, np.int32), np.zeros(length, np.int8), False) for length in lengths]
    for batches in ([range(len(rows))], epoch_batches(lengths, 16, seed=[0])):
        passes = [part for batch in batches for part in Device("cpu", torch.float32).by_length(rows, batch)]
        assert sorted(index for part in passes for index in part) == list(range(len(rows)))
        padded = [len(part) * max(lengths[index] for index in part) for part in passes]
        assert max(padded) <= 2048 and sum(padded) < 1.05 * sum(lengths)


def test_a_gpu_takes_a_batch_of_short_rows_in_one_pass():
    rows = [Tokens(np.zeros(length, np.int32), np.zeros(length, np.int8), False) for length in range(4, 68, 4)]
    assert len(list(Device("cuda", torch.bfloat16).by_length(rows, range(16)))) == 1
