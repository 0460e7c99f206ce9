"""`predict` with judges, from the command line to a scripted service and back."""

import json
import signal
import subprocess
import sys
import threading
import tracemalloc
from functools import partial

import polars as pl
import pytest
import toy
from scripted import NUMBERED, Http, as_the_row_says, completion, reading_cues, scripted_rows, serving

import hustings
from hustings import HustingsError
from hustings.recipes.recipe import built_in_recipes


@pytest.fixture
def server():
    with serving(as_the_row_says) as server:
        yield server


def options(server, *models):
    return [part for name in server.llm(*models) for part in ("--llm", name)]


def test_cse_uoi_sends_the_papers_samples_and_records_the_run(server, cli, tmp_path):
    scripted_rows("a=Explicit b=fail", "a=Dodging b=Explicit").write_csv(tmp_path / "rows.csv")
    done = cli("predict", "cse-uoi", tmp_path / "rows.csv", "-o", tmp_path / "out.csv", *options(server, "a", "b"))
    assert pl.read_csv(tmp_path / "out.csv")["pred_clarity"].to_list() == ["Clear Reply", "Ambivalent"]
    sent = sorted((call.model, call.body["temperature"], call.body.get("reasoning_effort")) for call in server.calls)
    assert sent == [("a", 0.3, None)] * 2 + [("a", 0.5, None)] * 8 + [("b", 1.0, "high")] * 10
    assert f"b@{server.url}: 10 calls" in done.err
    assert "Failures: reply cut short 5." in done.err
    usage = json.loads((tmp_path / "out.csv.run.json").read_bytes())["judges"]["usage"]
    assert [(one["calls"], one["models"], one["failures"]) for one in usage] == [
        (10, {"a": 10}, {}),
        (10, {"b": 5}, {"reply cut short": 5}),
    ]
    assert usage[0]["input_tokens"] > usage[0]["output_tokens"] > 0


def test_a_changed_weight_or_threshold_makes_no_call(server):
    rows, llm = scripted_rows("a=Explicit b=Dodging"), server.llm("a", "b")
    changes = ({}, {"weights": [5, 6]}, {"gate.threshold": 3})
    labels = [hustings.predict("cse-uoi", rows, llm=llm, set=change)["pred_clarity"][0] for change in changes]
    assert labels == ["Clear Reply", "Ambivalent", "Clear Reply"]
    assert len(server.calls) == 10


def test_an_empty_cut_or_unreadable_reply_never_becomes_a_label(server, cli, tmp_path):
    scripted_rows("a=fail", "a=Inexplicit", "a=Explicit").write_csv(tmp_path / "rows.csv")
    done = cli("predict", "judge", tmp_path / "rows.csv", *options(server, "a"))
    assert done.rows.select("pred_evasion", "note").rows() == [
        (None, "the judge: reply cut short; the judge: no usable sample"),
        (None, "the judge: unreadable reply; the judge: no usable sample"),
        ("Explicit", None),
    ]
    assert "unreadable reply 1" in done.err


def test_a_bad_key_stops_with_its_cause_and_leaves_no_output(server, cli, tmp_path):
    server.script = lambda call: Http(401, {"error": {"message": "Incorrect key"}})
    done = cli(
        "predict", "polarization-judge", "--text", "Hi", "--lang", "en", "-o", tmp_path / "o.csv", *options(server, "a")
    )
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert "refused the key (HTTP 401: 'Incorrect key')" in done.err


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_run_killed_half_way_finishes_with_only_the_missing_calls(server, cli, tmp_path, how):
    scripted_rows(*["a=Dodging"] * 12).write_csv(tmp_path / "rows.csv")
    command = ["predict", "judge", str(tmp_path / "rows.csv"), "--concurrency", "1", *options(server, "a")]
    half_way, killed = threading.Event(), threading.Event()

    def script(call):
        if len(server.calls) == 7:
            half_way.set()
            killed.wait(60)
        return as_the_row_says(call)

    server.script = script
    # A test run in the background would pass on that it ignores Ctrl-C.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([sys.executable, "-m", "hustings", *command], preexec_fn=heeding) as process:
        half_way.wait(60)
        process.send_signal(getattr(signal, how))
        assert process.wait(30) != 0
    killed.set()
    assert cli(*command).rows["pred_evasion"].to_list() == ["Dodging"] * 12
    assert [call.field("question") for call in server.calls[7:]] == [f"Question {n}?" for n in range(6, 12)]


def test_a_dry_run_shows_the_prompt_and_the_cost_of_what_is_missing(server, cli, tmp_path):
    rows, llm = scripted_rows("a=Explicit b=Dodging", "Second."), server.llm("a", "b")
    hustings.predict("cse-uoi", rows.head(1), llm=llm)
    plan = hustings.predict("cse-uoi", rows, llm=llm, dry_run=True, price=(2, 10))
    assert (plan["calls"], plan["stored"], plan["prompt"]["user"]) == (10, 10, server.calls[0].user)
    assert plan["cost"] == pytest.approx((2 * plan["input_tokens"] + 10 * plan["output_tokens"]) / 1e6)
    done = cli("predict", "cse-uoi", "--question", "Why?", "--answer", "No.", "--dry-run", "-o", tmp_path / "out.csv")
    assert "<answer>No.</answer>" in done.out
    assert "At most 10 calls" in done.out
    assert (len(server.calls), list(tmp_path.iterdir())) == (10, [])


@pytest.mark.parametrize(
    "name",
    [name for name in built_in_recipes() if "judge" in hustings.recipes(name) and name.startswith(("clac", "cse"))],
)
def test_the_papers_prompts_fit_the_real_rows(name, data):
    rows = pl.read_parquet(data / "qevasion" / "train.parquet").gather_every(8)
    plan = hustings.predict(name, rows.head(1), train=rows, dry_run=True)
    assert " ".join(rows["interview_answer"][0].split()) in plan["prompt"]["user"]


@pytest.mark.parametrize(("recipe", "judges", "calls"), [("cse-uoi", 2, 5), ("clac-panel", 3, 3)])
def test_the_papers_recipes_run_on_a_users_own_task(server, cli, tmp_path, recipe, judges, calls):
    server.script = reading_cues
    (tmp_path / "task.toml").write_text('[task]\ntargets.stance = ["neutral", "favour", "against"]')
    toy.stance_rows().write_csv(tmp_path / "train.csv")
    toy.stance_rows(3, seed=1).rename({"text": "body"}).write_csv(tmp_path / "rows.csv")
    own = ["--task", tmp_path / "task.toml", "--train", tmp_path / "train.csv", "--column", "text=body"]
    done = cli("predict", recipe, tmp_path / "rows.csv", *own, *options(server, *"a" * judges))
    assert done.rows["pred_stance"].to_list() == done.rows["stance"].to_list()
    assert len(server.calls) == 3 * calls
    assert ("not gated" in done.err) == (recipe == "cse-uoi")


def test_a_judge_can_stop_sampling_once_its_label_is_settled(server):
    rows = scripted_rows(
        "a=Dodging", "a=Dodging,Explicit,Dodging,Dodging", "a=Dodging,Explicit,Explicit,Dodging,Explicit"
    )
    settings = {"samples": 5, "temperatures": NUMBERED["members.0.temperatures"], "skip": True}
    out = hustings.predict("judge", rows, llm=server.llm("a"), set=settings)
    assert out["pred_evasion"].to_list() == ["Dodging", "Dodging", "Explicit"]
    assert len(server.calls) == 3 + 4 + 5


@pytest.mark.parametrize(
    ("recipe", "given", "message"),
    [
        ("cse-uoi", {}, "Expected --llm 2 times.*found 1"),
        ("judge", {"llm": ()}, "Expected --llm 1 time"),
        ("clac-few-shot", {}, "--train FILE.*--set examples=0"),
        ("judge", {"set": {"speaker": True}}, "'speaker', but that is missing or empty in every row.*speaker=false"),
        ("judge", {"max_cost": 1}, "needs the prices"),
        ("judge", {"price": "cheap"}, "IN,OUT"),
        ("judge", {"concurrency": 0}, "--concurrency from 1"),
        ("lexical", {}, "has no judge"),
    ],
)
def test_a_mistake_is_found_before_any_call(server, recipe, given, message):
    with pytest.raises(HustingsError, match=message):
        hustings.predict(recipe, scripted_rows("a=Dodging", speaker=[" "]), **{"llm": server.llm("a"), **given})
    assert not server.calls


@pytest.mark.parametrize("key", ["llm", "base_url", "model"])
def test_a_recipe_cannot_name_a_service(server, key):
    with pytest.raises(HustingsError, match=f"unknown key '{key}'"):
        hustings.load({"task": "clarity", "classifier": {"kind": "judge", key: server.llm("a")[0]}})


def test_a_model_folder_holds_neither_the_service_nor_the_examples(server, tmp_path):
    server.script, train = reading_cues, toy.stance_rows()
    recipe = {"task": toy.STANCE, "classifier": {"kind": "judge", "examples": 3}}
    hustings.fit(recipe, train, llm=server.llm("a"), output=tmp_path)
    saved = "".join(path.read_text() for path in tmp_path.iterdir())
    assert not any(text in saved for text in (server.url, *train["text"]))
    with pytest.raises(HustingsError, match="Expected --llm"):
        hustings.load(tmp_path).predict(["great"])
    model = hustings.load(tmp_path, llm=server.llm("a"), train=train)
    out = model.predict([model.stored.classifier.prompt.examples[0]["text"], "great"])
    assert out["note"].to_list() == ["this row is one of the prompt's examples", None]


def test_memory_does_not_grow_with_the_replies_text(server):
    reply = Http(200, json.dumps(completion("." * 200_000 + "\nFINAL_LABEL: Dodging").body))
    server.script = lambda call: reply
    model = hustings.load("judge", llm=server.llm("a"))
    model.predict(scripted_rows("Loads the libraries."))
    tracemalloc.start()
    out = model.predict(scripted_rows(*["No."] * 60), concurrency=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(out["pred_evasion"]) == {"Dodging"}
    assert peak < 60 * 200_000 / 2
