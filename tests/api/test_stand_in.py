"""The commands return wherever they are called."""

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
def test_the_commands_return_in_a_worker_forked_after_the_parent_has_predicted(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded, frame = hustings.load(tmp_path / "model"), pl.DataFrame({"id": [1, 2, 3], "text": TEXTS})
    expected = loaded.predict(frame)
    labelled = loaded.predict(toy.stance_rows(12))
    sheet = hustings.sample(labelled, 12, task=toy.STANCE).with_columns(stance=pl.lit("favour"))

    def study():
        yield hustings.evaluate(labelled)
        yield hustings.sample(labelled, 5).rows()
        yield (shares := hustings.estimate(labelled, [sheet])), shares.notes
        yield hustings.exchanges("Q: Is it done?\nA: No.\n").rows()
        yield hustings.analyze("collapse", labelled).rows()
        yield hustings.report(labelled)[:15]

    results = list(study())
    ours, theirs = multiprocessing.Pipe()

    def work():
        theirs.send(loaded.predict(frame).to_dict(as_series=False))
        theirs.send(fitted.predict(text for text in TEXTS)["pred_stance"].to_list())
        theirs.send(hustings.predict(tmp_path / "model", text=TEXTS[1])["pred_stance"].to_list())
        theirs.send(hustings.load(tmp_path / "model").predict(TEXTS)["pred_stance"].to_list())
        with pytest.raises(hustings.HustingsError) as mistake:
            loaded.predict([{"body": "a"}])
        theirs.send("no column 'text'" in str(mistake.value))
        theirs.send(list(study()))
        with pytest.raises(hustings.HustingsError) as refusal:
            hustings.fit("lexical", labelled, task=toy.STANCE)
        theirs.send("spawn" in str(refusal.value))

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    theirs.close()
    try:
        for answer in (expected.to_dict(as_series=False), LABELS, ["against"], LABELS, True, results, True):
            assert ours.poll(120), "the worker hangs"
            assert ours.recv() == answer
    finally:
        worker.kill()


def test_predict_returns_inside_a_running_event_loop(fitted):
    async def as_in_a_notebook():
        return fitted.predict(TEXTS)["pred_stance"].to_list()

    assert asyncio.run(as_in_a_notebook()) == LABELS
