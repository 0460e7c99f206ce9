import html
import json
import re

import audited
import polars as pl
import pytest
import toy

import hustings
from hustings import HustingsError
from hustings.report import listing, shares

REPLY, VAGUE, REFUSAL = "Clear Reply", "Ambivalent", "Clear Non-Reply"


def words(markup):
    markup = re.sub(r"</?(bdi|b|strong|abbr|code)\b[^>]*>", "", markup)
    return " ".join(html.unescape(re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>", " ", markup)).split())


def table(page, name):
    """The cells of each row, by the first."""
    body = re.search(rf'(?s)aria-label="{name}".*?<tbody>(.*?)</tbody>', page)[1]
    rows = [list(map(words, re.findall(r"(?s)<t[hd]\b.*?</t[hd]>", row))) for row in body.split("</tr>")[:-1]]
    return {first: rest for first, *rest in rows}


@pytest.fixture
def exchanges():
    return pl.DataFrame(
        {
            "exchange": [1, 1, 2, 1, 2],
            "speaker": ["THE MINISTER"] * 4 + ["THE MAYOR"],
            "question": ["When?", "At what cost?", "Why?", "Who pays?", "Where?"],
            "answer": ["In May.", "In May.", None, "No comment.", "Here."],
            "source": ["may.txt"] * 3 + ["june.txt"] * 2,
            "pred_clarity": [REPLY, VAGUE, None, REFUSAL, REPLY],
            "note": [" ", " cut to fit", "empty text; cut to fit", None, None],
        }
    )


@pytest.fixture
def posts():
    return pl.DataFrame(
        {
            "text": [f"Post {number}" for number in range(6)],
            "lang": ["en", "eng", "eng", "eng", "deu", "deu"],
            "group": ["Party A", "Party B"] * 3,
            "date": ["2024-01-05", "2024-01-20", "2024-02-01", "2024-02-02", "2024-02-03", None],
            "pred_polarization": [1, 1, 1, 0, 1, 0],
            "pred_political": [1, 1, 1, 0, 0, 0],
            "pred_religious": [0, 0, 0, 0, 1, 0],
        }
    )


def test_shares_leave_out_abstentions_and_say_so(exchanges):
    text = words(hustings.report(exchanges))
    assert "5 questions in 4 exchanges" in text
    assert "50% Clear Reply 2 of 4 questions" in text
    assert "no label to 1 question (20%)" in text
    assert "2 questions: cut to fit (2); empty text (1)." in text
    assert "Uncorrected" in text and "Corrected" not in text


def test_one_name_in_two_sources_is_two_speakers_unless_the_user_groups_by_it(exchanges):
    page = hustings.report(exchanges)
    assert table(page, "Uncorrected shares by speaker") == {
        "THE MINISTER (may.txt)": ["50%", "0%", "50%", "2†", "1"],
        "THE MAYOR": ["0%", "0%", "100%", "1†", "0"],
        "THE MINISTER (june.txt)": ["0%", "100%", "0%", "1†", "0"],
    }
    assert table(page, "Uncorrected shares by source")["june.txt"] == ["0%", "50%", "50%", "2†", "0"]
    pooled = table(hustings.report(exchanges, by="speaker"), "Uncorrected shares by speaker")
    assert pooled["THE MINISTER"] == ["33%", "33%", "33%", "3†", "1"]


def test_an_answer_is_given_once_for_its_sub_questions(exchanges):
    page = hustings.report(exchanges)
    assert (page.count("<article>"), page.count('class="item"'), page.count("In May.")) == (4, 5, 1)


def test_posts_are_grouped_by_language_group_and_month(posts):
    page = hustings.report(posts)
    assert table(page, "Uncorrected shares by language") == {
        "English (eng)": ["75%", "4†"],
        "German (deu)": ["50%", "2†"],
    }
    assert table(page, "Uncorrected shares by group") == {"Party A": ["100%", "3†"], "Party B": ["33%", "3†"]}
    months = table(page, "Uncorrected shares by month")
    assert list(months.items()) == [("2024-01", ["100%", "2†"]), ("2024-02", ["67%", "3†"]), ("(blank)", ["0%", "1†"])]
    assert "may hold hateful" in page


def test_finer_labels_are_shares_of_the_polarized_posts(posts):
    page = hustings.report(posts)
    assert list(table(page, "Finer labels").values()) == [["75%", "3"], ["25%", "1"]]
    assert table(page, "Finer labels by language")["German (deu)"] == ["0%", "100%", "1"]


def test_a_file_that_lacks_a_target_is_not_counted_as_abstaining(posts, tmp_path):
    posts.write_csv(tmp_path / "full.csv")
    posts.select("text", "pred_polarization").write_csv(tmp_path / "coarse.csv")
    page = hustings.report(tmp_path)
    assert "8 of 12 posts" in words(page) and "no label" not in words(page)
    assert list(table(page, "Finer labels").values()) == [["75%", "3"], ["25%", "1"]]


def test_dates_that_could_be_read_two_ways_cost_only_the_months(posts, caplog):
    posts = posts.with_columns(date=pl.Series(["01/02/2024", "03/04/2024"] * 3))
    page = hustings.report(posts)
    assert "date:month:dmy" in words(page) and "date:month:dmy" in caplog.text
    assert "shares by month" not in page
    assert list(table(hustings.report(posts, by="date:month:dmy"), "Uncorrected shares by month")) == [
        "2024-02",
        "2024-04",
    ]
    with pytest.raises(HustingsError, match="Say which"):
        hustings.report(posts, by="date:month")


def test_measured_accuracy_comes_from_the_run_record(exchanges, tmp_path):
    exchanges.write_csv(path := tmp_path / "out.csv")
    assert "accuracy is unmeasured" in words(hustings.report(path))
    score = {
        "data": "held-out interviews",
        "target": "Subtask 1 (clarity)",
        "metric": "macro_f1",
        "value": 0.614,
        "low": 0.5,
        "high": 0.7,
    }
    model = {
        "name": "/private/folder/own-model",
        "digest": "abc",
        "measured": [score, score | {"target": "clarity: Ambivalent", "metric": "F1"}],
    }
    (tmp_path / "out.csv.run.json").write_text(json.dumps({"recipe": {"task": "clarity"}, "model": model}))
    text = words(hustings.report(path))
    assert "0.61 Clarity, macro-F1 (95% interval 0.50 to 0.70) on held-out interviews 1 more score" in text
    assert "own-model" in text and "private" not in text and "unmeasured" not in text


def test_gold_labels_give_scores_a_confusion_matrix_and_errors(exchanges, tmp_path):
    gold = pl.DataFrame({"clarity_label": [REPLY, REPLY, REPLY, REFUSAL, None]})
    for page in (hustings.report(exchanges.hstack(gold)), hustings.report(exchanges, gold=gold)):
        assert table(page, "Confusion matrix of clarity") == {
            VAGUE: ["0", "0", "0", "0"],
            REFUSAL: ["0", "1", "0", "0"],
            REPLY: ["1", "0", "1", "1"],
        }
        assert table(page, "Scores of clarity")[REPLY][1:] == ["1.000", "0.333", "3"]
        assert "accuracy 0.500" in words(page)
        assert words(page).count(f"Error. Gold: {REPLY}") == page.count("Error.") == 2


def test_gold_in_another_order_is_matched_by_id(posts):
    posts = posts.with_row_index("id")
    gold = pl.DataFrame({"id": range(6), "polarization": [1, 1, 1, 0, 0, 0]}).reverse()
    wrong = [card for card in hustings.report(posts, gold=gold).split("<article>") if "Error." in card]
    assert len(wrong) == 1 and "Post 4" in wrong[0]


def test_a_column_that_only_shares_a_targets_name_costs_only_the_scores(posts):
    assert "gold" not in words(hustings.report(posts.with_columns(political=pl.lit(""))))
    posts = posts.with_columns(political=pl.lit("left"))
    assert "Scores against gold labels are left out" in words(hustings.report(posts))
    with pytest.raises(HustingsError, match="'left'"):
        hustings.report(posts, columns={"political": "political"})


def test_an_audit_adds_the_figures_that_estimate_gives(cli, tmp_path):
    row = pl.int_range(2000)
    party = pl.when(row < 10).then(pl.lit("tiny")).otherwise(pl.format("Party {}", row // 10 % 2))
    # The model flags 40%, and half of those wrongly.
    rows = pl.select(id=row, text=pl.format("Post {}", row), group=party, pred_polarization=(row % 10 < 4).cast(int))
    rows.write_csv(predictions := tmp_path / "out.csv")
    sheet = hustings.sample(predictions, 300).with_columns(polarization=(pl.col("id").cast(int) % 10 < 2).cast(int))
    sheet.write_csv(audit := tmp_path / "audit.csv")
    assert cli("report", predictions, "--audit", audit, "--finite", "-o", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")

    records = hustings.estimate(predictions, audit, by="group", finite=True)
    found = {(record["group"], record.get("versus")): record for record in records}
    overall, party, gap = found[None, None], found["Party 0", None], found["Party 0", "Party 1"]
    assert overall["low"] < 0.2 < overall["high"] < 0.3
    headline = "{estimate:.0%} Polarization 95% interval {low:.0%} to {high:.0%}; uncorrected 40%".format(**overall)
    assert headline in words(page) and all(note in words(page) for note in records.notes)
    groups = table(page, "Polarization")
    assert groups["Party 0"] == ["{estimate:.1%}".format(**party), "{low:.1%} to {high:.1%}".format(**party), "40.0%"]
    assert groups["tiny 1"] == ["No figure", "40.0%"]
    difference = table(page, "Differences by group")["Party 0 minus Party 1"][1]
    assert float(difference.replace("−", "-")) == round(100 * gap["estimate"], 1)


def test_corrected_shares_keep_the_speakers_of_two_sources_apart():
    row = pl.int_range(240)
    rows = pl.select(
        exchange=row // 2,
        speaker=pl.lit("THE MINISTER"),
        question=pl.format("Question {}?", row),
        answer=pl.format("Answer {}.", row // 2),
        source=pl.format("{}.txt", row // 120),
        pred_clarity=pl.lit(pl.Series([REPLY, VAGUE, REFUSAL])).gather(row % 3),
    )
    sheet = hustings.sample(rows, 240).with_columns(clarity=pl.lit(REPLY))
    page = hustings.report(rows, audit=sheet)
    speakers = table(page, REPLY)
    assert {name: (cells[0], cells[2]) for name, cells in speakers.items()} == {
        f"THE MINISTER / {source}.txt": ("100.0%", "33.3%") for source in (0, 1)
    }
    assert "With each exchange counting once" in page


def test_a_model_fitted_on_the_users_own_task(cli, tmp_path):
    model = hustings.fit({"task": toy.STANCE, "classifier": {"kind": "lexical"}}, toy.stance_rows())
    model.predict(toy.stance_rows(30, seed=1).drop("stance"), output=tmp_path / "out.csv")
    result = cli("report", tmp_path / "out.csv", "--title", "Stances & more", "-o", tmp_path / "page.html")
    assert (result.code, result.out) == (0, "")
    text = words((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert text.startswith("Stances & more")
    assert all(f"33% {label} 10 of 30 rows" in text for label in ("neutral", "favour", "against"))


def test_labels_past_the_colours_are_pooled_and_each_coarse_target_has_its_figures():
    topics = [f"topic {number}" for number in range(8) for _ in range(number + 1)]
    page = hustings.report(
        pl.DataFrame({"text": "x", "group": "all", "pred_topic": topics, "pred_urgent": [0, 1] * 18})
    )
    # Of 36 rows, the five commonest topics have 8 down to 4, and the rest have 6.
    assert table(page, "Uncorrected shares by group")["all"] == ["22%", "19%", "17%", "14%", "11%", "17%", "36"]
    assert "3% topic 0 1 of 36 rows" in words(page) and "50% Urgent 18 of 36 rows" in words(page)


def test_a_model_that_abstained_everywhere_gives_no_share(posts):
    text = words(
        hustings.report(posts.with_columns(pl.col("^pred_.*$").cast(pl.String).replace_strict({}, default=None)))
    )
    assert "– Polarization 0 of 0 posts" in text and "no label to 6 posts (100%)" in text


@pytest.mark.parametrize("fields", [["text"], ["question", "answer"]])
def test_many_rows_give_a_small_page_that_counts_them_all_and_lists_a_sample(fields):
    row = pl.int_range(9000)
    rows = pl.select(
        **{field: pl.format("Text {} " + "语" * 2000, row) for field in fields},
        author=pl.format("Account {}", row),
        pred_rare=(row % 3000 == 2999).cast(pl.Int8),
    )
    page = hustings.report(rows, by="author")
    assert len(page.encode()) < 1_000_000
    text = words(page)
    assert "<0.1% Rare 3 of 9,000" in text
    assert f"A sample of {listing.SAMPLE_ROWS // 2 + 3} of the 9,000" in text and "Texts are cut at" in text
    assert all(f"Account {number} · row {number + 1:,} Text {number} " in text for number in (2999, 5999, 8999))
    authors = table(page, "Uncorrected shares by author")
    assert len(authors) == shares.MOST_GROUPS + 1 and authors["8,960 smaller, together"][1] == "8,960"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out.csv", "-o", "out.csv"], "ends in .html"),
        (["out.csv", "-o", "page.html", "--by", "sorce"], "Did you mean 'source'"),
        (["out.csv", "-o", "page.html", "--finite"], "need --audit"),
        (["empty.csv", "-o", "page.html"], "no rows"),
        (["bare.csv", "-o", "page.html"], "lacks predictions"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(cli, exchanges, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"out": exchanges, "empty": exchanges.clear(), "bare": exchanges.drop("pred_clarity")}.items():
        rows.write_csv(f"{name}.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("report", *arguments)
    assert result.code == 2 and message in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_piped_predictions_are_corrected_as_a_file_is(cli, tmp_path):
    rows = audited.posts(300).drop("date")
    sheet = audited.coded(hustings.sample(rows, 100), rows, "polarization")
    sheet.write_csv(audit := tmp_path / "audit.csv")
    assert cli("report", "-", "--audit", audit, "-o", tmp_path / "page.html", stdin=rows.write_csv()).code == 0
    german = audited.record(hustings.estimate(rows, sheet, by="lang"), "polarization", group="deu")
    shown = table((tmp_path / "page.html").read_text(encoding="utf-8"), "Polarization")
    assert shown["German (deu)"][0] == f"{german['estimate']:.1%}"


def test_a_column_that_one_file_lacks_costs_only_its_own_corrected_shares(tmp_path):
    rows, files = audited.posts(300), [tmp_path / "dated.csv", tmp_path / "undated.csv"]
    rows.head(200).write_csv(files[0])
    rows.tail(100).drop("date").write_csv(files[1])
    page = words(hustings.report(files, audit=audited.coded(hustings.sample(files, 100), rows, "polarization")))
    assert "Corrected, by language" in page and "Corrected shares by date:month are left out" in page


def test_rows_with_no_date_are_never_counted_among_the_earlier_periods(monkeypatch):
    monkeypatch.setattr(shares, "MOST_PERIODS", 2)
    dates = ["2024-01-05", "2024-02-05", "2024-03-05", None, None]
    page = hustings.report(pl.DataFrame({"text": "a post", "date": dates, "pred_polarization": [0, 0, 0, 1, 1]}))
    lines = table(page, "Uncorrected shares by month")
    assert (lines["(blank)"][0], lines["1 earlier, together"][0]) == ("100%", "0%")
