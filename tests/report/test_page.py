"""The page in Chromium, under its own content security policy."""

import json
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import perspray


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("this needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def open_page(browser, hostile_run):
    """Opens a page, which must raise no error and ask for no other file."""
    problems, contexts = [], []

    def opened(path=hostile_run.folder / "report.html", **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert problems == []


def shown_counts(page):
    """Each cell's count and total, as [validation, test] for each row."""
    cells = page.locator("#threshold .share").all_text_contents()
    counts = [tuple(map(int, re.findall(r"\d+", cell)[-2:])) or (0, 0) for cell in cells]
    return counts[::2], counts[1::2]


def test_the_slider_shows_what_the_command_does_at_each_threshold(open_page, hostile_run):
    page = open_page()
    slider, start = page.get_by_label("Threshold"), shown_counts(page)
    seen = []
    for key in None, "Home", "PageUp", "PageUp", "PageUp", "ArrowRight", "End":
        if key:
            slider.press(key)
        value = float(page.locator("code .value").text_content())
        result = perspray.threshold(hostile_run, value=value if key else None)
        validation, test = (
            [*zip(rows["count"], rows["total"], strict=True)] for _, rows in result.scores.groupby("split", sort=False)
        )
        groups = [*zip(result.groups["count"], result.groups["total"], strict=True)]
        assert groups and shown_counts(page)[1] == test + groups and shown_counts(page)[0][:3] == validation
        seen.append(value)
    assert seen[1:] == sorted(set(seen[1:])) and (seen[1], seen[-1]) == (0, 1)
    assert page.locator(".sentence").text_content().endswith("It flags nothing.")
    page.get_by_role("button", name="Reset").click()
    assert shown_counts(page) == start


def test_without_scripts_it_shows_the_models_own_figures(open_page):
    page = open_page(java_script_enabled=False)
    assert page.get_by_label("Threshold").is_disabled() and shown_counts(page) == shown_counts(open_page())


def test_the_annotators_sort_by_a_column_in_both_directions(open_page):
    page = open_page()
    for falling in False, True:
        page.locator("#annotators").get_by_role("button", name="strictness").click()
        values = list(map(float, page.locator("#annotators td:nth-child(4)").all_text_contents()))
        assert len(values) == 12 and values == sorted(values, reverse=falling)


def test_in_a_crowd_sorting_and_searching_reach_the_rows_that_are_not_shown(
    open_page, hostile_run, cli, tmp_path, monkeypatch
):
    def strictness(page):
        return list(map(float, page.locator("#annotators tr:visible td:nth-child(4)").all_text_contents()))

    of_all = strictness(open_page())
    monkeypatch.setattr("perspray.report.annotators._ROWS_SHOWN", 3)
    run = shutil.copytree(hostile_run.folder, tmp_path / "run")
    assert cli("report", run)[0] == 0
    page = open_page(run / "report.html")
    assert strictness(page) == of_all[:3]
    for falling in False, True:
        page.locator("#annotators").get_by_role("button", name="strictness").click()
        assert strictness(page) == sorted(of_all, reverse=falling)[:3]
    page.get_by_role("button", name="Show more").click()
    assert strictness(page) == sorted(of_all, reverse=True)[:6]
    page.get_by_role("searchbox").fill("<b>")
    assert page.locator("#annotators tr:visible td:first-child").all_text_contents() == ["$\\bad{$<b>"]


def test_it_draws_its_plots_fits_a_phone_and_runs_no_text_even_without_its_policy(open_page, hostile_run, tmp_path):
    (tmp_path / "page.html").write_text(
        re.sub(r"<meta http-equiv.*", "", (hostile_run.folder / "report.html").read_text())
    )
    page = open_page(tmp_path / "page.html", viewport={"width": 400, "height": 800})
    page.get_by_label("Threshold").press("Home")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert page.evaluate("[window.hit, document.scripts.length, document.body.scrollWidth <= innerWidth]") == [
        None,
        2,
        True,
    ]
    assert "<img src=x onerror" in page.locator("#misses, #wrong-flags").first.text_content()
    assert "<script>window.hit" in page.locator("body").inner_text()


def test_a_label_that_would_end_the_sliders_data_stays_text(open_page, hostile_run, cli, tmp_path):
    run, label = shutil.copytree(hostile_run.folder, tmp_path / "run"), "</script><!--<script>window.hit=1</script>"
    corpus = json.loads((run / "corpus-as-read.json").read_text())
    corpus["classes"]["values"][corpus["classes"]["positive"]] = [label]
    (run / "corpus-as-read.json").write_text(json.dumps(corpus))
    assert cli("report", run)[0] == 0
    page = open_page(run / "report.html")
    page.get_by_label("Threshold").press("Home")
    assert f'catches 100 of every 100 items whose majority label is "{label}"' in page.locator(".sentence").inner_text()
