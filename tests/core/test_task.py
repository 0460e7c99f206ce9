import numpy as np
import polars as pl
import pytest
import toy

from hustings import HustingsError
from hustings.core.scores import decide
from hustings.core.task import Target, Task
from hustings.recipes.recipe import read_task


def test_labels_are_read_as_people_write_them():
    spelled = pl.Series(["yes", "TRUE", "1.0", " 1 ", "1,0", "No", "0.0", "", None, "NA"])
    assert Target().codes(spelled).tolist() == [1, 1, 1, 1, 1, 0, 0, -1, -1, -1]
    clarity = read_task("clarity").targets["clarity"]
    assert clarity.codes(pl.Series(["clear reply ", "CLEAR_NON_REPLY"])).tolist() == [2, 1]


def test_signs_and_words_for_nothing_can_be_labels():
    assert Target(labels=[-1, 0, 1]).codes(pl.Series(["-1", "1", "-1.0"])).tolist() == [0, 2, 0]
    assert Target(labels=["for", "none"]).codes(pl.Series(["None", ""])).tolist() == [1, -1]


@pytest.mark.parametrize("label", ["2", "0.5", ".1", "-1", "maybe"])
def test_another_label_is_an_error_that_names_its_row(label):
    with pytest.raises(HustingsError, match=f"'{label}' in row 2"):
        Target().codes(pl.Series("toxic", ["1", label]))


def test_a_coarse_label_follows_from_the_fine_one():
    gold = read_task(toy.REPLY).gold(pl.DataFrame({"how": ["dodge", "yes", None]}))
    assert gold["reply"].tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({"a": ["x"]}, "two or more distinct"),
        ({"a": ["x", "X"]}, "two or more distinct"),
        ({"a": "binary"}, "a list of labels"),
        ({"text": [0, 1]}, "distinct names"),
        ({"a": {"labels": ["x", "y"], "fallback": "z"}}, "'z' is not among"),
        ({"a": {"parent": "b"}}, "earlier target"),
        ({"a": ["x", "y"], "b": {"labels": ["p", "q"], "parent": "a", "within": {"p": "x"}}}, "must map each"),
    ],
)
def test_a_task_that_makes_no_sense_is_refused(targets, message):
    with pytest.raises(HustingsError, match=message):
        Task.parse({"targets": targets}, where="task")


def test_the_coarse_label_decides_first_and_ties_go_to_the_fallback():
    support = {
        "reply": np.array([[3.0, 2], [2, 2], [1, 0], [0, 0]]),
        "how": np.array([[1.0, 2, 9, 0], [2, 0, 1, 1], [0, 0, 5, 0], [1, 0, 0, 0]]),
    }
    decisions = decide(read_task(toy.REPLY), support)
    assert decisions["reply"].tolist() == [0, 1, 0, -1]
    assert decisions["how"].tolist() == [1, 2, -1, -1]


def test_a_post_that_is_not_flagged_has_no_sub_label():
    sure = np.array([[0.1, 0.9]] * 3)
    support = {"hostile": np.array([[0.6, 0.4], [0.5, 0.5], [np.nan, np.nan]]), "insult": sure, "threat": 1 - sure}
    decisions = decide(read_task(toy.HEAT), support)
    assert [decisions[name].tolist() for name in support] == [[0, 1, -1], [0, 1, -1], [0, 0, -1]]


@pytest.mark.parametrize(
    "written",
    [
        "THE PRESIDENT. Well—I don’t  know.Next",
        "MR. SPEAKER: Well -- I don't know. Next",
        "Q. Well – I don't know.\nNext",
    ],
)
def test_speech_loses_what_depends_on_the_transcriber(written):
    tidied = pl.DataFrame({"answer": [written]}).select(read_task("clarity").text("answer")).item()
    assert tidied == "Well I don't know. Next"


@pytest.mark.parametrize("said", ["NO WAY. I won't.", "A well-known fact.", "The President.", "Yes: twice."])
def test_speech_keeps_what_was_said(said):
    assert pl.DataFrame({"answer": [said]}).select(read_task("clarity").text("answer")).item() == said
