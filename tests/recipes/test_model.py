import json
from pathlib import Path

import polars as pl
import pytest
import toy
from polars.testing import assert_frame_equal

import hustings
from hustings import HustingsError


@pytest.fixture
def model():
    return hustings.fit("lexical", toy.stance_rows(), task=toy.STANCE)


@pytest.fixture
def folder(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_newer_format_gets_a_message_with_both_versions(folder):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(HustingsError, match=r"format 99.*format 1\b"):
        hustings.load(folder)


@pytest.mark.parametrize("name", ["weights.safetensors", "manifest.json"])
@pytest.mark.parametrize("damage", ["cut", "deleted"])
def test_a_damaged_folder_is_an_error(folder, name, damage):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    if damage == "deleted":
        (folder / name).unlink()
    with pytest.raises(HustingsError, match=r"[Cc]opy .* again|not a model folder"):
        hustings.load(folder)


@pytest.mark.parametrize("name", ["0/weights.safetensors", "0", "manifest.json", "0/.graph.data"])
def test_a_folder_cannot_link_to_anything_outside_itself(tmp_path, name):
    recipe = {"task": toy.STANCE, "classifier": {"kind": "vote", "members": [{"kind": "lexical"}] * 2}}
    hustings.fit(recipe, toy.stance_rows(), output=tmp_path / "model")
    (tmp_path / "model/0/.graph.data").touch()
    (tmp_path / "model" / name).rename(tmp_path / "elsewhere")
    (tmp_path / "model" / name).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(HustingsError, match=f"'{name}' links to something outside it"):
        hustings.load(tmp_path / "model")


def test_every_file_that_a_classifier_wrote_has_a_digest(model, tmp_path, monkeypatch):
    save = model.stored.classifier.save
    monkeypatch.setattr(model.stored.classifier, "save", lambda to: (to / "graph.onnx").write_text("a") and save(to))
    model.save(tmp_path)
    for added in (".DS_Store", "._graph.onnx", "LICENSE"):
        (tmp_path / added).touch()
    assert hustings.load(tmp_path).predict(["great"])["pred_stance"].item() == "favour"
    (tmp_path / "graph.onnx").write_text("b")
    with pytest.raises(HustingsError, match=r"'graph.onnx' changed"):
        hustings.load(tmp_path)
    (tmp_path / "other.onnx").touch()
    with pytest.raises(HustingsError, match=r"does not list 'other.onnx'"):
        hustings.load(tmp_path)


def test_a_folder_that_a_save_could_not_replace_is_refused_before_the_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HustingsError, match="the current one"):
        hustings.fit("lexical", "unread.csv", task=toy.STANCE, output=".")
    Path("file").touch()
    with pytest.raises(HustingsError, match="no folder that you may write to"):
        hustings.fit("lexical", "unread.csv", task=toy.STANCE, output="file/model")


def test_a_save_replaces_a_model_but_never_other_files(model, folder):
    (folder / "Thumbs.db").touch()
    model.save(folder)
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    with pytest.raises(HustingsError, match=r"'notes.txt'"):
        model.save(folder)
    assert contents(folder) == before


def test_a_folder_holds_no_training_text(folder):
    assert not any(word.encode() in b"".join(contents(folder).values()) for word in ("council", "awful"))


def test_a_fitted_model_refuses_another_task(folder):
    with pytest.raises(HustingsError, match="was fitted for the task"):
        hustings.load(folder, task=toy.HEAT)


def test_a_recipe_that_needs_fitting_says_so():
    with pytest.raises(HustingsError, match="fitted first"):
        hustings.load("lexical")


def test_a_model_saved_in_format_1_still_gives_its_scores(monkeypatch):
    # Never regenerate this folder: it stands for the models that users have saved.
    monkeypatch.chdir(Path(__file__).parent / "format-1")
    expected = pl.read_csv("expected.csv", schema_overrides={"note": pl.String})
    model = hustings.load("model", set={"members.0.members.0.backbone": "backbone"})
    assert_frame_equal(model.predict(expected.select("text", "language")), expected, abs_tol=1e-4)
