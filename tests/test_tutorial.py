"""The tutorial from its first command to its last, with a tiny encoder standing in for the default one."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from engines import without_ray
from pages import TUTORIAL, code_blocks

import perspray


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def start_server(command, stack):
    server = stack.enter_context(subprocess.Popen(shlex.split(command), stdout=subprocess.PIPE, text=True))
    stack.callback(server.kill)
    first_line = server.stdout.readline()
    assert first_line.startswith("Serving")
    return first_line


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_tutorial_prints_what_it_shows_and_serves_what_predict_gave(cli, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("perspray.study.encoders.locate", lambda name: encoder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    port, printed = str(free_port()), ""

    def run(command):
        if command.startswith("perspray "):
            status, out, err = cli(*shlex.split(command)[1:])
            assert status == 0, (command, err)
            return out
        if command == "python serve.py":
            return start_server(command, stack)
        return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout

    with without_ray(), ExitStack() as stack:
        for language, block in code_blocks(TUTORIAL, "sh", "python", "text"):
            block = block.replace("8000", port)
            if language == "sh":
                printed = "".join(map(run, block.splitlines()))
            elif language == "python":
                Path("serve.py").write_text(block)
            else:
                assert [line for line in block.splitlines() if line != "..." and line not in printed] == [], printed

    answer, predicted = json.loads(printed), pd.read_csv("predicted.csv").iloc[-1]
    assert answer["label"] == predicted["label"]
    assert answer["probabilities"] == pytest.approx(
        {"fine": predicted["p_fine"], "rude": predicted["p_rude"]}, abs=1e-4
    )
    assert perspray.load("run").threshold == perspray.threshold("run", recall=0.9).threshold
    assert "synthetic data" in Path("served/README.md").read_text()
