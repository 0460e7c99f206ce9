import json
import sys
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


def test_a_folder_cannot_link_to_weights_outside_itself(folder, tmp_path):
    (folder / "weights.safetensors").rename(tmp_path / "elsewhere")
    (folder / "weights.safetensors").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(HustingsError, match="outside it"):
        hustings.load(folder)


def test_a_save_replaces_a_model_but_never_other_files(model, folder):
    model.save(folder)
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    with pytest.raises(HustingsError, match=r"'notes.txt'"):
        model.save(folder)
    assert contents(folder) == before


def test_a_failed_save_leaves_the_old_model(model, folder, monkeypatch):
    def disk_is_full(_):
        raise OSError("No space left on device")

    before = contents(folder.parent)
    monkeypatch.setattr(sys.modules["hustings.recipes.model"], "model_card", disk_is_full)
    with pytest.raises(OSError, match="No space"):
        model.save(folder)
    assert contents(folder.parent) == before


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
    assert_frame_equal(hustings.load("model").predict(expected.select("text", "language")), expected, abs_tol=1e-4)
