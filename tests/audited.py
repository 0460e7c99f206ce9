"""Invented predictions whose true labels are known, and a coder who fills in sheets with them."""

import numpy as np
import polars as pl

CLARITY = ["Ambivalent", "Clear Non-Reply", "Clear Reply"]
EVASION = ["Dodging", "Claims ignorance", "Explicit"]


def posts(count=2000, *, seed=0, share=0.3, hits=0.8, alarms=0.15):
    """`polarization` and `political` are the true labels."""
    random = np.random.default_rng(seed)
    true = random.random(count) < share
    flagged = random.random(count) < np.where(true, hits, alarms)
    political = random.random(count) < 0.5
    return pl.DataFrame(
        {
            "id": [f"{index:05}" for index in range(count)],
            "text": [f"post number {index}" for index in range(count)],
            "lang": np.where(np.arange(count) % 4, "eng", "deu"),
            "date": [f"2024-{1 + index * 12 // count:02}-15" for index in range(count)],
            "polarization": true.astype(int),
            "political": (true & political).astype(int),
            "pred_polarization": flagged.astype(int),
            "pred_political": (flagged & political).astype(int),
            "score_polarization": 0.5 + np.where(flagged, 0.5, -0.5) * random.random(count),
        }
    )


def answers(transcripts=12, *, seed=0):
    """Each transcript has ten exchanges with one question, and five with three. `clarity` and `evasion` are true."""
    random = np.random.default_rng(seed)
    exchange = np.tile(np.repeat(np.arange(15), [1] * 10 + [3] * 5), transcripts)
    true = np.where(exchange < 10, random.choice(3, len(exchange), p=[0.2, 0.1, 0.7]), 0)
    predicted = np.where(random.random(len(true)) < 0.75, true, random.integers(3, size=len(true)))
    source = np.repeat(np.arange(transcripts), 25)
    return pl.DataFrame(
        {
            "source": [f"briefing {number:02}" for number in source],
            "exchange": exchange,
            "speaker": np.where(source % 2, "THE MINISTER", "THE MAYOR"),
            "question": [f"Question {index}?" for index in range(len(true))],
            "answer": [f"Answer {number} of {one}." for number, one in zip(exchange, source, strict=True)],
            "clarity": np.take(CLARITY, true),
            "evasion": np.take(EVASION, true),
            "pred_clarity": np.take(CLARITY, predicted),
            "pred_evasion": np.take(EVASION, predicted),
        }
    )


def coded(sheet, rows, *targets):
    on = "question" if "question" in sheet.columns else "text"
    return sheet.with_columns(pl.col(on).replace_strict(rows[on], rows[name]).alias(name) for name in targets)


def record(records, target, label="1", group=None, versus=None):
    wanted = (target, label, group, versus)
    (found,) = (r for r in records if (r["target"], r["label"], r["group"], r.get("versus")) == wanted)
    return found
