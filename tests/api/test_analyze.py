"""The analyses of one scripted run, worked by hand."""

import json

import numpy as np
import polars as pl
import pytest
from scripted import NUMBERED, as_the_row_says, scripted_rows, serving

import hustings
from hustings import HustingsError
from hustings.api.analyses.judges import cohens_d

SPLIT = "a=Explicit,Explicit,Explicit,Explicit,Dodging"
# The lengths' quartile is 275. The gate fires on the last three rows: two fixes and a degradation.
RUN = {
    "a=Explicit b=Explicit:100": "Explicit",
    f"{SPLIT} b=Explicit:200": "Explicit",
    "a=Explicit b=Dodging:300": "Explicit",
    "a=Explicit b=Dodging:400": "Dodging",
    "=SUM(1) a=General b=Dodging:500": "Dodging",
    f"{SPLIT} b=Explicit:600": "Dodging",
    f"{SPLIT} b=Explicit:700": "Implicit",
    f"{SPLIT} b=Explicit:800": "Explicit",
}


@pytest.fixture(scope="module")
def server():
    with serving(as_the_row_says) as server:
        yield server


@pytest.fixture(scope="module")
def analyzed(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    out, store = folder / "out.csv", folder / "replies.sqlite"
    coders = {"annotator1": RUN.values(), "annotator2": RUN.values(), "annotator3": ["Explicit"] * 8}
    rows = scripted_rows(*RUN, evasion=list(RUN.values()), **{name: list(labels) for name, labels in coders.items()})
    run = {"llm": server.llm("a", "b"), "set": NUMBERED, "replies": store, "columns": {"answer": "said"}}
    hustings.predict("cse-uoi", rows.rename({"answer": "said"}), output=out, **run)

    def analyze(what, *columns, **options):
        calls = len(server.calls)
        table = hustings.analyze(what, out, **{"replies": store, **options})
        assert len(server.calls) == calls
        return table.select(columns).rows()

    analyze.arguments = [out, "--replies", store]
    return analyze


def test_each_judge_alone(analyzed):
    assert analyzed("judges", "model", "accuracy", "unanimity", "reply_length") == [
        ("a", 5 / 8, 0.5, 40),
        ("b", 5 / 8, 1, 450),
    ]


def test_the_gate(analyzed):
    counts = analyzed("gate", "threshold", "fired", "precision", "fixes", "degradations", "net", "accuracy")
    assert counts == [(275, 3, 2 / 3, 2, 1, 1, 6 / 8)]
    # Ungated, Ambivalent has F1 2/5 and Clear Reply 8/11.
    assert analyzed("gate", "macro_f1", "ungated_macro_f1") == [pytest.approx((0.75, (2 / 5 + 8 / 11) / 2))]


def test_the_sweeps(analyzed):
    assert analyzed("percentile", "threshold", "fired", values=[0, 100]) == [(100, 4), (800, 0)]
    assert analyzed("threshold", "rule", "net", values=[650]) == [("dynamic", 1), ("fixed", 0)]
    assert analyzed("weight", "weight", "macro_f1", values=[0, 6]) == [
        pytest.approx((0, (2 / 5 + 8 / 11) / 2)),
        pytest.approx((6, (4 / 7 + 6 / 9) / 2)),
    ]
    # With under five samples the block outweighs the voter, or ties for Ambivalent.
    assert analyzed("samples", "macro_f1") == [pytest.approx(((4 / 7 + 6 / 9) / 2,))] * 4 + analyzed(
        "gate", "ungated_macro_f1"
    )


def test_pairings_and_lone_judges(analyzed):
    pairs = analyzed("pairs", "voter", "gated_macro_f1")
    assert pairs == [("judge 1 a", 0.75), ("judge 2 b", pytest.approx((4 / 7 + 6 / 9) / 2))]
    assert analyzed("lone", "model", "alone_right", "prevailed") == [("a", 1, 1), ("b", 1, 0)]


def test_accuracy_by_agreement(analyzed):
    groups = analyzed("agreement", "judges", "first_judge", "rows", "accuracy")
    assert {("agree", "any", 6, 5 / 6), ("agree", "split", 4, 3 / 4), ("disagree", "any", 2, 1 / 2)} <= set(groups)
    assert analyzed("annotators", "agreement", "rows", "accuracy") == [
        ("unanimous", 4, 3 / 4),
        ("majority", 4, 3 / 4),
        ("none", 0, None),
    ]


def test_errors_inside_a_class(analyzed):
    assert analyzed("errors", "errors", "inside_class") == [(4, 2)]


def test_cohens_d(analyzed):
    assert cohens_d(np.array([2, 4, 6, np.nan]), np.array([1.0, 3.0])) == pytest.approx(2 / (10 / 3) ** 0.5)
    # Means of 550 and 350, with sums of squares of 50,000 and 290,000.
    assert ("b", "Clear Reply", pytest.approx(200 / (340_000 / 6) ** 0.5)) in analyzed(
        "roles", "model", "against", "d_length"
    )


def test_the_reasoning_is_exported(analyzed):
    rows = analyzed("reasoning", "row", "judge", "sample", "pred_evasion", "reply")
    assert len(rows) == 80
    assert rows[14] == (2, "judge 1", 5, "Dodging", "." * 19 + "\nFINAL_LABEL: Dodging")


def test_the_command_line(analyzed, cli):
    assert "0.6667" in cli("analyze", "gate", *analyzed.arguments).out
    assert json.loads(cli("analyze", "gate", *analyzed.arguments, "--json").out)[0]["precision"] == 2 / 3
    assert "percentile" in cli("analyze").out
    assert "also an input" in cli("analyze", "gate", *analyzed.arguments, "-o", analyzed.arguments[0]).err


def test_another_store_is_named_as_the_cause(analyzed):
    with pytest.raises(HustingsError, match="no reply to any of these rows"):
        analyzed("judges", replies=None)


def test_a_sweep_refuses_a_run_that_skipped_replies(server):
    run = {"llm": server.llm("a", "b"), "set": NUMBERED}
    out = hustings.predict("cse-uoi-fixed", scripted_rows(*list(RUN)[:2], evasion=["Explicit"] * 2), **run)
    assert hustings.analyze("judges", out, recipe="cse-uoi-fixed", **run)["rows"].to_list() == [2, 1]
    with pytest.raises(HustingsError, match=r"judge 2 lacks 1 rows.*skip=false"):
        hustings.analyze("weight", out, recipe="cse-uoi-fixed", **run)


def test_a_debates_flips_fixes_and_degradations(server):
    rows = scripted_rows(*["a=Explicit b=Dodging a2=Dodging"] * 3, "a=Dodging b=Dodging")
    rows = rows.with_columns(evasion=pl.Series(["Dodging", "Dodging", "Explicit", "Dodging"]))
    out = hustings.predict("cse-uoi-debate", rows, llm=server.llm("a", "b"))
    run = {"recipe": "cse-uoi-debate", "llm": server.llm("a", "b")}
    assert hustings.analyze("debate", out, **run).select("debated", "flips", "fixes", "degradations").rows() == [
        (3, 3, 2, 1),
        (3, 3, 2, 1),
        (3, 0, 0, 0),
    ]
    assert hustings.analyze("reasoning", out, **run)["round"].sum() == 18


def test_step_consistency():
    with serving(lambda call: f"Step 1. LEANING: {call.field('answer')}\nFINAL_LABEL: Dodging") as server:
        rows = scripted_rows("Dodging", "Dodging", "Explicit", evasion=["General", "Explicit", "Dodging"])
        out = hustings.predict("judge", rows, llm=server.llm("a"))
    table = hustings.analyze("steps", out, recipe="judge", llm=server.llm("a")).filter(gold="all")
    assert table.select("steps", "samples", "accuracy").rows() == [("consistent", 2, 0.5), ("inconsistent", 1, 1)]
