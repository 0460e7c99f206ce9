"""Blanks among 0/1 gold labels, through `evaluate`."""

import polars as pl
import pytest
import toy

import hustings
from hustings import HustingsError

# Of three rows said to be insults, one is, one is hostile in another way, and one is not hostile.
ROWS = pl.DataFrame({"hostile": [1, 1, 0, 0], "pred_hostile": [1, 1, 1, 0], "pred_insult": [1, 1, 1, 0], "lang": "eng"})


def insults(*parts):
    rows = pl.concat(
        ROWS.with_columns(lang=pl.lit(lang), insult=pl.Series(gold, dtype=pl.Int64)) for lang, gold in parts
    )
    found = hustings.evaluate(rows, task=toy.HEAT)["targets"]["insult"]
    return found["rows"], found["labels"]["1"]["precision"]


@pytest.mark.parametrize("gold", [[1, 0, 0, 0], [1, 0, None, None], [1, 0, None, 0]])
def test_a_blank_sub_label_is_0_where_its_parent_is(gold):
    assert insults(("eng", gold)) == (4, 1 / 3)


@pytest.mark.parametrize(("lang", "gold"), [("deu", [1, 0, None, None]), ("eng", [1, 0, 0, 0])])
def test_rows_that_were_not_coded_for_it_stay_out(lang, gold):
    assert insults(("eng", [None] * 4), (lang, gold)) == (4, 1 / 3)


def test_only_1s_and_blanks_are_refused():
    with pytest.raises(HustingsError, match="'insult' are only 1s and blanks"):
        insults(("eng", [1, None, None, None]))
    with pytest.raises(HustingsError, match="'hostile' are only 1s and blanks"):
        hustings.evaluate(ROWS.with_columns(pl.col("hostile").replace(0, None)), task=toy.HEAT)
