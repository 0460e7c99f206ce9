from collections import Counter

import polars as pl
import toy
from hypothesis import given
from hypothesis import strategies as st

import hustings
from hustings.classifiers.lexical.ngrams import count_ngrams


@given(st.lists(st.text("ab 好🙂", max_size=12), max_size=6), st.integers(1, 5))
def test_the_counts_are_those_of_each_text_s_own_ngrams(texts, longest):
    counts = count_ngrams(pl.Series(texts, dtype=pl.String), longest=longest, bits=24)
    assert counts.shape[0] == len(texts)
    for row, text in enumerate(f" {text} " for text in texts):
        expected = Counter(text[at : at + n] for n in range(1, longest + 1) for at in range(len(text) - n + 1))
        assert sorted(counts[[row]].data) == sorted(expected.values())


def test_texts_in_later_blocks_get_their_own_counts():
    texts = pl.Series(["x"] * 5000 + ["long " * 20_000, "end"])
    together = count_ngrams(texts, longest=3, bits=21)
    assert (together[[5001]] != count_ngrams(texts[-1:], longest=3, bits=21)).nnz == 0


def test_case_and_decomposed_accents_change_no_score():
    rows = toy.stance_rows().with_columns(pl.col("text").str.replace("great", "géniál"))
    predictions = hustings.fit("lexical", rows, task=toy.STANCE).predict(["géniál", "GE\u0301NIA\u0301L "])
    assert predictions["score_stance_favour"].n_unique() == 1


def test_the_two_sides_of_a_pair_are_told_apart():
    model = hustings.fit("lexical", toy.reply_rows(), task=toy.REPLY)
    assert model.predict([("private", "certainly"), ("certainly", "private")])["pred_how"].to_list() == [
        "yes",
        "refusal",
    ]
