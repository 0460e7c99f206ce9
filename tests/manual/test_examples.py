"""The manual's examples. docs/contributing.md says how each kind of block is treated."""

import ast
import re
import runpy
import sys
import tomllib
from pathlib import Path

import pytest
import reference
from pages import PAGES, ROOT, blocks_of, name_of

import hustings
from hustings.augment.method import METHODS, build_method
from hustings.classifiers.encoder.backbone import Backbone
from hustings.classifiers.kinds import build
from hustings.recipes import model as models
from hustings.recipes.recipe import read_recipe
from hustings.search.settings import SearchSettings

# These prepare a shell or a cluster, which a test has no use for.
SETTING_UP = re.compile(r"(source|export|cd|git clone|python3? -m venv|ray (start|stop))\b|\w+=")
NAMES_AN_ENCODER = re.compile(r"""(predict|load)[ (]["']?(clarity|polarization|cascade)(?![\w-])""")
RUNNABLE = [page for page in PAGES if any(block.runs and block.language for block in blocks_of(page))]
WITH_ENCODERS = [p for p in PAGES if any(b.runs and NAMES_AN_ENCODER.search(b.text) for b in blocks_of(p))]


def run_page(page, cli, monkeypatch):
    names = {}
    for block in (block for block in blocks_of(page) if block.runs):
        if block.language == "python":
            exec(compile(block.text, name_of(page), "exec"), names)
        for words, shown in block.commands():
            words = [str(path) for word in words for path in (sorted(Path().glob(word)) if "*" in word else [word])]
            if words[0] == "hustings":
                done = cli(*words[1:])
                assert done.code == 0, f"{' '.join(words)}\n{done.err}"
                assert all(line in done.out + done.err for line in shown), done.out + done.err
            elif words[0] == "python" and words[1].startswith("examples/"):
                monkeypatch.setattr(sys, "argv", words[1:])
                runpy.run_path(words[1], run_name="__main__")


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder, real = tmp_path_factory.mktemp("models") / "clarity", models.built_in_models()
    hustings.fit("lexical", ROOT / "examples/labelled/exchanges.csv", task="clarity", output=folder)
    return real | {"clarity": folder, "polarization": real["polarization-fast"]}


@pytest.mark.parametrize("page", RUNNABLE, ids=name_of)
def test_a_page_runs_with_stand_ins(page, checkout, stand_ins, cli, monkeypatch):
    monkeypatch.setattr(models, "built_in_models", lambda: stand_ins)
    monkeypatch.setattr(Backbone, "find", lambda name, *_: pytest.fail(f"A block that runs would download {name}."))
    run_page(page, cli, monkeypatch)


@pytest.mark.parametrize("page", WITH_ENCODERS, ids=name_of)
def test_a_page_runs_with_the_real_encoders(page, checkout, cli, monkeypatch):
    run_page(page, cli, monkeypatch)


def check_recipe(source, **options):
    recipe = read_recipe(source, **options)
    # A member that is a model folder would have to be fitted first.
    if not any("model" in member for member in recipe.classifier.get("members", ())):
        (build_method if recipe.classifier["kind"] in METHODS else build)(recipe.task, recipe.classifier)
    SearchSettings.parse(recipe.search, where="search")


def check_hustings(name, arguments, written):
    """`written` has the outputs of the page's earlier commands, which may be models. So is a name like my-model."""
    given = reference.command(name).make_context(name, list(arguments)).params
    source = given.get("model") or given.get("recipe")
    if source and source not in written and not source.endswith("-model"):
        check_recipe(source, task=given.get("task"), overrides=given.get("set") or ())
    written.add(str(given.get("output")))


def check_command(words, written):
    line = " ".join(words)
    if words[0] == "hustings":
        check_hustings(words[1], words[2:], written)
    elif words[0] == "make":
        targets = re.findall(r"(?m)^([\w%-]+):", (ROOT / "Makefile").read_text(encoding="utf-8"))
        assert any(re.fullmatch(target.replace("%", ".+"), words[1]) for target in targets), line
    elif "pip install" in line:
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        extras = {extra for listed in re.findall(r"\[(.+?)\]", line) for extra in listed.split(",")}
        assert extras <= project["optional-dependencies"].keys(), line
    elif not SETTING_UP.match(line):
        assert words[0] == "python", f"There is no rule for this command: {line}"
        script = (ROOT / words[1]).read_text(encoding="utf-8")
        assert all(f'"{word}"' in script for word in words if word.startswith("--")), line


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=name_of)
def test_every_block_parses_even_if_it_is_not_run(page, checkout):
    written = set()
    for block in blocks_of(page):
        assert block.language in ("", "sh", "console", "python", "toml")
        for words, _ in block.commands():
            check_command(words, written)
        if block.language == "toml":
            check_recipe({"task": "polarization"} | tomllib.loads(block.text))
        if block.language == "python":
            ast.parse(block.text)
            assert set(re.findall(r"\bhustings\.(\w+)", block.text)) <= set(hustings.__all__)
