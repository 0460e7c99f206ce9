"""Whatever a service sends becomes a reply that can be stored, and a label only where one was given."""

import json
from contextlib import closing

from hypothesis import example, given
from hypothesis import strategies as st

from hustings.classifiers.judge.labels import read_labels
from hustings.classifiers.kinds import build
from hustings.llm.replies import read_reply
from hustings.llm.requests import Request
from hustings.llm.services import Service
from hustings.llm.store import Store
from hustings.recipes.recipe import read_task

REQUEST = Request(Service.parse("ollama/model"), "system", "user")
PROMPT = build(read_task("clarity"), {"kind": "judge", "reasoning": "written"}).prompt
LABELS = PROMPT.task.targets["evasion"].labels

TEXT = st.lists(st.sampled_from(["a", "<think>", "</think>", "\n", "\0", "\ud83d", "🙂"])).map("".join)
ANY = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text"]), inner),
    max_leaves=3,
)


def table(**members):
    return st.fixed_dictionaries({}, optional=members)


MESSAGE = table(content=TEXT | ANY, reasoning=ANY, refusal=st.none() | TEXT)
CHOICES = st.lists(table(message=MESSAGE, finish_reason=st.sampled_from(["stop", "length", "error", None])), max_size=2)
PROSE = st.lists(st.sampled_from([*LABELS, "not", "LEANING:", "**", "> FINAL_LABEL: x", "\n", " so "])).map(" ".join)


@given(table(choices=CHOICES, model=TEXT, usage=table(prompt_tokens=st.integers(), total_tokens=st.integers())) | ANY)
@example({"choices": [{"message": {"content": "a"}}], "usage": {"completion_tokens": 2**70}})
def test_any_body_gives_a_reply_that_the_store_gives_back(tmp_path_factory, body):
    reply = read_reply(json.dumps(body), REQUEST)
    assert "</think>" not in reply.text
    with closing(Store(tmp_path_factory.getbasetemp() / "any.sqlite")) as store:
        store.put("digest", reply)
        assert store.get("digest") == reply


@given(PROSE, PROSE, st.sampled_from(LABELS), st.sampled_from(["{}: {}", "**{}:** {}.", "- `{}`:\n*{}*", "{}: <{}>"]))
def test_the_final_line_alone_gives_the_label(thought, prose, label, form):
    def codes(text):
        body = {"choices": [{"message": {"content": f"<think>FINAL_LABEL: Dodging\n{thought}</think>Hm. {text}"}}]}
        return read_labels(read_reply(json.dumps(body), REQUEST).text, PROMPT)

    assert codes(prose) is None
    assert codes(f"{prose}\n{form.format('FINAL_LABEL', label.upper())}")["evasion"] == LABELS.index(label)
