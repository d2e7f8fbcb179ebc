"""The docs' commands and examples, run as written, with a tiny encoder standing in for the default one."""

import re
import shlex
from pathlib import Path

import pytest
from pages import PAGES, ROOT, TUTORIAL, code_blocks

from perspray.cli import app
from perspray.experiment import load_experiment, setting_names
from perspray.settings import Experiment

COMMANDS = [each.callback.__name__ for each in app.registered_commands]


def commands(block):
    lines = [shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines()]
    return [words for words in lines if words]


def name_of(page):
    return page.stem


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != TUTORIAL and code_blocks(page, "sh", "python")], ids=name_of
)
def test_a_pages_commands_and_python_examples_run_in_order(page, cli, examples):
    Path("new.csv").write_text("text\nNobody asked you\n")
    names = {}
    for language, block in code_blocks(page, "sh", "python"):
        if language == "python":
            exec(block, names)
            continue
        for program, *arguments in commands(block):
            assert program == "perspray", "Put other programs in a console block"
            status, _, err = cli(*arguments)
            assert status == 0, (arguments, err)


def test_every_command_has_an_example_that_runs():
    shown = {words[1] for page in PAGES for _, block in code_blocks(page, "sh") for words in commands(block)}
    assert set(COMMANDS) - shown == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_described(command, cli):
    rows = [line for line in (ROOT / "docs/settings.md").read_text().splitlines() if f"| `perspray {command} " in line]
    options = set(re.findall(r"^  (--[\w-]+)", cli(command, "--help")[1], re.M))
    assert "--help" in options
    assert options - {"--help", "--set", "--data"} == set(re.findall(r"--[\w-]+", "".join(rows)))


@pytest.mark.parametrize(
    "block", [block for page in PAGES for _, block in code_blocks(page, "yaml")], ids=lambda block: block.split(":")[0]
)
def test_the_settings_in_examples_are_valid(block, tmp_path):
    (tmp_path / "sweep.yaml").write_text(block)
    assert load_experiment(tmp_path / "sweep.yaml") != Experiment()


def test_every_setting_is_described():
    page = (ROOT / "docs/settings.md").read_text()
    assert {name for name in setting_names() if f"`{name}`" not in page} == {"data", "training", "search"}


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_their_headings(page):
    def leads_somewhere(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(link)] == []
