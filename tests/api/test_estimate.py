import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import toy
from audited import CLARITY, answers, coded, posts, record
from statsmodels.stats.proportion import proportion_confint

import hustings
from hustings import HustingsError

ROWS = posts()
SHEET = coded(hustings.sample(ROWS, 300), ROWS, "polarization")
ANSWERS = answers()


def audited(rows, n, *targets, **options):
    return coded(hustings.sample(rows, n, **options), rows, *targets)


def blank(sheet, column, where):
    return sheet.with_columns(pl.when(~where).then(column).alias(column))


def holds(found, truth):
    return found["low"] <= truth <= found["high"]


def test_the_estimate_is_the_audits_rates_weighted_by_the_predictions():
    rates = coded(SHEET, ROWS, "pred_polarization").group_by("pred_polarization").agg(pl.mean("polarization"))
    rate, naive = dict(rates.rows()), ROWS["pred_polarization"].mean()
    (found,) = hustings.estimate(ROWS, SHEET)
    assert list(found) == ["target", "label", "group", "naive", "estimate", "low", "high"]
    assert (found["naive"], found["estimate"]) == pytest.approx((naive, naive * rate[1] + (1 - naive) * rate[0]))
    assert holds(found, ROWS["polarization"].mean())


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_a_sheet_survives_pandas_reordering_and_blanks(cli, tmp_path, extension):
    ROWS.write_csv(tmp_path / "p.csv")
    path = tmp_path / f"audit.{extension}"
    assert cli("sample", tmp_path / "p.csv", "-n", 300, "-o", path).code == 0
    sheet = pd.read_csv(path) if extension == "csv" else pl.read_excel(path).to_pandas()
    sheet["polarization"] = sheet["text"].map(dict(ROWS.select("text", "polarization").rows())).iloc[:250]
    sheet = sheet.sample(frac=1, random_state=0)
    sheet.to_csv(path) if extension == "csv" else sheet.to_excel(path, engine="xlsxwriter")
    result = cli("estimate", tmp_path / "p.csv", "--audit", path, "--json")
    assert json.loads(result.out) == [pytest.approx(hustings.estimate(ROWS, SHEET.head(250))[0])]
    assert "left blank: 50" in result.err and "generalise to other rows" in result.err


def test_a_fitted_models_own_task_goes_from_predict_to_estimate(cli, tmp_path):
    rows = toy.stance_rows(150, seed=1).unique("text", maintain_order=True)
    model = hustings.fit({"task": toy.STANCE, "classifier": {"kind": "lexical"}}, toy.stance_rows())
    model.predict(rows, output=tmp_path / "p.parquet")
    coded(cli("sample", tmp_path / "p.parquet", "-n", 60).rows, rows, "stance").write_csv(tmp_path / "a.csv")
    found = json.loads(cli("estimate", tmp_path / "p.parquet", "--audit", tmp_path / "a.csv", "--json").out)
    assert [r["label"] for r in found] == ["neutral", "favour", "against"]
    assert sum(r["estimate"] for r in found) == pytest.approx(1) and all(holds(r, 1 / 3) for r in found)


def test_predictions_may_be_reordered_but_not_changed():
    assert hustings.estimate(ROWS.reverse(), SHEET)[0] == pytest.approx(hustings.estimate(ROWS, SHEET)[0])
    for other in (ROWS.head(1999), posts(seed=1), ROWS.with_columns(pl.col("text") + "!")):
        with pytest.raises(HustingsError, match="drawn from other predictions"):
            hustings.estimate(other, SHEET)
    with pytest.raises(HustingsError, match="drawn from other predictions"):
        hustings.estimate(ROWS.with_columns(pl.col("lang").reverse()), audited(ROWS, 50, "polarization", by="lang"))


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (SHEET.clear(), "no rows"),
        (SHEET.drop("audit_design"), "not an audit sheet"),
        (SHEET.with_columns(pl.col("audit_design").str.replace("format=1", "format=2")), "format 2, not 1"),
        (SHEET.with_columns(pl.col("audit_design").str.head(20)), "was changed"),
        (SHEET.with_columns(pl.col("row_key").str.head(9)), "no row of the predictions"),
        (SHEET.with_columns(polarization=None), "is coded. Fill in"),
        (SHEET.with_columns(polarization=pl.lit("maybe")), "'maybe' in row 1"),
        (pl.concat([SHEET, SHEET.head(1)]), "twice"),
        (blank(SHEET, "polarization", pl.col("polarization") == 0), "0 as well as 1"),
    ],
)
def test_a_sheet_that_would_mislead_is_refused(sheet, message):
    with pytest.raises(HustingsError, match=message):
        hustings.estimate(ROWS, sheet)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 5}, "between 0 and 1"),
        ({"by": "lang", "versus": "fra"}, "names no group"),
        ({"by": "lang", "pool": "date"}, "must repeat one of --by"),
        ({"cluster": "lang", "finite": True}, "Give one"),
    ],
)
def test_mistaken_options_get_a_message(options, message):
    with pytest.raises(HustingsError, match=message):
        hustings.estimate(ROWS, SHEET, **options)


def test_an_audit_with_no_error_still_leaves_doubt():
    rows = posts(20_000, hits=1, alarms=0)
    (found,) = hustings.estimate(rows, audited(rows, 100, "polarization"))
    assert found["estimate"] == pytest.approx(found["naive"])
    assert found["estimate"] - found["low"] > 0.03 and found["high"] - found["estimate"] > 0.03


def test_a_label_never_seen_gets_wilsons_interval():
    rows = posts(share=0, alarms=0)
    (found,) = hustings.estimate(rows, audited(rows, 100, "polarization"))
    assert (found["low"], found["high"]) == pytest.approx(proportion_confint(0, 100, method="wilson"), abs=1e-6)


def test_strata_of_the_models_labels_are_weighted_back():
    rows = posts(share=0.05, alarms=0.03)
    sheet = audited(rows, 200, "polarization", by="pred_polarization")
    (found,) = hustings.estimate(rows, sheet)
    assert sheet["polarization"].mean() > 0.25 and found["estimate"] == pytest.approx(0.05, abs=0.015)


def test_abstentions_are_in_the_corrected_share_but_not_the_naive_one():
    rows = posts(hits=1, alarms=0).drop("pred_political")
    rows = blank(rows, "pred_polarization", (pl.col("polarization") == 1) & (pl.col("lang") == "eng"))
    (found,) = hustings.estimate(rows, audited(rows, 100, "polarization"))
    assert (found["naive"], found["estimate"]) == pytest.approx(
        rows.select("pred_polarization", "polarization").mean().row(0)
    )


def test_groups_and_their_differences():
    found = hustings.estimate(ROWS, SHEET, by="lang")
    german, english = (record(found, "polarization", group=lang) for lang in ("deu", "eng"))
    gap = record(found, "polarization", group="deu", versus="eng")
    assert len(found) == 4 and german["naive"] == pytest.approx(ROWS.filter(lang="deu")["pred_polarization"].mean())
    assert gap["estimate"] == pytest.approx(german["estimate"] - english["estimate"])
    assert gap["estimate"] - gap["low"] == pytest.approx(
        np.hypot(german["estimate"] - german["low"], english["high"] - english["estimate"])
    )
    turned = record(hustings.estimate(ROWS, SHEET, by="lang", versus="deu"), "polarization", "1", "eng", "deu")
    assert (turned["low"], turned["high"]) == pytest.approx((-gap["high"], -gap["low"]))


def test_small_months_borrow_error_rates_within_a_language_and_keep_their_trend():
    rows = posts(24_000, share=np.repeat(np.linspace(0.1, 0.6, 12), 2000))
    sheet = audited(rows, 200, "polarization")
    sheet = pl.concat([sheet.filter(lang="eng"), sheet.filter(lang="deu").head(8)])
    found = hustings.estimate(rows, sheet, by=["lang", "date:month"], versus="2024-01")
    last = record(found, "polarization", group="eng / 2024-12")
    assert last["note"] == "error rates pooled over date:month within each lang" and holds(last, 0.6)
    rise = record(found, "polarization", group="eng / 2024-12", versus="eng / 2024-01")
    assert holds(rise, 0.5) and not holds(rise, rise["naive"])
    german = record(found, "polarization", group="deu / 2024-12")
    assert german["naive"] > 0 and (german["estimate"], german["low"], german["high"]) == (None, None, None)
    assert any("assumed to hold" in note for note in found.notes)


def test_a_sub_label_is_zero_where_its_parent_is_and_skipped_rows_do_not_lower_it():
    full = coded(SHEET, ROWS, "political")
    whole = record(hustings.estimate(ROWS, full), "political")
    assert record(hustings.estimate(ROWS, blank(full, "political", pl.col("polarization") == 0)), "political") == whole
    halved = record(hustings.estimate(ROWS, blank(full, "political", pl.int_range(300) >= 150)), "political")
    assert halved["estimate"] == pytest.approx(whole["estimate"], abs=0.02)
    found = hustings.estimate(ROWS, blank(full, "political", pl.col("lang") == "deu"), by="lang")
    assert record(found, "political", group="deu")["estimate"] is None


def test_fine_labels_give_the_coarse_shares_too():
    sheet = hustings.sample(ANSWERS, 120)
    coarse = hustings.estimate(ANSWERS, coded(sheet, ANSWERS, "clarity"))
    fine = hustings.estimate(ANSWERS, coded(sheet, ANSWERS, "evasion"))
    assert len(coarse) == 3 and len(fine) == 12 and fine[:3] == coarse
    assert all(0 <= r["low"] <= r["estimate"] <= r["high"] <= 1 and r["low"] < r["high"] for r in fine)


def test_a_full_audit_gives_the_true_shares_by_question_and_by_exchange():
    clear = ANSWERS.with_columns(clear=pl.col("clarity") == "Clear Reply")
    sheet = audited(ANSWERS, 300, "clarity")
    found = record(hustings.estimate(ANSWERS, sheet), "clarity", "Clear Reply")
    assert found["estimate"] == pytest.approx(clear["clear"].mean()) and found["low"] < found["high"]
    by_exchange = clear.group_by("source", "exchange").agg(pl.mean("clear"))["clear"].mean()
    assert found["by_exchange"]["estimate"] == pytest.approx(by_exchange)
    exact = record(hustings.estimate(ANSWERS, sheet, finite=True), "clarity", "Clear Reply")
    assert exact["low"] == exact["high"] == pytest.approx(found["estimate"])


def test_rows_that_are_not_questions_leave_the_denominator():
    bad = pl.col("question").str.ends_with("7?")
    sheet = audited(ANSWERS, 300, "clarity").with_columns(
        clarity=pl.when(bad).then(pl.lit("Not a question")).otherwise("clarity")
    )
    found = [r["estimate"] for r in hustings.estimate(ANSWERS, sheet)]
    assert found == pytest.approx([(ANSWERS.filter(~bad)["clarity"] == label).mean() for label in CLARITY])


def test_clusters_are_transcripts_where_there_are_enough_and_else_exchanges():
    sheet = audited(ANSWERS, 150, "clarity")
    found = hustings.estimate(ANSWERS, sheet, by="speaker")
    assert record(found, "clarity", "Ambivalent")["cluster"] == "transcript"
    assert record(found, "clarity", "Ambivalent", "THE MAYOR")["cluster"] == "exchange"
    assert "other transcripts like these" in found.notes[-2] and "not to other occasions" in found.notes[-1]
    assert hustings.estimate(ANSWERS, sheet, cluster="exchange")[0]["cluster"] == "exchange"
    unnumbered = hustings.estimate(ANSWERS.drop("exchange"), sheet, by="speaker")
    assert unnumbered[3]["low"] == pytest.approx(found[3]["low"])


def test_a_named_cluster_widens_the_interval_where_clusters_differ():
    rows = posts(share=np.repeat([0.05, 0.6] * 6, 150), count=1800)
    sheet = audited(rows, 300, "polarization")
    plain, clustered = (hustings.estimate(rows, sheet, cluster=cluster)[0] for cluster in (None, "date"))
    assert clustered["estimate"] == plain["estimate"]
    assert clustered["high"] - clustered["low"] > 3 * (plain["high"] - plain["low"])


def test_coders_are_averaged_and_each_is_reported(cli, tmp_path):
    strict = SHEET.with_columns(polarization=pl.col("polarization") * (pl.int_range(300) % 2))
    ROWS.write_csv(tmp_path / "p.csv")
    SHEET.write_csv(tmp_path / "a.csv")
    strict.write_csv(tmp_path / "b.csv")
    (found,) = hustings.estimate(ROWS, [tmp_path / "a.csv", tmp_path / "b.csv"])
    each = [hustings.estimate(ROWS, sheet)[0]["estimate"] for sheet in (SHEET, strict)]
    assert [found["coders"][name]["estimate"] for name in ("a.csv", "b.csv")] == pytest.approx(each)
    assert found["estimate"] == pytest.approx(np.mean(each))
    assert found["agreement"]["rows"] == 300 and 0.4 < found["agreement"]["kappa"] < found["agreement"]["alpha"] < 0.7
    shown = cli("estimate", tmp_path / "p.csv", "--audit", tmp_path / "a.csv", tmp_path / "b.csv").out
    assert f"{100 * found['estimate']:.1f} ({100 * found['low']:.1f} to" in shown
    assert f"{found['agreement']['alpha']:.3f}" in shown and "uncorrected" in shown


def test_a_coder_who_has_not_begun_has_no_figure():
    sheets = hustings.sample(ROWS, 100, coders=["A", "B"])
    sheets = blank(coded(sheets, ROWS, "polarization"), "polarization", pl.col("coder") == "B")
    (found,) = hustings.estimate(ROWS, sheets)
    assert [own["estimate"] for own in found["coders"].values()] == [pytest.approx(found["estimate"]), None]


def test_the_rows_that_a_width_needs_give_about_that_width():
    first = hustings.estimate(ROWS, SHEET, width=0.06)[0]
    more = audited(ROWS, first["more_rows"], "polarization", top_up=SHEET)
    (after,) = hustings.estimate(ROWS, [SHEET, more])
    assert after["high"] - after["low"] == pytest.approx(0.06, abs=0.004) and "coders" not in after
    assert [hustings.estimate(ROWS, SHEET, width=width)[0]["more_rows"] for width in (0.5, 0.01)] == [0, None]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_any_small_messy_audit_gives_ordered_shares_that_add_up(seed):
    random = np.random.default_rng(seed)

    def some(count):
        return pl.lit(pl.Series(random.random(count) < random.choice([0, 0, 0.2, 0.8])))

    rows = ANSWERS.sample(random.choice([4, 12, 60, 300]), seed=seed).drop("pred_evasion")
    rows = blank(rows, "pred_clarity", some(len(rows)))
    strata = [[], ["speaker"], ["pred_clarity"]][seed % 3]
    sheet = audited(rows, int(random.choice([8, 30, 150])), "clarity", by=strata, coders=1 + seed % 2, overlap=0.5)
    marked = pl.when(some(len(sheet))).then(pl.lit("not a question")).otherwise("clarity").alias("clarity")
    sheet = pl.concat([sheet[:1], blank(sheet.with_columns(marked), "clarity", some(len(sheet)))[1:]])
    finite = bool(random.random() < 0.25)
    found = hustings.estimate(rows, sheet, by="speaker", pool="speaker", finite=finite, width=0.2)
    json.dumps(found, allow_nan=False)
    for one in (r for r in found if r["estimate"] is not None):
        assert -("versus" in one) <= one["low"] <= one["estimate"] <= one["high"] <= 1
        assert finite or one["high"] - one["low"] > 0.01
    assert found[0]["estimate"] is None or sum(r["estimate"] for r in found[:3]) == pytest.approx(1)
