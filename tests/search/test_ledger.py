import numpy as np
import pytest

from hustings import HustingsError
from hustings.core.scores import Scores
from hustings.search.ledger import Ledger

SCORES = Scores(
    {"racial/ethnic": np.array([[0.25, 0.75], [np.nan] * 2])}, {"racial/ethnic": np.array([1, -1])}, [""] * 2
)


def test_only_whole_trials_are_read_back(tmp_path):
    ledger = Ledger(tmp_path)
    for key in ("whole", "spoilt"):
        ledger.add(key, {}, SCORES)
    ledger.add("failed", {}, None, error="out of memory")
    (tmp_path / "scores/spoilt.safetensors").write_bytes(b"cut")
    with (tmp_path / "ledger.jsonl").open("a") as file:
        file.write('{"format": 1, "key": "kil')
    Ledger(tmp_path).add("later", {}, SCORES)
    again = Ledger(tmp_path)
    assert [key for key in ("whole", "spoilt", "failed", "later") if again.scores(key)] == ["whole", "later"]
    np.testing.assert_equal(vars(again.scores("whole")), vars(SCORES))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("ledger.jsonl", '{"format": 2}\n', "has format 2"),
        ("ledger.jsonl", "notes\n", "Line 1 .* is not a trial"),
        ("table.csv", "mine", "something else is there"),
    ],
)
def test_what_is_not_our_ledger_is_refused_and_left_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(HustingsError, match=message):
        Ledger(tmp_path)
    assert (tmp_path / name).read_text() == text
