import base64
import csv
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest
from pages import ROOT

from perspray.report.answer import answer
from perspray.report.tables import make_tables


def test_names_stay_text_in_the_plots(hostile_run):
    images = re.findall(r"base64,([^\"]+)", (hostile_run.folder / "report.html").read_text())
    texts = ["".join(ElementTree.fromstring(base64.b64decode(image)).itertext()) for image in images]
    assert sum("$\\bad{$<b>" in text for text in texts) == 2


def test_no_cell_of_a_spreadsheet_is_a_formula_and_no_trait_is_a_path(hostile_run):
    cells = set()
    for path in hostile_run.folder.rglob("*.csv"):
        with path.open(newline="") as file:
            cells |= {cell for row in csv.reader(file) for cell in row}
    assert "'=1+1" in cells and not [cell for cell in cells if cell.startswith("=")]
    assert not list(hostile_run.folder.parent.rglob("x*"))


def test_names_stay_text_in_latex_markdown_and_the_terminal(hostile_run, cli, tmp_path):
    latex, markdown = ((hostile_run.folder / f"tables/perspectives.{kind}").read_text() for kind in ("tex", "md"))
    assert r"{[}bold{]}50\%\_\$" in latex and r"\$\textbackslash{}frac\{\$" in latex
    assert r"\[bold\]50%\_\$" in markdown and r"\<script\>" in markdown
    rows = [
        f"{item},{who},{(item + who) % 3 > 0},text {item},{['[bold]', chr(27) + '[31m'][who % 2]}"
        for item in range(60)
        for who in range(4)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["item,annotator,label,text,camp", *rows]))
    out = cli("inspect", tmp_path / "a.csv")[1]
    assert "camp: [bold]" in out and r"\x1b[31m" in out and "\x1b" not in out


def test_report_writes_the_same_page_again(hostile_run, cli, tmp_path):
    run = shutil.copytree(hostile_run.folder, tmp_path / "run")
    shutil.rmtree(run / "tables")
    (run / "report.html").unlink()
    assert cli("report", run)[0] == 0
    for name in "report.html", "tables/ensembles-test.tex":
        assert (run / name).read_bytes() == (hostile_run.folder / name).read_bytes()


def test_the_tables_give_the_papers_names_and_the_mean_and_deviation_over_seeds(hostile_run):
    table = make_tables(hostile_run)[0]
    assert {"NP", "I-ENS high", "M-ENS", "C-ENS weight", "Inclusive"} <= set(table.rows["paper"])
    row = table.rows.query("grouping == 'traits' and rule == 'mean'").index[0]
    wanted = "grouping == 'traits' and rule == 'mean' and split == 'test' and metric == 'cross_entropy'"
    seeds = hostile_run.scores.query(wanted)["value"]
    assert len(seeds) == 2
    assert (table.rows["cross_entropy"][row], table.deviations["cross_entropy"][row]) == pytest.approx(
        (seeds.mean(), seeds.std())
    )


def test_akhtars_table_has_the_baseline_each_group_and_inclusive(hostile_run):
    assert not [table for table in make_tables(hostile_run) if table.name.startswith("inclusive")]
    scores = hostile_run.scores.replace({"grouping": {"traits": "polarization"}})
    groups = [name for name in scores.query("grouping == 'polarization'")["member"].unique() if name]
    tables = {table.name: table for table in make_tables(replace(hostile_run, scores=scores))}
    recall = tables["inclusive-other"].rows.set_index("system")["recall"]
    assert set(recall.index) == {"Baseline", *groups, "Inclusive"}
    own = scores.query("split == 'other' and metric == 'recall' and rule == 'inclusive'").groupby("grouping")["value"]
    assert list(recall[["Baseline", "Inclusive"]]) == pytest.approx(list(own.mean()[["everyone", "polarization"]]))


def test_the_answer_says_which_seed_and_items_it_scores_and_why_a_runner_up_won(hostile_run):
    intervals, corpus = hostile_run.intervals, hostile_run.details["corpus"]
    winners = (intervals[["encoder", "grouping", "rule"]] == list(hostile_run.winner)).all(axis=1)
    leading, trailing = (replace(hostile_run, intervals=intervals.assign(value=x * winners)) for x in (-1.0, 1.0))
    assert "cheaper" in answer(trailing)[0] and "cheaper" not in answer(leading)[0]
    tied = replace(hostile_run, details={"corpus": corpus | {"tied_in_test": 3}})
    assert "(3 of them tied" in answer(tied)[1]
    for items, few in (32, True), (33, False):
        counted = replace(hostile_run, details={"corpus": corpus | {"splits": {"test": items}, "tied_in_test": 3}})
        assert ("So few items" in answer(counted)[1]) == few
    for seeds in 1, 2:
        scores = pd.concat([hostile_run.scores.assign(seed=seed) for seed in range(seeds)], ignore_index=True)
        assert ("its first seed" in answer(replace(hostile_run, scores=scores))[1]) == (seeds == 2)


@pytest.mark.parametrize(
    ("low", "high", "words"), [(-0.2, -0.1, "helped"), (-0.1, 0.1, "did not help"), (0.1, 0.2, "did harm")]
)
def test_the_answer_follows_the_interval_of_the_difference(hostile_run, low, high, words):
    intervals = hostile_run.intervals.assign(difference_low=low, difference_high=high)
    assert answer(replace(hostile_run, intervals=intervals))[2].startswith(f"Perspectives {words} beyond noise")


def test_one_seed_is_not_enough_to_say_that_perspectives_helped(hostile_run):
    intervals = hostile_run.intervals.assign(difference_low=-0.2, difference_high=-0.1, seeds=1)
    assert re.match("Perspectives may have helped.*set seeds", answer(replace(hostile_run, intervals=intervals))[2])


@pytest.mark.parametrize("name", ["scores", "intervals", "perspective_scores", "trials"])
def test_a_table_that_is_cut_anywhere_is_refused_by_name(hostile_run, cli, tmp_path, name):
    run = shutil.copytree(hostile_run.folder, tmp_path / "run")
    whole = (run / f"{name}.csv").read_bytes()
    ends = [match.end() for match in re.finditer(b"\n", whole)]
    for size in 0, ends[0], ends[1], ends[len(ends) // 2], ends[-4], ends[-2], len(whole) - 4:
        (run / f"{name}.csv").write_bytes(whole[:size])
        status, out, err = cli("report", run)
        assert (status, out) == (2, "") and f"/{name}.csv is missing, cut short or damaged" in err


def test_in_a_folder_that_cannot_be_written_to_report_prints_the_scores_and_says_so(hostile_run):
    read_only = 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" && exec "$@"'
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c", read_only, hostile_run.folder]
    if not shutil.which("unshare") or subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("this needs Linux's mount namespaces")
    command = [*alone, sys.executable, "-m", "perspray", "report", hostile_run.folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "The winner" in done.stdout
    assert re.fullmatch(r"Error: .* cannot be written to .*\n", done.stderr)


def test_the_manual_lists_every_file_of_the_run_folder(hostile_run):
    listed = re.findall(r"^\| `([^`]+?)/?` \|", (ROOT / "docs/results.md").read_text(), re.M)
    assert {path.name for path in hostile_run.folder.glob("[!.]*")} - set(listed) == set()
