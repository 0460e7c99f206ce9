import re

import numpy as np
import pytest
from scripted import NUMBERED, as_the_row_says, scripted_rows, serving

import hustings
from hustings.classifiers.ensembles.debate import kolmogorov_smirnov


@pytest.fixture
def server():
    with serving(as_the_row_says) as server:
        yield server


@pytest.mark.parametrize(
    ("script", "first", "last", "rounds", "clear_share"),
    [
        ("a=Dodging b=General", "Ambivalent", "Ambivalent", 0, 0),
        ("a=Explicit b=Dodging a2=General", "Clear Reply", "Ambivalent", 1, 0),
        # 5 (5 + 3 x 1.5 + 3 x 2) against 4 x 15.5
        ("a=Explicit b=Dodging", "Clear Reply", "Clear Reply", 2, 5 / 9),
        # 5 x 3 + 5 x 10.5 = 67.5 against 5 x 2 + 4 x 15.5 = 72
        ("a=Explicit,Dodging b=Dodging a2=Explicit", "Ambivalent", "Ambivalent", 2, 67.5 / 139.5),
        # A judge that falls silent has not agreed: 25 against 62.
        ("a=Explicit b=Dodging a2=fail", "Clear Reply", "Ambivalent", 2, 25 / 87),
    ],
)
def test_the_two_model_debate(server, script, first, last, rounds, clear_share):
    out = hustings.predict("cse-uoi-debate", scripted_rows(script), llm=server.llm("a", "b"), set=NUMBERED)
    assert out.select("first_clarity", "pred_clarity", "rounds").row(0) == (first, last, rounds)
    assert out["score_clarity_clear_reply"][0] == pytest.approx(clear_share, abs=1e-6)
    later = [call for call in server.calls if "<reply>" in call.user]
    assert (len(server.calls), len(later)) == (10 + 6 * rounds, 6 * rounds)
    assert all(call.body["temperature"] == {"a": 0.4, "b": 1.0}[call.model] for call in later)
    assert all(call.user.count("</reply>") == 2 and "You chose clarity = " in call.user for call in later)


def seven(server, opening, later):
    labels = list(opening)

    def script(call):
        heard = re.findall(r"Analyst (\d) chose", call.user)
        return "." * 3000 + f"\nFINAL_LABEL: {later(28 - sum(map(int, heard))) if heard else labels.pop()}"

    server.script = script
    return hustings.predict("cse-uoi-agents", scripted_rows("Perhaps."), llm=server.llm("a"))


def test_seven_agents_see_the_other_six_cut_short_and_stop_when_unanimous(server):
    out = seven(server, ["Explicit"] * 4 + ["Dodging"] * 3, lambda agent: "General" if agent > 2 else "Dodging")
    assert out.select("first_clarity", "pred_evasion", "rounds").row(0) == ("Clear Reply", "General", 1)
    assert [len(reply) for reply in re.findall("<reply>([.]*)</reply>", server.calls[-1].user)] == [2000] * 6
    assert len(server.calls) == 14


def test_seven_agents_stop_when_stable_twice_running_and_a_tie_goes_to_all_rounds(server):
    labels = ["Explicit"] * 3 + ["Dodging"] * 3 + ["Clarification"]
    out = seven(server, ["Explicit"] * 6 + ["Dodging"], lambda agent: labels[agent - 1])
    assert out.select("pred_clarity", "rounds").row(0) == ("Clear Reply", 3)


def test_the_kolmogorov_smirnov_distance():
    # Cumulative shares of 0.5, 0.75 and 1, against 0, 0.5 and 1.
    assert kolmogorov_smirnov(np.array([0, 0, 1, 2]), np.array([1, 1, 2, 2]), 3) == 0.5


@pytest.mark.parametrize(("recipe", "calls"), [("cse-uoi-debate", 22), ("cse-uoi-agents", 77)])
def test_a_dry_run_counts_the_longest_debate(recipe, calls):
    assert hustings.predict(recipe, scripted_rows("Perhaps."), dry_run=True)["calls"] == calls
