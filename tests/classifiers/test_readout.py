import numpy as np
import polars as pl
import pytest
import toy

from hustings.classifiers.readout import FineSettings, Readout, ReadoutSettings, logits_from, probabilities_from
from hustings.recipes.recipe import read_task

HEAT = read_task(toy.HEAT)
# Nine posts in ten are hostile in one language, and one in ten in the other, where none is coded as a threat.
ROWS = pl.DataFrame(
    {
        "lang": ["khm"] * 1000 + ["hau"] * 1000,
        "hostile": [1] * 900 + [0] * 1000 + [1] * 100,
        "insult": [1, 0, 0, 0, 0] * 400,
        "threat": [1, 0] * 500 + [0] * 1000,
    }
)


def with_no_evidence(languages, **settings):
    logits = dict.fromkeys(HEAT.targets, np.zeros((len(languages), 2)))
    rows = pl.DataFrame({"lang": languages})
    return Readout.fit(HEAT, ROWS).scores(logits, rows, ReadoutSettings(kind="lexical", **settings))


@pytest.mark.parametrize(("kept", "expected"), [(1, [0.9, 0.1, 0.5]), (0.5, [0.75, 0.25, 0.5]), (0, [0.5, 0.5, 0.5])])
def test_only_part_of_a_language_s_prior_is_kept(kept, expected):
    found = with_no_evidence(["khm", "hau", "fra"], language_prior=kept).probabilities["hostile"][:, 1]
    assert found == pytest.approx(expected, abs=0.005)


def test_a_label_that_a_language_never_has_takes_the_pooled_prior():
    assert with_no_evidence(["hau"], language_prior=0).probabilities["threat"][0, 1] == pytest.approx(
        0.5 * 0.45, abs=0.005
    )


def test_a_threshold_includes_its_own_value():
    found = [with_no_evidence(["fra"], threshold=value).decisions["hostile"][0] for value in (0.49, 0.5, 0.51)]
    assert found == [1, 1, 0]


def test_balance_lets_a_rare_label_win_below_one_half():
    found = [with_no_evidence(["khm"], language_prior=1, balance=value).decisions["threat"][0] for value in (0, 0.5)]
    assert found == [0, 1]


def test_a_fine_probability_is_a_part_of_its_coarse_one_worked_by_hand():
    task = read_task(toy.REPLY)
    logits = {"reply": np.log([[0.8, 0.2]]), "how": np.log([[0.25, 0.75, 0.5, 0.5]])}
    probabilities = probabilities_from(task, logits)
    assert probabilities["how"][0] == pytest.approx([0.2, 0.6, 0.1, 0.1])
    assert logits_from(task, probabilities)["how"] == pytest.approx(logits["how"])


def test_a_fine_threshold_follows_the_root_of_the_label_s_share_in_the_language():
    # Half of the hostile posts are threats in one language. The other has none, so it takes the pooled 0.45.
    thresholds = np.repeat(0.4 * np.sqrt([0.5, 0.45]), 2)
    threat = thresholds + np.array([-0.002, 0.002, -0.002, 0.002])
    probabilities = {name: np.tile([0.1, 0.9], (4, 1)) for name in HEAT.targets}
    probabilities["threat"] = np.column_stack([1 - threat, threat])
    rows, settings = (
        pl.DataFrame({"lang": ["khm", "khm", "hau", "hau"]}),
        FineSettings(kind="stack", fine_threshold=0.4),
    )
    readout = Readout.fit(HEAT, ROWS)
    assert readout.decided(probabilities, rows, settings).decisions["threat"].tolist() == [0, 1, 0, 1]
    probabilities["hostile"] = np.tile([0.6, 0.4], (4, 1))
    assert readout.decided(probabilities, rows, settings).decisions["threat"].tolist() == [0, 0, 0, 0]


def test_a_sub_label_s_share_counts_the_rows_left_blank_under_a_parent_of_0():
    blank = ROWS.with_columns(threat=pl.when(hostile=1).then("threat"))
    assert Readout.fit(HEAT, blank).shares["threat"][1] == pytest.approx(450 / 2000, abs=0.001)
