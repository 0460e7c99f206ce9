import polars as pl
import pytest
import toy
from scripted import completion, in_turn, scripted_rows, serving

import hustings
from hustings.analysis.folds import groups
from hustings.augment.paraphrase import ParaphraseSettings, keeps_shape
from hustings.recipes.recipe import read_task
from hustings.tables.fields import labelled_rows
from hustings.tables.source import ReadOptions

TEN = "I will not talk about that matter with you today."
ROWS = scripted_rows(
    *["Yes."] * 3, TEN, "THE MINISTER: No comment — None.", clarity_label=["Clear Reply"] * 3 + ["Clear Non-Reply"] * 2
)


@pytest.fixture
def server():
    with serving(lambda call: " ".join(reversed(call.field("answer").split()))) as server:
        yield server


@pytest.mark.parametrize(
    ("paraphrase", "kept"),
    [
        ("word " * 7, False),
        ("word " * 8, True),
        ("word " * 12, True),
        ("word " * 13, False),
        ("I shall say nothing now. Ask me again next week.", True),
        ("I say nothing. Not now. Ask me again next week.", False),
    ],
)
def test_words_within_a_fifth_and_sentences_within_one(paraphrase, kept):
    assert keeps_shape(TEN, paraphrase, ParaphraseSettings(kind="paraphrase")) is kept


@pytest.mark.parametrize("urls", [None, [1, 1, 2, 2, None]])
def test_the_rarest_class_is_doubled_and_each_paraphrase_stays_in_its_sources_fold(server, cli, tmp_path, urls):
    (ROWS.with_columns(url=pl.Series(urls)) if urls else ROWS).write_csv(tmp_path / "rows.csv")
    done = cli(
        "augment", "clac-paraphrase", tmp_path / "rows.csv", "-o", tmp_path / "out.csv", "--llm", *server.llm("a")
    )
    assert done.code == 0, done.err
    out = pl.read_csv(tmp_path / "out.csv")
    assert out.head(5).select(ROWS.columns).equals(ROWS)
    assert out.tail(-5).select("question", "clarity_label", "made_by", "source_row").rows() == [
        ("Question 3?", "Clear Non-Reply", "paraphrase", 4),
        ("Question 4?", "Clear Non-Reply", "paraphrase", 5),
    ]
    assert out["answer"][5] == "today. you with matter that about talk not will I"
    task = read_task("clarity")
    group = groups(task, labelled_rows(task, tmp_path / "out.csv", ReadOptions())).to_list()
    assert group[5:] == group[3:5]
    assert [call.body["temperature"] for call in server.calls] == [0.55] * 2


def test_a_candidate_has_three_retries_and_then_an_extra_one_takes_its_place(server):
    good = "That is a matter I shall not discuss right now."
    server.script = in_turn("Too short.", TEN, completion(good, finish="length"), "", good)
    out = hustings.augment("clac-paraphrase", ROWS.head(4), llm=server.llm("a"))
    assert (out["answer"].tail(-4).to_list(), len(server.calls)) == ([good], 5)


def test_a_shortfall_is_reported(server, caplog):
    server.script = lambda call: "No."
    assert len(hustings.augment("clac-paraphrase", ROWS.head(4), llm=server.llm("a"))) == 4
    assert "Kept 0 of the 1 paraphrases" in caplog.text


def test_a_task_that_names_no_group_column_keeps_the_fold_in_fold_group(server):
    server.script = lambda call: "quite other words"
    rows = pl.DataFrame(
        {"text": ["a fine plan", "a good road", "an awful tax"], "stance": ["favour", "favour", "against"]}
    )
    made = hustings.augment("clac-paraphrase", rows, task=toy.STANCE, set={"label": "against"}, llm=server.llm("a"))
    task = read_task(toy.STANCE)
    assert groups(task, labelled_rows(task, made, ReadOptions())).to_list()[2:] == ["an awful tax"] * 2


def test_a_little_growth_draws_on_the_whole_file(server):
    rows = scripted_rows(*[TEN] * 40, clarity_label=["Clear Non-Reply"] * 40)
    made = hustings.augment("clac-paraphrase", rows, set={"growth": 0.25}, llm=server.llm("a"))[
        "source_row"
    ].drop_nulls()
    assert made.n_unique() == 10 and 3 <= (made > 20).sum() <= 7


def test_a_language_that_only_the_file_s_name_gave_is_written_out(server, tmp_path):
    server.script = lambda call: "quite other words"
    for lang, hostile in (("deu", [1, 0]), ("swa", [0, 0])):
        pl.DataFrame({"text": ["the new road", "a tax bill"], "hostile": hostile}).write_csv(tmp_path / f"{lang}.csv")
    made = hustings.augment("clac-paraphrase", tmp_path, task=toy.HEAT, llm=server.llm("a"))
    assert made["lang"].to_list() == ["deu", "deu", "swa", "swa", "deu"]
