import polars as pl
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import hustings
from hustings import HustingsError

# English is right throughout. Khmer is always called polarized, so its labels' F1 are 0 and 6/7.
RUN = pl.DataFrame(
    {
        "lang": ["eng"] * 4 + ["khm"] * 5,
        "polarization": [0, 0, 0, 1, 1, 1, 1, 0, None],
        "pred_polarization": [0, 0, 0, 1, 1, 1, 1, 1, 0],
    }
)


def test_collapse_is_a_label_predicted_under_half_as_often_as_it_occurs():
    assert hustings.analyze("collapse", RUN).rows() == [
        ("eng", "0", 0.75, 0.75, False),
        ("eng", "1", 0.25, 0.25, False),
        ("khm", "0", 0.25, 0.0, True),
        ("khm", "1", 0.75, 1.0, False),
    ]


def test_the_baseline_predicts_each_language_s_own_majority():
    found = hustings.analyze("baseline", RUN)
    assert found["majority"].to_list() == ["0", "1"]
    assert found["baseline"].to_list() == pytest.approx([3 / 7, 3 / 7])
    assert found["gain"].to_list() == pytest.approx([4 / 7, 0])


def test_shift_is_the_later_score_less_the_earlier(cli, tmp_path):
    RUN.write_csv(tmp_path / "test.csv")
    RUN.filter(lang="khm").with_columns(pred_polarization="polarization").write_csv(tmp_path / "dev.csv")
    command = ["analyze", "shift", tmp_path / "test.csv", "--against", tmp_path / "dev.csv"]
    english, khmer = cli(*command, "--format", "csv").rows["shift"]
    assert english is None and float(khmer) == pytest.approx(-4 / 7)
    assert cli(*command, "-o", tmp_path / "dev.csv").code == 2


def test_the_leaderboard_s_best_is_that_of_the_same_subtask():
    board = pl.DataFrame(
        {"subtask": [1.0, 1.0, 2.0, 1.0], "lang": ["km", "km", "km", "en"], "score": [0.4, 0.5, 0.9, 0.8]}
    )
    found = hustings.analyze("leaderboard", RUN, against=board)
    assert found["distance"].to_list() == pytest.approx([0.2, 3 / 7 - 0.5])
    assert found["within_4_points"].to_list() == [True, False]


def test_a_task_without_languages_has_one_line():
    run = RUN.select(stance="polarization", pred_stance="pred_polarization")
    found = hustings.analyze("leaderboard", run, against=pl.DataFrame({"score": [0.9]}))
    assert found.select("lang", "rows", "best").rows() == [("all", 8, 0.9)]


def test_fragmentation_counts_subwords_by_hand(backbone, tmp_path):
    pieces = {"[UNK]": 0, "t": 1, "##a": 2, "##x": 3, "no": 4}
    letters = Tokenizer(models.WordPiece(pieces, unk_token="[UNK]"))
    letters.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=letters, unk_token="[UNK]").save_pretrained(tmp_path)
    rows = pl.DataFrame({"text": ["tax no", "", "你好"], "lang": ["eng", "eng", "zho"]})
    found = hustings.analyze("fragmentation", rows, tokenizers=[str(tmp_path), str(backbone)]).drop("tokenizer")
    assert found.rows() == [("eng", 2, 0.8, 0, 0), ("eng", 1, 0.4, 0.5, 0), *[("zho", 1, 0.5, 0, 1)] * 2]


@pytest.mark.parametrize(
    ("what", "against", "message"),
    [
        ("shift", None, "--against"),
        ("fragmentation", None, "--tokenizer"),
        ("leaderboard", {"lang": ["eng"], "rank": [1]}, "best_macro_f1"),
        ("leaderboard", {"lang": ["eng"], "score": [82.5]}, "from 0 to 1"),
        ("leaderboard", {"lang": ["Englsh"], "score": [0.8]}, "language code"),
        ("leaderboard", {"lang": ["fra"], "score": [0.8]}, "none of them"),
    ],
)
def test_what_is_missing_is_named(what, against, message):
    with pytest.raises(HustingsError, match=message):
        hustings.analyze(what, RUN, against=against and pl.DataFrame(against))


def test_mkj_s_predictions_give_the_paper_s_figures(data):
    run = data / "published" / "mkj", data / "polar" / "test"
    board = hustings.analyze("leaderboard", *run, against=data / "published" / "polar-leaderboard.csv")
    assert board.filter(lang="ita")["distance"].item() == pytest.approx(-0.1154, abs=1e-4)
    assert hustings.analyze("baseline", *run).filter(lang="khm")["baseline"].item() == pytest.approx(0.4758, abs=1e-4)
    flagged = hustings.analyze("collapse", *run).filter("collapsed", lang="khm")
    assert flagged["predicted_share"].item() == pytest.approx(1 - 0.956, abs=1e-3)
