"""`search`, with the lexical model and scripted judges. tests/search/test_encoders.py has the encoders."""

import json

import numpy as np
import polars as pl
import pytest
import toy
from scripted import reading_cues, serving

import hustings
from hustings import HustingsError
from hustings.classifiers.lexical.classifier import Lexical

# Single letters can hardly tell the cues from the filler.
WEAK, STRONG = {"name": "weak", "longest": 1, "penalty": 30.0}, {"name": "strong", "longest": 4}


def recipe(task=toy.STANCE, **search):
    return {"task": task, "classifier": {"kind": "lexical", "longest": 3}, "search": {"folds": 2} | search}


def ledger(folder):
    return [json.loads(line) for line in (folder / "model.search/ledger.jsonl").read_text().splitlines()]


def chosen(found, column):
    return found.table.filter("chosen")[column].to_list()


@pytest.fixture
def fits(monkeypatch):
    """Each fit of a lexical model: its settings, the texts that it learnt from, and those that it then scored."""
    seen, fit, score = [], Lexical.fit, Lexical.score

    def fitting(self, train, dev, workspace):
        assert dev is None
        self.seen = {"settings": self.settings, "train": set(train["text"]), "scored": set()}
        seen.append(self.seen)
        fit(self, train, dev, workspace)

    def scoring(self, rows):
        getattr(self, "seen", {"scored": set()})["scored"].update(rows["text"])
        return score(self, rows)

    monkeypatch.setattr(Lexical, "fit", fitting)
    monkeypatch.setattr(Lexical, "score", scoring)
    return seen


def test_a_real_gain_goes_on_and_noise_does_not(tmp_path):
    stages = [{"name": "size", "options": [WEAK, STRONG]}, {"name": "cap", "grid": {"features": [900_000]}}]
    found = hustings.search(recipe(stages=stages), toy.stance_rows(), toy.stance_rows(30, 1), output=tmp_path / "model")
    assert chosen(found, "option") == ["strong", "unchanged", None, None]
    strong = found.table.row(1, named=True)
    assert 0 < strong["low"] < strong["gain"] < strong["high"]
    assert found.table.row(-1, named=True)["note"] == "no choice was made on these rows"
    assert pl.read_csv(tmp_path / "model.search/table.csv")["macro_f1"].equals(found.table["macro_f1"])
    lines = ledger(tmp_path)
    assert [(line["settings"]["longest"], line["fold"]) for line in lines] == [
        (n, f) for n in (1, 4, 4) for f in (1, 2)
    ]
    assert all(line["format"] == 1 and line["seconds"] > 0 and line["macro_f1"] > 0 for line in lines)
    model = hustings.load(tmp_path / "model")
    assert (model.stored.classifier.settings.longest, model.stored.recipe.search) == (4, {})
    assert model.predict(["the tax awful"])["pred_stance"].to_list() == ["against"]


def test_a_killed_search_runs_only_what_is_missing_and_new_rows_run_again(tmp_path, fits, monkeypatch):
    search, rows, fit = recipe(candidates=[WEAK, STRONG], weights=[0.5]), toy.stance_rows(), Lexical.fit

    def killed_at_the_fourth(*arguments):
        if len(fits) == 3:
            raise KeyboardInterrupt
        fit(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Lexical, "fit", killed_at_the_fourth)
        hustings.search(search, rows, output=tmp_path / "model")
    resumed = hustings.search(search, rows, output=tmp_path / "model")
    assert (len(fits), len(ledger(tmp_path))) == (4 + 1, 4)
    assert resumed.table.equals(hustings.search(search, rows).table)
    hustings.search(search, rows.head(80), output=tmp_path / "model")
    assert len(ledger(tmp_path)) == 8


@pytest.mark.parametrize("held_out", ["folds", "dev", "share"])
@pytest.mark.parametrize("grouped", [True, False])
def test_no_held_out_row_nor_a_copy_paraphrase_or_translation_reaches_its_training(fits, held_out, grouped):
    rows = toy.stance_rows(60).with_row_index().with_columns(text=pl.format("{} #{}", "text", "index"))
    group = pl.format("talk {}", pl.col("index") // 4) if grouped else pl.col("text")
    source = rows.with_columns(fold_group=group if grouped else pl.lit(None, pl.String))
    made = [
        rows.with_columns(text=pl.format(f"{kind} {{}}", "text"), fold_group=group, made_by=pl.lit(kind))
        for kind in ("paraphrase", "translation")
    ]
    copies = source.head(6).with_columns(pl.col("text").str.to_uppercase(), pl.col("fold_group") + " again")
    train = pl.concat([source, copies, *made], how="diagonal")
    dev = pl.concat([rows.tail(12), made[0].tail(12)], how="diagonal") if held_out == "dev" else None
    search = recipe(candidates=[{"data": "augmented"}], held_out="folds" if held_out == "folds" else "dev")
    hustings.search(search, train, dev)
    for trial in fits[:-1]:
        learnt, scored = ({text.rpartition("#")[2] for text in trial[part]} for part in ("train", "scored"))
        assert scored and not learnt & scored
        assert any(text.startswith("translation") for text in trial["train"])
        assert not any(text.startswith(("paraphrase", "translation")) for text in trial["scored"])
    assert len(fits) == (3 if held_out == "folds" else 2)


def test_a_dev_row_that_is_also_a_training_row_has_no_part_in_the_choice(fits):
    rows = toy.stance_rows()
    hustings.search(recipe(), rows, rows.head(30))
    assert not any((trial["train"] | trial["scored"]) & set(rows["text"][:30]) for trial in fits[:-1])
    with pytest.raises(HustingsError, match="Every training row is also a dev row"):
        hustings.search(recipe(), rows, rows)


def test_made_rows_are_compared_with_none_and_skipped_if_there_are_none(fits, caplog):
    search, rows = recipe(stages=[{"name": "data", "grid": {"data": ["original", "augmented"]}}]), toy.stance_rows()
    assert hustings.search(search, rows).table["stage"].to_list() == ["candidates"]
    assert caplog.text.count("Skipping part of the stage 'data': no row is a paraphrase") == 1
    made = rows.with_columns(text=pl.col("text") + " made", fold_group="text", made_by=pl.lit("paraphrase"))
    found = hustings.search(search, pl.concat([rows, made], how="diagonal"))
    assert chosen(found, "option")[0] == "data=original"
    assert [any("made" in text for text in fit["train"]) for fit in fits[3:]] == [False, False, True, True, False]
    with pytest.raises(HustingsError, match=r"Row 91 .* no group"):
        hustings.search(search, pl.concat([rows, made.drop("fold_group")], how="diagonal"))


def test_a_trial_that_fails_or_learns_nothing_is_named_and_never_chosen(tmp_path, monkeypatch):
    fit = Lexical.fit

    def short_of_memory(self, *arguments):
        if self.settings.longest == 9:
            raise MemoryError
        fit(self, *arguments)

    monkeypatch.setattr(Lexical, "fit", short_of_memory)
    bad = [{"longest": 9}, {"threshold": 1e-9}]
    found = hustings.search(recipe(toy.HEAT, candidates=[*bad, STRONG]), toy.heat_rows(), output=tmp_path / "model")
    assert [note and note[:14] for note in found.table["note"]] == ["failed: Memory", "learnt nothing", None]
    assert found.table.select("candidate", "chosen").rows() == [("lexical", 0), ("lexical (2)", 0), ("strong", 1)]
    assert ledger(tmp_path)[0]["error"] == "MemoryError"
    with pytest.raises(HustingsError, match="No candidate learnt the task"):
        hustings.search(recipe(toy.HEAT, candidates=bad), toy.heat_rows(), output=tmp_path / "none")
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"fold": 2}, "at search: unknown key 'fold'. Did you mean 'folds'"),
        (
            {"stages": [{"name": "a", "options": [WEAK]}, {"name": "b", "grid": {"penalti": [1]}}]},
            "stages.1: .*'penalty'",
        ),
        ({"stages": [{"name": "a"}]}, "expected `options` or a `grid`"),
        ({"stages": [{"name": "a", "grid": {str(n): [1, 2] for n in range(40)}}]}, "1 to 1,000 options"),
        ({"stages": [{"name": "a", "grid": {"data": ["all"]}}]}, "at search.stages.0.data"),
        ({"candidates": [{}, {"longest": 0}]}, "at search.candidates.1.longest"),
        ({"candidates": [{"languages": ["eng"]}]}, "needs search.per_language"),
        ({"candidates": [{"kind": "judge"}]}, "Name each model with --llm"),
        ({"folds": 100}, "at least 100 groups"),
    ],
)
def test_a_mistake_is_reported_before_the_first_trial(fits, search, message):
    with pytest.raises(HustingsError, match=message):
        hustings.search(recipe(**search), toy.stance_rows())
    assert not fits


def test_fit_and_search_each_point_to_the_other():
    with pytest.raises(HustingsError, match="hustings search"):
        hustings.fit(recipe(), toy.stance_rows())
    with pytest.raises(HustingsError, match=r"'clac-search'.*hustings fit"):
        hustings.search("lexical", toy.stance_rows())


def noisy_heat(count, seed):
    flipped = np.random.default_rng(seed).random(count) < 0.15
    return toy.heat_rows(count, seed).select("text", "lang", hostile=pl.col("hostile") ^ flipped.astype(int))


def test_votes_and_thresholds_score_as_the_models_that_they_stand_for(fits):
    rows, dev = noisy_heat(120, 0), noisy_heat(120, 1)
    members = [{"longest": 2, "penalty": 0.01}, {"longest": 1, "penalty": 0.1}]
    search = recipe(toy.HEAT, candidates=members, held_out="dev", rule="best", weights=[0.3], thresholds=[0.3, 0.7])
    found = hustings.search(search, rows, dev)
    assert len(fits) <= 2 + 2
    rows = rows.filter(~pl.col("text").is_in(dev["text"].implode()))

    def refitted(classifier):
        predicted = hustings.fit({"task": toy.HEAT, "classifier": classifier}, rows).predict(dev)
        right = predicted["pred_hostile"] == predicted["hostile"]
        both = [(predicted["pred_hostile"] == n).sum() + (predicted["hostile"] == n).sum() for n in (0, 1)]
        return np.mean([2 * (right & (predicted["hostile"] == n)).sum() / both[n] for n in (0, 1)])

    best_first = members[:: 1 if found.table["macro_f1"][0] >= found.table["macro_f1"][1] else -1]
    vote = {"kind": "vote", "each": {"kind": "lexical"}, "members": best_first}
    scores = [refitted(vote | {"weights": [weight, 1 - weight]}) for weight in (0.3, 0.2, 0.4)]
    assert found.sensitivity.select("macro_f1", "with_less", "with_more").row(0) == pytest.approx(scores)
    for row in found.table.filter(pl.col("option").str.starts_with("threshold")).iter_rows(named=True):
        settings = found.stored.recipe.classifier | {"threshold": float(row["option"].partition("=")[2])}
        assert row["macro_f1"] == pytest.approx(refitted(settings))
    assert found.table["stage"].to_list() == ["candidates"] * 3 + ["threshold"] * 3 + ["dev"]
    assert chosen(found, "macro_f1")[-1] == pytest.approx(chosen(found, "macro_f1")[-2])


def test_each_language_gets_its_own_winner_which_is_fitted_on_train_and_dev(tmp_path, fits, cli):
    for name, seed in (("train", 0), ("dev", 1)):
        rows = toy.heat_rows(160, seed).with_columns(pl.concat_str("text", "lang", pl.lit(name), separator=" "))
        rows.vstack(rows.head(1).with_columns(lang=pl.lit("spa"))).write_csv(tmp_path / f"{name}.csv")
    (tmp_path / "task.toml").write_text("[task]\nmultilingual = true\ntargets.hostile = [0, 1]\n")
    candidates = '[{kind="lexical", longest=1, penalty=30}, {kind="lexical", name="german", languages=["de"]}]'
    result = cli(
        *("search", "mkj-search", "--task", tmp_path / "task.toml", "--set", f"search.candidates={candidates}"),
        *("--train", tmp_path / "train.csv", "--dev", tmp_path / "dev.csv", "-o", tmp_path / "model"),
    )
    assert result.code == 0, result.err
    assert "spa gets no model of its own" in result.err
    assert result.out.split()[:5] == ["language", "stage", "candidate", "option", "macro_f1"]
    model = hustings.load(tmp_path / "model").stored.classifier
    assert model.settings.languages == [["deu"], ["eng"], []]
    assert [member.settings.longest for member in model.members] == [5, 1, 1]
    endings = [{tuple(text.split()[-2:]) for text in fit["train"]} for fit in fits]
    assert endings[0] == {("deu", "train")}
    assert endings[-3] == {("deu", "train"), ("deu", "dev")}


def test_the_generalist_is_the_first_candidate_that_learnt_something():
    found = hustings.search(
        recipe(toy.HEAT, per_language=True, candidates=[{"threshold": 1e-9}, STRONG]), toy.heat_rows()
    )
    assert found.stored.classifier.members[-1].settings.longest == 4
    assert found.predict(["we fools vote"], lang="fra")["pred_hostile"].to_list() == [1]


def test_pandas_in_gives_pandas_tables():
    found = hustings.search(recipe(), toy.stance_rows().to_pandas())
    assert found.table.loc[0, "candidate"] == "lexical"


def test_each_member_of_the_chosen_model_learns_from_the_rows_that_it_won_with(fits):
    rows = toy.heat_rows(120)
    made = rows.with_columns(text=pl.col("text") + " made", fold_group="text", made_by=pl.lit("translation"))
    candidates = [{"languages": ["deu"], "data": "augmented"}, {"languages": ["eng"]}]
    hustings.search(recipe(toy.HEAT, per_language=True, candidates=candidates), pl.concat([rows, made], how="diagonal"))
    assert [any("made" in text for text in fit["train"]) for fit in fits[-2:]] == [True, False]


def test_prompts_are_compared_for_each_llm_and_no_call_is_made_twice(tmp_path, caplog):
    def script(call):
        answer = call.field("answer")
        right = "given" if "certainly" in answer or "never" in answer else "withheld"
        helped = call.model == "b" and "Labelled examples" in call.system
        return f"FINAL_LABEL: {right if helped or 'never' not in answer else 'withheld'}"

    rows, dev = toy.reply_rows(), toy.reply_rows(4, 1)
    with serving(script) as server:
        options = {"task": toy.REPLY, "llm": server.llm("a", "b"), "output": tmp_path / "model"}
        found = hustings.search("clac-prompts", rows, dev, **options)
        calls = len(server.calls)
        assert hustings.search("clac-prompts", rows, dev, **options).table.equals(found.table)
        assert len(server.calls) == calls <= 2 * (12 + 1) * 4
    assert chosen(found, "option")[::2][:2] == ["zero-shot context=false", "3 examples context=false"]
    assert chosen(found, "candidate")[-1] == server.llm("b")[0]
    assert "majority" in found.table["option"].to_list()
    assert "no held-out row has a speaker" in caplog.text


def test_one_budget_covers_all_the_trials():
    search = {"task": toy.STANCE, "classifier": {"kind": "judge"}, "search": {"folds": 30}}
    with serving(reading_cues) as server, pytest.raises(HustingsError, match="max-cost"):
        hustings.search(search, toy.stance_rows(), llm=server.llm("a"), price=(1e3, 0), max_cost=3)
    assert 3 < len(server.calls) < 90
