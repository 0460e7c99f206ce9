"""The page in real Chromium."""

import shutil

import polars as pl
import pytest

import hustings

MARKUP = [
    "<script>document.title = 'ran'</script>",
    "</script><script>document.title = 'ran'</script>",
    "<img src=missing.png onerror=\"document.title = 'ran'\"> &amp; <!-- {{ 7 * 7 }}",
    '"></option></select></style><b id="made">',
]
SCRIPTS = {"arb": "@someone صباح الخير يا أصدقاء", "hin": "आज मौसम अच्छा है", "deu": "Schöne Grüße aus der Küche"}
EXCHANGES = pl.DataFrame(
    {
        "exchange": [1, 1, 2, 3],
        "speaker": ["THE MINISTER"] * 3 + ["THE MAYOR"],
        "question": ["When?", "At what cost?", "Why?", "Where?"],
        "answer": ["In May.", "In May.", "Let me say this. " * 80 + "It’s the weather.", None],
        "clarity": ["Clear Reply", "Clear Reply", "Ambivalent", None],
        "pred_clarity": ["Clear Reply", "Ambivalent", "Ambivalent", None],
        "score_clarity_ambivalent": [0.05, 0.55, 0.8, None],
        "score_clarity_clear_non_reply": [0.04, 0.05, 0.1, None],
        "score_clarity_clear_reply": [0.91, 0.4, 0.1, None],
        "note": [None, None, "cut to fit", "empty text"],
    }
)
POSTS = pl.DataFrame(
    {
        "text": [*SCRIPTS.values(), "x" * 500, *(f"Post {number}" for number in range(246))],
        "lang": [*SCRIPTS, *["eng"] * 247],
        "date": ["2024-01-31", "2024-02-01"] * 125,
        "pred_polarization": [0, 1] * 125,
        "score_polarization": [0.25, 0.9] * 125,
    }
)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def opened(tab, tmp_path):
    """Opens a report. The test fails if the page logs anything or asks for anything but itself."""
    path, seen = tmp_path / "report.html", []
    listeners = {event: lambda what: seen.append(what) for event in ("console", "pageerror", "request")}
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_report(rows, *, width=1200, **options):
        hustings.report(rows, output=path, **options)
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(media="screen")
        tab.goto(path.as_uri())
        return tab

    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert [getattr(what, "url", what) for what in seen] == [path.as_uri()]


def listed(page):
    return page.locator(".item .text:visible").all_inner_texts()


def test_filters_narrow_the_exchanges_and_combine(opened):
    page = opened(EXCHANGES)
    assert listed(page) == ["When?", "At what cost?", "Why?", "Where?"]
    assert page.locator(".verdict").all_inner_texts() == [
        "Clear Reply 91%",
        "Ambivalent 55%",
        "Ambivalent 80%",
        "No label",
    ]
    for title, option, questions in [
        ("Speaker", "THE MAYOR", ["Where?"]),
        ("Speaker", "THE MINISTER", ["When?", "At what cost?", "Why?"]),
        ("Label", "Ambivalent", ["At what cost?", "Why?"]),
        ("Show only", "With a note", ["Why?"]),
        ("Show only", "Errors in clarity", ["At what cost?"]),
        ("Show only", "Confidence under 60%", ["At what cost?"]),
        ("Label", "No label", []),
    ]:
        page.get_by_label(title, exact=True).select_option(label=option)
        assert listed(page) == questions
    assert page.inner_text("#status") == "Matches: 0 of 4 questions."


def test_search_reads_answers_and_unfolds_a_long_one(opened):
    page = opened(EXCHANGES)
    folded = "() => [...document.querySelectorAll('.long')].some((one) => one.scrollHeight > 2 * one.clientHeight)"
    assert page.evaluate(folded)
    page.get_by_role("searchbox").fill("IT'S the  weather")
    page.keyboard.press("Enter")
    assert listed(page) == ["Why?"] and not page.evaluate(folded)
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Read all of it").click()
    assert len(listed(page)) == 4 and not page.evaluate(folded)


def test_posts_past_the_first_screenful_are_searched_and_can_be_shown(opened):
    page = opened(POSTS)
    assert len(listed(page)) == 200
    assert page.locator(".verdict").all_inner_texts()[:2] == ["No polarization 75%", "Polarization 90%"]
    for query, found in {"post 245": "Post 245", "kuche": SCRIPTS["deu"], "मौसम": SCRIPTS["hin"]}.items():
        page.get_by_role("searchbox").fill(query)
        assert listed(page) == [found]
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Show all").click()
    assert len(listed(page)) == 250
    page.get_by_label("Language", exact=True).select_option(label="Arabic (arb)")
    assert listed(page) == [SCRIPTS["arb"]]


def test_markup_stays_text_wherever_it_is(opened):
    rows = pl.DataFrame({"text": MARKUP, MARKUP[3]: MARKUP, "pred_stance": MARKUP, "note": MARKUP})
    page = opened(rows, by=MARKUP[3], title=MARKUP[1])
    assert listed(page) == MARKUP
    assert page.locator(".verdict").all_inner_texts() == MARKUP
    assert sorted(page.locator("tbody th").all_inner_texts()) == sorted(MARKUP)
    assert page.title() == page.inner_text("h1") == MARKUP[1]
    assert (page.locator("script").count(), page.locator("img, #made").count()) == (1, 0)


def test_the_policy_lets_no_other_script_run_and_nothing_load(browser, tmp_path):
    """Were markup ever to get in, the browser itself would refuse it."""
    (tmp_path / "beside.css").write_text("h1 { display: none }")
    added = f'{MARKUP[0]}<link rel="stylesheet" href="beside.css"></body>'
    (tmp_path / "report.html").write_text(hustings.report(EXCHANGES).replace("</body>", added), encoding="utf-8")
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.title() == "Were the questions answered?" and page.is_visible("h1")


def test_each_text_has_its_direction_and_language(opened):
    texts = opened(POSTS).locator(".text")
    found = texts.evaluate_all("(all) => all.slice(0, 3).map((one) => [getComputedStyle(one).direction, one.lang])")
    assert found == [["rtl", "ar"], ["ltr", "hi"], ["ltr", "de"]]


@pytest.mark.parametrize("rows", [EXCHANGES, POSTS], ids=["exchanges", "posts"])
def test_a_phone_does_not_scroll_sideways(opened, rows):
    page = opened(rows, width=360)
    page.locator("details").evaluate_all("(all) => all.forEach((one) => (one.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_bar_is_as_long_as_its_share(opened):
    page = opened(EXCHANGES)
    whole, *parts = page.locator("#overall .bar, #overall .bar i").evaluate_all(
        "(all) => all.map((one) => one.offsetWidth)"
    )
    assert [part / whole for part in parts] == pytest.approx([2 / 3, 1 / 3], abs=0.005)


def test_print_shows_the_folded_tables(opened):
    page = opened(POSTS)
    seen = "() => document.querySelector('details table').checkVisibility()"
    assert not page.evaluate(seen)
    page.emulate_media(media="print")
    assert page.evaluate(seen)
