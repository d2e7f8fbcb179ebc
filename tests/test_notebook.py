"""Sweeps in a running Jupyter kernel."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

SET_UP = """
import os, sys
import pandas as pd, psutil, torch
import tqdm.auto  # It warns once in a kernel without widgets, whoever imports it.
import perspray

def state():
    return os.getcwd(), os.environ.get("HOME"), sys.stdout, sys.stderr, torch.get_num_threads()

labels, before = pd.read_csv({labels!r}), state()
settings = {{"encoders": {encoder!r}, "groupings": "everyone", "search.trials": 2, "search.max_gpus": 0}}
"""
SWEEP = """
print("A line of the user's")
run = perspray.sweep(labels, "run", settings | {{"training.learning_rate": {rate}}})
assert run.summary["fine_tunes"]["trained"] >= 2
run
"""
AFTERWARDS = """
assert state() == before
assert not [each for each in psutil.Process().children(recursive=True) if each.status() != "zombie"]
perspray.load(run).classes
"""


class Client(NotebookClient):
    """It also keeps each text that a line had while it was being rewritten."""

    def process_message(self, message, cell, index):
        if message["msg_type"] == "update_display_data":
            cell.metadata.setdefault("updates", []).append(message["content"]["data"]["text/plain"])
        return super().process_message(message, cell, index)


def lines(outputs):
    return "".join(output.get("text") or output["data"]["text/plain"] for output in outputs).splitlines()


@pytest.mark.cluster
def test_two_sweeps_run_in_one_kernel_with_readable_progress_and_leave_it_as_it_was(labels_csv, encoder, tmp_path):
    set_up = SET_UP.format(labels=str(labels_csv), encoder=str(encoder))
    sources = [set_up, SWEEP.format(rate=0.01), SWEEP.format(rate=0.02), AFTERWARDS]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))

    Client(notebook, timeout=400, resources={"metadata": {"path": tmp_path}}).execute()

    for cell in notebook.cells[1:3]:
        *progress, result = cell.outputs
        assert "<table" in result["data"]["text/html"] and "The winner is" in result["data"]["text/html"]
        own, machine, corpus, *rest = lines(progress)
        assert own == "A line of the user's" and machine.startswith("Running on") and corpus.startswith("Corpus")
        assert [line[:5] for line in rest if line.startswith("[")] == ["[1/2]", "[2/2]"]
        assert [line for line in rest if not re.match(r"  \w|\[\d/2\] |The results that were here", line)] == []
        updates = cell.metadata["updates"]
        assert "Waiting for Ray" in updates and any(each.startswith("0/2 trials") for each in updates)
    assert lines(notebook.cells[3].outputs) == ["['fine', 'rude']"]
