import re
from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import hustings
from hustings.classifiers.lexical.embeddings import Directions, Embedded
from hustings.classifiers.lexical.features import question_types
from hustings.classifiers.lexical.languages import Languages
from hustings.classifiers.lexical.ngrams import count_ngrams, count_words
from hustings.classifiers.lexical.pieces import Pieces
from hustings.classifiers.lexical.vocabulary import Part, Vocabulary, log_odds_shift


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


@given(st.lists(st.text("ab1 ,好🙂", max_size=12), max_size=6))
def test_the_word_counts_are_those_of_each_text_s_own_words_and_pairs(texts):
    counts = count_words(pl.Series(texts, dtype=pl.String), bits=24, pairs=True)
    for row, words in enumerate(re.findall(r"\w+", text) for text in texts):
        assert sorted(counts[[row]].data) == sorted(Counter([*words, *pairwise(words)]).values())


def test_a_vowel_sign_does_not_end_a_word():
    assert count_words(pl.Series(["किताब, किताब"]), bits=20, pairs=False).data.tolist() == [2]


@pytest.mark.parametrize(("text", "shared"), [("abc", 3), ("好人们", 3 + 3 + 3 + 2)])
def test_languages_share_long_ngrams_and_those_of_a_script_that_serves_one_language(text, shared):
    first, second = count_ngrams(pl.Series([text] * 2), longest=5, bits=24, salts=np.array([1, 2], np.uint32))
    assert len(set(first.indices) & set(second.indices)) == shared


def test_a_word_can_mean_opposite_things_in_two_languages():
    rows = pl.DataFrame({"text": ["die", "war"] * 40, "lang": ["eng", "eng", "deu", "deu"] * 20})
    task = {"multilingual": True, "targets": {"hostile": [0, 1]}}
    model = hustings.fit("lexical", rows.with_columns(hostile=pl.Series([1, 0, 0, 1] * 20)), task=task)
    assert model.predict(rows.head(4))["pred_hostile"].to_list() == [1, 0, 0, 1]


def test_another_language_is_read_as_the_one_that_it_is_spelt_most_like():
    languages = Languages.fit(np.array(["rus", "eng"]), pl.Series(["это новый закон", "this is the new law"]))
    texts = pl.Series(["це новий закон", "this is", "the law", "this is the new law"])
    numbers = languages.numbers(np.array(["ukr", "und", "afr", "rus"]), texts)
    assert [languages.names[number] for number in numbers] == ["rus", "eng", "eng", "rus"]


def test_questions_that_ask_for_yes_or_no_are_of_one_type():
    questions = ["will you say why?", "asks whether it is so", "why will you go?", "and why not?", "your view, somehow"]
    will, whether, why, why_not, none = question_types(pl.Series(questions))
    assert (will, why, none) == (whether, why_not, -1)
    assert will != why


def test_the_same_opening_can_answer_one_type_of_question_and_dodge_another():
    questions, answers = ["will it pass", "when will it pass"], ["yes", "soon"]
    rows = pl.DataFrame(
        {"question": question, "answer": answer, "reply": "given" if asked == said else "withheld"}
        for asked, question in list(enumerate(questions)) * 10
        for said, answer in enumerate(answers)
    )
    task = {"inputs": ["question", "answer"], "targets": {"reply": ["given", "withheld"]}}
    scores = hustings.fit("lexical", rows, task=task).predict(rows.head(4))["score_reply_given"].to_numpy()
    assert scores == pytest.approx([1, 0, 0, 1], abs=0.25)


def test_the_log_odds_shift_worked_by_hand():
    # Three labelled rows have the n-gram, and all are 1. Even odds expect 1.5 of each: log(4 / 1) - log(2.5 / 2.5).
    present = csr_array(np.array([[1, 1], [1, 0], [1, 0], [0, 1], [1, 1]], np.float32))
    assert log_odds_shift(present, np.array([1, 1, 1, 0, -1]), np.zeros((5, 2))) == pytest.approx([np.log(4), 0])


@pytest.mark.parametrize(("pivot", "squares"), [(0, [1, 1, 1]), (1, [2 / 5, 1, 18 / 13])])
def test_a_pivot_lets_a_short_text_say_less_worked_by_hand(pivot, squares):
    # Rows of 1, 4 and 9 equally weighted n-grams, so the median is 4: (1 + pivot) n / (n + 4 pivot).
    parts = [Part(csr_array(np.repeat(np.eye(3, dtype=np.float32), [1, 4, 9], axis=1)), strength=0.5)]
    [weighed] = Vocabulary.fit(parts, [(np.array([0, 1, 0]), np.zeros((3, 2)))], size=99, pivot=pivot).weigh(parts)
    assert np.square(weighed.toarray() / 0.5).sum(axis=1) == pytest.approx(squares)


@pytest.mark.parametrize(
    "tokens",
    [["un", "##fair", "##f", "unfa", "##ir", "##ly", "Fair", "好", "idle"],
     ["▁un", "fair", "f", "▁unfa", "ir", "ly", "▁Fair", "好", "▁idle"]],
)  # fmt: skip
def test_a_word_is_cut_from_the_left_into_the_longest_pieces(tokens):
    texts = pl.Series(["unfairly", "", "(fair,fair)", "x好好", "?"])
    pieces, places = Pieces.seen_in(texts, tokens)
    found = [dict(zip(places[row.indices], row.data, strict=True)) for row in pieces.count(texts)]
    assert found == [{3: 1, 4: 1, 5: 1}, {}, {6: 2}, {7: 2}, {}]
    assert sorted(places) == [3, 4, 5, 6, 7]


def test_directions_become_piece_weights_that_give_the_same_logits():
    chance = np.random.default_rng(0)
    # Four pieces in each of two languages. The last position lies past the end of this target's weights.
    embedded = Embedded(chance.normal(size=(4, 3)), np.arange(8), np.arange(8), chance.integers(1, 255, 8))
    pieces = csr_array(np.kron(np.eye(2), chance.random((5, 4)))[:, :7])
    directions = Directions(embedded, pieces)
    weights, error = chance.normal(size=(directions.size, 2)), chance.normal(size=(10, 2))
    logits = directions.forward(weights)
    assert pieces @ directions.as_piece_weights(weights) == pytest.approx(logits, abs=1e-5)
    assert (directions.backward(error) * weights).sum() == pytest.approx((logits * error).sum(), rel=1e-4)


def test_embeddings_carry_a_label_to_a_like_word_and_are_not_needed_to_predict(tmp_path):
    from safetensors.numpy import load_file, save_file

    folder = toy.make_backbone(tmp_path / "backbone")
    weights, words = load_file(folder / "model.safetensors"), [*toy.FILLER, *toy.CUES.values()]
    table = weights["embeddings.word_embeddings.weight"][4:]
    table[words.index("fools")], table[words.index("certainly")] = table[[words.index("awful"), words.index("great")]]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    unlabelled = pl.DataFrame({"text": ["fools", "certainly"], "stance": [None, None], "aside": [0, 1]})
    rows = pl.concat([toy.stance_rows(), unlabelled], how="diagonal_relaxed")
    task = {"targets": toy.STANCE["targets"] | {"aside": [0, 1]}}
    recipe = {"task": task, "classifier": {"kind": "lexical", "embeddings": str(folder)}}
    hustings.fit(recipe, rows).save(tmp_path / "model")
    folder.rename(tmp_path / "gone")
    assert hustings.load(tmp_path / "model").predict(["fools", "certainly"])["pred_stance"].to_list() == [
        "against",
        "favour",
    ]
