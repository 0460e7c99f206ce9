"""The parts of the reference that are written out, against what the commands really give."""

import re
from dataclasses import fields

import polars as pl
import pytest
from pages import ROOT
from reference import PAGE

import hustings
from hustings.api.analyze import ANALYSES
from hustings.api.judges import LlmOptions
from hustings.tables.source import ReadOptions

EXCHANGES, POSTS = "examples/labelled/exchanges.csv", "examples/labelled/dev.csv"
TWO = ["openai/first", "openai/second"]


def undocumented(columns, *outputs):
    """The columns that the reference's rows for these outputs do not name."""
    rows = re.findall(r"(?m)^\| \[?(.+?)(?:\]\(.+?\))? \| (.+) \|$", PAGE.read_text(encoding="utf-8"))
    cells = {output.replace("`", ""): names for output, names in rows}
    names = [re.sub("<.+?>", ".+", name) for output in outputs for name in re.findall("`(.+?)`", cells[output])]
    return [column for column in columns if not any(re.fullmatch(name, column) for name in names)]


def added(rows, given):
    return [column for column in rows.columns if column not in pl.read_csv(given).columns]


def test_the_columns_of_a_study(checkout):
    posts = hustings.predict("polarization-fast", [POSTS, "examples/labelled/train.csv"])
    assert undocumented(added(posts, POSTS), "predict") == []
    assert undocumented(hustings.evaluate(posts), "evaluate") == []
    sheet = hustings.sample(posts, 40, coders=2)
    assert undocumented(sheet.columns, "sample") == ["text", *hustings.load("polarization-fast").task.targets]
    sheet = sheet.with_columns(polarization=pl.col("text").replace_strict(posts["text"], posts["polarization"]))
    records = hustings.estimate(posts, sheet, by="stance", cluster="stance", width=0.2)
    assert undocumented({key for record in records for key in record}, "estimate") == []
    for output, turns in (("exchanges", False), ("exchanges --turns", True)):
        assert undocumented(hustings.exchanges("examples/transcript.txt", turns=turns).columns, output) == []


def test_the_columns_of_ensembles_augment_and_search(checkout):
    for recipe, kind in (("cse-uoi", "gate"), ("cse-uoi-debate", "debate")):
        rows = hustings.predict(recipe, EXCHANGES, llm=TWO)
        assert undocumented(added(rows, EXCHANGES), "predict", f"predict with a {kind}") == []
    rows = hustings.predict(
        "cascade", POSTS, task="polarization", set=["members.0.model=polarization-fast"], llm=TWO[0]
    )
    assert undocumented(added(rows, POSTS), "predict", "predict with a cascade") == []
    rows = hustings.augment("clac-paraphrase", POSTS, task="polarization", llm=TWO[0])
    assert undocumented(added(rows, POSTS), "augment") == []
    found = hustings.search("examples/stance.toml", "examples/labelled/train.csv", set={"search.folds": 2})
    for name in ("table", "effects", "sensitivity"):
        assert undocumented(getattr(found, name).columns, f"search: {name}") == []


@pytest.fixture
def arguments(checkout):
    """For each analysis, what it needs besides its name."""
    rows = pl.read_csv(EXCHANGES).with_columns(annotator1="evasion", annotator2="evasion", annotator3="evasion")
    hustings.predict("cse-uoi", rows, llm=TWO, output="vote.csv")
    hustings.predict("cse-uoi-debate", rows, llm=TWO, output="debate.csv")
    return {name: {"data": "vote.csv"} for name in ANALYSES} | {
        "debate": {"data": "debate.csv"},
        "shift": {"data": "vote.csv", "against": "debate.csv"},
        "leaderboard": {"data": "vote.csv", "against": pl.DataFrame({"score": [0.9]})},
        "fragmentation": {"data": POSTS, "tokenizers": str(ROOT / "tests/recipes/format-1/backbone")},
    }


@pytest.mark.parametrize(
    "names", [[n for n in ANALYSES if n != "fragmentation"], ["fragmentation"]], ids=["most", "tokens"]
)
def test_the_columns_of_each_analysis(arguments, names):
    for name in names:
        outputs = [f"analyze {name}", *["analyze gate"] * (name in ("percentile", "threshold"))]
        assert undocumented(hustings.analyze(name, **arguments[name]).columns, *outputs) == [], name


def test_the_keywords_that_no_signature_shows():
    keywords = PAGE.read_text(encoding="utf-8").partition("| Keyword |")[2]
    assert [one.name for one in (*fields(ReadOptions), *fields(LlmOptions)) if f"`{one.name}" not in keywords] == []
