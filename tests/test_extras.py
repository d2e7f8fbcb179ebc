import shlex
import sys

import pytest

from perspray.errors import InputError
from perspray.extras import require


def command_for(*modules):
    with pytest.raises(InputError, match="This needs not_installed\\. ") as raised:
        require("onnx", "This", *modules)
    return shlex.split(str(raised.value).partition(": ")[2])


def test_the_install_command_is_for_this_python_and_can_be_pasted(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my envs/python")
    assert command_for("json", "not_installed") == ["/my envs/python", "-m", "pip", "install", "perspray[onnx]"]
    monkeypatch.setitem(sys.modules, "pip", None)
    assert command_for("not_installed") == ["uv", "pip", "install", "perspray[onnx]", "--python", "/my envs/python"]


def test_a_folder_of_results_does_not_pass_for_the_library_of_its_name(tmp_path, monkeypatch):
    (tmp_path / "not_installed").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert "perspray[onnx]" in command_for("not_installed")
