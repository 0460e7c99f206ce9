"""A model folder from someone else reads nothing outside itself, and the user's own load as they always did."""

import json
import shutil
from pathlib import Path

import pytest
import toy

import hustings
from hustings import HustingsError
from hustings.recipes import outside
from hustings.recipes.model import StoredModel

FORMAT_1 = Path(__file__).parent / "format-1"
BACKBONE = "classifier.members.0.members.0.backbone"


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    """Deleting this folder makes the machine someone else's."""
    monkeypatch.setattr(outside, "user_data_path", lambda _: tmp_path / "notes")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "notes"


def with_member(output):
    members = [{"kind": "model", "model": "member"}, {"kind": "lexical"}]
    recipe = {"task": toy.STANCE, "classifier": {"kind": "vote", "members": members}}
    return hustings.fit(recipe, toy.stance_rows(), output=output)


@pytest.fixture
def member():
    hustings.fit("lexical", toy.stance_rows(), task=toy.STANCE, output="member")


def sent(*, recipe=None, state=None, whole=None):
    """The manifest of the format-1 model, with changes to its encoder's settings and state."""
    manifest = json.loads((FORMAT_1 / "model/manifest.json").read_bytes())
    manifest["recipe"]["classifier"]["members"][0]["members"][0].update(recipe or {})
    manifest["state"]["members"][0]["members"][0].update(state or {})
    Path("sent").mkdir()
    Path("sent/manifest.json").write_text(json.dumps(manifest | (whole or {})))
    return "sent"


def test_a_member_that_the_user_named_is_found_from_anywhere_and_another_s_must_be_named(member, notes, monkeypatch):
    expected = with_member("model").predict(["great", "awful"])
    monkeypatch.chdir(notes.parent / "model")
    assert hustings.load(".").predict(["great", "awful"]).equals(expected)
    monkeypatch.chdir("..")
    shutil.rmtree(notes)
    with pytest.raises(HustingsError, match=r"outside it.*--set classifier.members.0.model=FOLDER"):
        hustings.load("model")
    Path("member").rename("copy")
    assert hustings.load("model", set=["members.0.model=copy"]).predict(["great", "awful"]).equals(expected)


def test_a_model_is_never_saved_over_its_member(member):
    before = Path("member/manifest.json").read_bytes()
    with pytest.raises(HustingsError, match="is a member of this model"):
        with_member("./member/../member")
    assert Path("member/manifest.json").read_bytes() == before


@pytest.mark.parametrize("where", ["recipe", "state"])
@pytest.mark.parametrize("path", ["{here}/private", "../private", "~/private", "private", "C:\\private"])
def test_a_backbone_on_disk_must_be_named_by_the_user(tmp_path, where, path):
    Path("private").mkdir()
    with pytest.raises(HustingsError, match=f"outside it.*--set {BACKBONE}=FOLDER"):
        StoredModel.open(sent(**{where: {"backbone": path.format(here=tmp_path)}}))


def test_the_backbone_that_the_user_names_is_the_one_that_is_read(tmp_path, monkeypatch):
    def find(name, revision):
        raise HustingsError(f"Asked for {name}.")

    monkeypatch.setattr("hustings.classifiers.encoder.backbone.Backbone.find", find)
    shutil.copytree(
        FORMAT_1 / "model", sent(state={"backbone": "/theirs"}), dirs_exist_ok=True, ignore=lambda *_: ["manifest.json"]
    )
    with pytest.raises(HustingsError, match=r"Asked for \./mine"):
        hustings.load("sent", set={BACKBONE: "./mine"}).predict(["great"], lang="en")


def test_a_backbone_that_the_user_has_saved_a_model_on_needs_no_word(tmp_path):
    path = str(tmp_path / "mine")
    outside.remember_outside_paths({"kind": "encoder", "backbone": path}, {})
    assert StoredModel.open(sent(recipe={"backbone": path}, state={"backbone": path})).fitting.rows


def test_a_revision_is_no_path():
    with pytest.raises(HustingsError, match="which is no revision"):
        StoredModel.open(sent(state={"backbone": "org/name", "revision": "../../private"}))


def test_a_manifest_s_recipe_is_no_path():
    Path("private.toml").write_text(hustings.recipes("lexical"))
    with pytest.raises(HustingsError, match="its manifest lacks 'recipe'"):
        StoredModel.open(sent(whole={"recipe": "private.toml"}))


@pytest.mark.parametrize(
    ("task", "classifier", "message"),
    [
        ({"name": "member"}, {"kind": "model"}, "no built-in model 'member'"),
        ({}, {"kind": "vote", "each": {"kind": "model", "model": "member"}, "members": [{}, {}]}, "outside it"),
    ],
)
def test_a_member_is_not_reached_by_another_way(member, task, classifier, message):
    with pytest.raises(HustingsError, match=message):
        StoredModel.open(sent(whole={"recipe": {"task": toy.STANCE | task, "classifier": classifier}}))
