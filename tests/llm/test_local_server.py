"""End to end against a real server. This proves the protocol, not the accuracy; with_local_server.py starts one."""

import json
import os

import polars as pl
import pytest

import hustings

URL = os.environ.get("HUSTINGS_LLM_URL")
MODEL = os.environ.get("HUSTINGS_LLM_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
pytestmark = pytest.mark.skipif(not URL, reason="HUSTINGS_LLM_URL does not give the base URL of a running server")

TASK = {"targets": {"mood": ["happy", "sad"]}}
POSTS = pl.DataFrame({"text": ["What a lovely day!", "I miss my old dog so much."]})


def test_real_replies_are_read_counted_and_stored(tmp_path):
    judge = {"kind": "judge", "max_tokens": 24, "temperatures": [0.0]}

    def run():
        out = tmp_path / "out.csv"
        hustings.predict({"task": TASK, "classifier": judge}, POSTS, output=out, llm=f"{MODEL}@{URL}", concurrency=2)
        [usage] = json.loads((tmp_path / "out.csv.run.json").read_bytes())["judges"]["usage"]
        return pl.read_csv(out), usage

    (first, paid), (second, stored) = run(), run()
    replies = hustings.analyze("reasoning", tmp_path / "out.csv")
    print(replies.select("model", "pred_mood", "fault", "reply").rows(), paid)
    assert (paid["calls"], stored["calls"], stored["stored"], sum(paid["models"].values())) == (2, 0, 2, 2)
    assert 0 < paid["output_tokens"] <= 2 * 24 < paid["input_tokens"]
    assert set(paid["failures"]) <= {"reply cut short", "unreadable reply"}
    assert (replies["reply"].str.len_chars() > 0).all()
    assert first["pred_mood"].is_null().to_list() == replies["fault"].is_not_null().to_list()
    assert first.equals(second)


def test_a_reply_that_the_token_limit_cuts_abstains():
    judge = {"kind": "judge", "reasoning": "written", "max_tokens": 1}
    out = hustings.predict({"task": TASK, "classifier": judge}, POSTS.head(1), llm=f"{MODEL}@{URL}")
    assert out.select("pred_mood", "note").row(0) == (None, "the judge: reply cut short; the judge: no usable sample")
