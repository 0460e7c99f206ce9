import json

import pytest
from scripted import completion, serving

import hustings

TEXT = "Q: Fares rose by 5 percent in May. Was that fair, and necessary?\nA: A secret answer."
BY_LLM = ["Was it fair that fares rose by 5 percent?", "Was it necessary that fares rose?"]


def test_the_reply_splits_the_turn_and_is_not_paid_for_twice(cli):
    with serving(lambda call: f"```json\n{json.dumps(BY_LLM)}\n```") as server:
        for _ in range(2):
            rows = cli("exchanges", "--llm", *server.llm("model"), stdin=TEXT).rows
            assert rows.select("exchange", "question", "answer").rows() == [
                ("1", q, "A secret answer.") for q in BY_LLM
            ]
    assert [json.loads(call.user) for call in server.calls] == [
        {"turn": "Fares rose by 5 percent in May. Was that fair, and necessary?"}
    ]


@pytest.mark.parametrize(
    "reply",
    [
        "I cannot help.",
        "[]",
        '[""]',
        '[{"question": "Was that fair?"}]',
        '["Was that fair?", "Should the minister resign over corruption?"]',
        '["Was it fair that fares rose by 50 percent?"]',
        '["Was that fair?\\u001b[2J"]',
        '["Was that fair?\\ud83d"]',
        json.dumps(["Was that fair? " * 40]),
        "[" * 5000 + "]" * 5000,
        completion(json.dumps(BY_LLM), finish="length"),
    ],
    ids=lambda reply: str(reply)[:30],
)
def test_an_unusable_reply_falls_back_to_the_rules_and_is_counted(reply, caplog):
    with serving(lambda call: reply) as server:
        rows = hustings.exchanges(TEXT, llm=server.llm("model")[0])
    assert rows["question"].to_list() == hustings.exchanges(TEXT)["question"].to_list()
    assert "unusable: 1 of 1 turns" in caplog.text
