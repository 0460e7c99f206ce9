"""What the manual's prose names and links to exists."""

import re

import pytest
import reference
from pages import PAGES, ROOT, name_of, prose_of

import hustings
from hustings.api.analyze import ANALYSES
from hustings.cli import COMMANDS
from hustings.recipes.recipe import built_in_recipes

PAPERS = r"(?:clac|mkj|cse-uoi)[a-z0-9-]*"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    listed = set(re.findall(r"\]\(([\w-]+\.md)\)", prose_of(ROOT / "docs/README.md")))
    assert listed == {page.name for page in PAGES} - {"README.md"}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_commands_recipes_analyses_and_scripts_in_the_prose_exist(page):
    prose = prose_of(page)
    assert set(re.findall(r"`hustings ([a-z]+)", prose)) <= set(COMMANDS)
    assert set(re.findall(r"`hustings\.([a-z]+)\b", prose)) <= set(hustings.__all__)
    assert set(re.findall(rf"`(?:hustings \w+ )?({PAPERS})[` ]", prose)) <= set(built_in_recipes())
    assert set(re.findall(r"`(?:hustings )?analyze ([a-z]+)", prose)) <= set(ANALYSES)
    assert [path for path in re.findall(r"\b(?:benchmarks|tests)/\w+\.py", prose) if not (ROOT / path).exists()] == []


def test_every_recipe_of_a_paper_is_in_the_manual():
    named = set(re.findall(PAPERS, " ".join(map(prose_of, PAGES))))
    assert {name for name in built_in_recipes() if re.fullmatch(PAPERS, name)} <= named


def test_the_reference_has_the_commands_options_and_functions_of_the_code():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.rewritten(), "Run: python tests/reference.py"
