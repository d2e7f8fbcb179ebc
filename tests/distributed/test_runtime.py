import os
import socket
import sys
from types import SimpleNamespace

import pytest
from ray._private import services

from perspray.distributed.runtime import on_this_machine_only, ray_running
from perspray.errors import SweepError


def test_a_cluster_that_is_not_there_is_named_at_once(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(SweepError, match=r"could not be joined.*RAY_ADDRESS"), ray_running(0):
            pass


def test_the_private_home_leaves_the_users_own_with_a_private_token_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH":
        monkeypatch.delenv(name, raising=False)
    before, token = dict(os.environ), tmp_path / ".ray/auth_token"
    with on_this_machine_only():
        assert os.environ["HOME"] != str(tmp_path) and os.environ["RAY_AUTH_TOKEN_PATH"] == str(token)
    assert dict(os.environ) == before
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [token]
    assert token.stat().st_mode & 0o077 == 0


def test_a_ray_that_times_out_while_starting_is_an_error_with_advice(monkeypatch):
    def time_out(*_, **__):
        raise Exception("The current node timed out during startup.")

    monkeypatch.setattr("ray.init", time_out)
    with pytest.raises(SweepError, match=r"did not start.*timed out.*same command again"), ray_running(0):
        pass


def test_on_macos_ray_accepts_a_store_for_an_encoder_of_the_size_of_xlm_r(monkeypatch, tmp_path):
    asked = []

    def configure_store(size):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "darwin")
            patch.setattr("ray._common.utils.get_system_memory", lambda: 16 * 2**30)
            return services.determine_plasma_store_config(size, str(tmp_path))[-1]

    monkeypatch.setattr(
        "ray.init", lambda *_, object_store_memory, **__: asked.append(configure_store(object_store_memory))
    )
    with ray_running(3 * 4 * 278_000_000):
        assert asked[0] > 3 * 2**30
    with pytest.raises(ValueError, match="on Mac"):
        configure_store(asked[0])


def test_on_windows_no_ray_is_started_and_the_message_points_to_wsl(monkeypatch):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    monkeypatch.setattr("perspray.distributed.runtime.sys", SimpleNamespace(platform="win32", stderr=sys.stderr))
    with pytest.raises(SweepError, match=r"Windows.*WSL"), ray_running(0):
        pass
