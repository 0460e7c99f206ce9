"""`predict` returns wherever it is called."""

import asyncio
import multiprocessing

import polars as pl
import pytest
import toy

import hustings

TEXTS = ["great plan", "awful tax", "the table"]
LABELS = ["favour", "against", "neutral"]


@pytest.fixture(scope="module")
def fitted():
    return hustings.fit("lexical", toy.stance_rows(), task=toy.STANCE)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_predict_returns_in_a_worker_forked_after_the_parent_has_predicted(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded, frame = hustings.load(tmp_path / "model"), pl.DataFrame({"id": [1, 2, 3], "text": TEXTS})
    expected = loaded.predict(frame)
    ours, theirs = multiprocessing.Pipe()

    def work():
        theirs.send(loaded.predict(frame).to_dict(as_series=False))
        theirs.send(fitted.predict(text for text in TEXTS)["pred_stance"].to_list())
        theirs.send(hustings.predict(tmp_path / "model", text=TEXTS[1])["pred_stance"].to_list())
        theirs.send(hustings.load(tmp_path / "model").predict(TEXTS)["pred_stance"].to_list())
        with pytest.raises(hustings.HustingsError) as mistake:
            loaded.predict([{"body": "a"}])
        theirs.send("no column 'text'" in str(mistake.value))

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    theirs.close()
    try:
        for answer in (expected.to_dict(as_series=False), LABELS, ["against"], LABELS, True):
            assert ours.poll(120), "the worker hangs"
            assert ours.recv() == answer
    finally:
        worker.kill()


def test_predict_returns_inside_a_running_event_loop(fitted):
    async def as_in_a_notebook():
        return fitted.predict(TEXTS)["pred_stance"].to_list()

    assert asyncio.run(as_in_a_notebook()) == LABELS
