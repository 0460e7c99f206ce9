import polars as pl
import pytest
import toy
from polars.testing import assert_frame_equal
from scripted import completion, serving

import hustings
from hustings import HustingsError
from hustings.core.scores import Scores

ROWS = pl.concat([toy.stance_rows(20, seed=1), pl.DataFrame({"text": [""], "stance": ["neutral"]})])


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    hustings.fit({"task": toy.STANCE, "classifier": {"kind": "lexical"}}, toy.stance_rows(), output=folder)
    return folder


@pytest.fixture
def server():
    with serving(lambda call: "FINAL_LABEL: against") as server:
        yield server


def cascade(local, server, **limits):
    return hustings.load("cascade", task=toy.STANCE, set={"members.0.model": str(local), **limits}, llm=server.llm("a"))


@pytest.mark.parametrize(
    ("limits", "count"), [({}, 4), ({"share": 0.35}, 7), ({"budget": 9}, 9), ({"share": 0.5, "budget": 2}, 2)]
)
def test_the_judge_gets_the_least_certain_rows_up_to_the_limit(local, server, limits, count):
    out, alone = cascade(local, server, **limits).predict(ROWS), hustings.predict(local, ROWS)
    certainty = pl.Series([row.get(f"score_stance_{row['pred_stance']}") for row in alone.iter_rows(named=True)])
    judged, kept = out["labelled_by"] == "judge", out["labelled_by"] == "model"
    assert (judged.sum(), len(server.calls), kept.sum(), out["labelled_by"][-1]) == (count, count, 20 - count, None)
    assert certainty.filter(judged).max() <= certainty.filter(kept).min()
    assert set(out.filter(judged)["pred_stance"]) == {"against"}
    assert_frame_equal(out.filter(kept).drop("labelled_by"), alone.filter(kept))


def streamed(classifier, size):
    chunks = list(classifier.stream(ROWS.iter_slices(size)))
    assert_frame_equal(pl.concat(chunk for chunk, _ in chunks), ROWS)
    return Scores.concat([scores for _, scores in chunks]).columns(classifier.task)


def test_the_budget_is_the_whole_runs_whatever_the_chunks(local, server):
    classifier = cascade(local, server).stored.classifier
    assert_frame_equal(streamed(classifier, 2), classifier.score(ROWS).columns(classifier.task))
    assert len(server.calls) == 4


def test_it_is_the_whole_runs_inside_a_stack_too():
    inner = {"kind": "cascade", "budget": 3, "members": [{"kind": "lexical", "penalty": 2.0}, {"kind": "lexical"}]}
    stack = hustings.fit({"task": toy.STANCE, "classifier": {"kind": "stack", "members": [inner]}}, toy.stance_rows())
    assert_frame_equal(streamed(stack.stored.classifier, 2), streamed(stack.stored.classifier, 100))


def test_where_the_judge_fails_the_local_label_stands_with_a_note(local, server):
    server.script = lambda call: completion(None, refusal="No.")
    out = cascade(local, server).predict(ROWS.head(20))
    assert out["pred_stance"].equals(hustings.predict(local, ROWS.head(20))["pred_stance"])
    assert set(out["labelled_by"]) == {"model"}
    assert out["note"].drop_nulls().to_list() == ["the judge: refused; the judge: no usable sample"] * 4


def test_a_model_for_another_task_is_refused(local):
    with pytest.raises(HustingsError, match="for another task"):
        hustings.load("cascade", set={"members.0.model": str(local)})
