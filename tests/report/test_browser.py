"""The page as Chromium shows it."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from opharness.wording import MODELLED
from tests.report.runs import HOSTILE, RERUN

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def show(browser):
    """Opens a report, and fails if it raises, opens a dialog or asks for any other file."""
    page = browser.new_page(viewport={"width": 1200, "height": 800}, offline=True)
    page.set_default_timeout(120_000)
    troubles, requests = [], []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    def show(path):
        page.goto(path.as_uri())
        return page

    yield show
    assert not troubles
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    page.close()


def column(page, section, number):
    rows = page.locator(f"{section} table").first.locator("tbody tr:visible")
    return [
        text.split("\n")[0] for text in rows.locator(f"td:nth-child({number})").all_inner_texts()
    ]


def test_the_verdict_comes_first_and_every_part_follows(show, eventful):
    page = show(eventful)
    assert page.inner_text("main > section:first-child h1") == "2 ops: 1 newly failing, 1 slower"
    sections = page.eval_on_selector_all("section", "all => all.map(one => '#' + one.id)")
    assert sections[:7] == [
        "#verdict",
        "#slowdowns",
        "#ops",
        "#failures",
        "#timings",
        "#allowance",
        "#trends",
    ]
    assert page.eval_on_selector_all("nav a", "all => all.map(one => one.hash)") == sections
    assert column(page, "#ops", 2) == ["2 failed", "16 passed"]
    best = page.locator("#timings table").nth(1).locator("td:nth-child(4)").all_inner_texts()
    assert best == ["100\nfaster, but fails a case: 8"] * 2 + ["8"] * 2
    assert "commit 000000009" in page.text_content("#trends svg")


def test_a_failure_has_its_map_and_a_command_to_copy(show, eventful):
    page = show(eventful)
    assert page.eval_on_selector(
        "#failures img", "one => [one.naturalWidth, one.naturalHeight]"
    ) == [3, 2]
    page.click("#failures .copy")
    assert page.evaluate("getSelection().toString()") == RERUN


def test_every_plot_says_that_it_is_simulated(show, eventful):
    page = show(eventful)
    timed = page.locator("#timings svg, #trends svg").all_text_contents()
    assert len(timed) >= 6
    assert all(MODELLED in text for text in timed)
    assert all("simulated" in text for text in page.locator("figure").all_text_contents())


def test_tables_sort_by_value_and_filter_by_words(show, eventful):
    page = show(eventful)
    header = page.locator("#timings th", has_text="Time").first
    header.click()
    ascending = column(page, "#timings", 2)
    assert (ascending[0], ascending[-1]) == ("10 µs", "7.2 ms")
    header.click()
    assert column(page, "#timings", 2) == ascending[::-1]
    page.locator("#timings input").first.fill("MATMUL bd8")
    assert column(page, "#timings", 2) == ["1.2 ms", "12 µs"]
    assert page.inner_text("#timings .tools span") == "2 of 12 rows"


@pytest.mark.parametrize("name", ["eventful", "hostile"])
def test_nothing_is_wider_than_the_window(show, request, name):
    page = show(request.getfixturevalue(name))
    too_wide = (
        "all => all.filter(one => one.scrollWidth > one.clientWidth).map(one => one.innerText)"
    )
    assert page.eval_on_selector_all("html, .scroll, .finding", too_wide) == []


def test_users_text_stays_text(show, hostile):
    page = show(hostile)
    assert page.text_content("#ops td") == HOSTILE
    assert page.locator("img:not([src^='data:'])").count() == 0
    assert "_=1+$\\frac{$ 加法 | </svg>" in page.text_content("#timings svg")
