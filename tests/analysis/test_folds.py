import polars as pl
import toy

from hustings.analysis.folds import at_most, fold_numbers, hold_out
from hustings.recipes.recipe import read_task


def test_copies_of_a_text_stay_on_one_side_whatever_the_order_of_the_rows():
    texts = [f"post {index}" for index in range(100)]
    rows = pl.DataFrame(
        {"text": texts + [text.upper() for text in texts], "group": None}, {"text": pl.String, "group": pl.String}
    )
    train, held = hold_out(read_task(toy.STANCE), rows, 0.2, seed=0)
    assert (len(train), len(held)) == (160, 40)
    assert not set(train["text"].str.to_lowercase()) & set(held["text"].str.to_lowercase())
    assert set(hold_out(read_task(toy.STANCE), rows.reverse(), 0.2, seed=0)[1]["text"]) == set(held["text"])


def test_only_large_classes_are_cut_down():
    rows = pl.DataFrame({"text": map(str, range(50)), "label": ["a"] * 47 + ["b"] * 3})
    assert at_most(rows, 5, within=["label"], text="text", seed=0)["label"].to_list() == ["a"] * 5 + ["b"] * 3


def test_folds_are_whole_groups_of_like_size_whatever_the_order_of_the_rows():
    task, rows = read_task(toy.STANCE), pl.DataFrame({"text": "x", "group": list("aaaabbbccdde")})
    folds = fold_numbers(task, rows, 3, seed=0)
    assert folds.value_counts()["count"].to_list() == [4, 4, 4]
    assert rows.with_columns(fold=folds).n_unique() == 5
    assert fold_numbers(task, rows.reverse(), 3, seed=0).equals(folds.reverse())
