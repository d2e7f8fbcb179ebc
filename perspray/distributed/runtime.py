"""Joining a Ray cluster, or starting a Ray that stays on this machine."""

import logging
import os
import secrets
import site
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from perspray.distributed.ray_internals import head_started_here, loopback_address
from perspray.errors import SweepError

_SECONDS_TO_CONNECT = 10
_SMALLEST_OBJECT_STORE = 2**29
_FOR_THE_DRIVER = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would ship the working directory, data and all.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
}


@contextmanager
def ray_running(shared_bytes: int) -> Iterator[str | None]:
    """Yields the address of a cluster that was there before, or None. The object store must hold `shared_bytes`."""
    with _environment(_FOR_THE_DRIVER), _quiet():
        if ray.is_initialized():
            yield ray.get_runtime_context().gcs_address
        elif address := cluster_address():
            _join(address)
            try:
                yield ray.get_runtime_context().gcs_address
            finally:
                ray.shutdown()
        else:
            with on_this_machine_only():
                try:
                    _start(shared_bytes)
                    yield None
                finally:
                    ray.shutdown()


def on_this_node() -> NodeAffinitySchedulingStrategy:
    """Beside the driver and the run folder, and so on no spot instance."""
    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)


def cluster_address() -> str | None:
    """`RAY_ADDRESS`, else a head that `ray start` left running here."""
    if address := os.environ.get("RAY_ADDRESS"):
        return None if address == "local" else address
    return head_started_here()


@contextmanager
def on_this_machine_only() -> Iterator[None]:
    """A Ray started within this listens on loopback alone, and contacts nothing.

    Ray asks the clouds' metadata addresses where it runs, even with usage reports off, unless its home holds a
    bootstrap file. So its processes get a private home with one, and are told where the user's token is.
    """
    refuse_windows()
    with tempfile.TemporaryDirectory(prefix="perspray-") as home:
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        switches = {
            **_token_switch(),
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "HF_HOME": os.environ.get("HF_HOME") or str(_user_cache() / "huggingface"),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            # On macOS, Ray refuses a store over 2 GiB for being slower. Ours is written once, and then only read.
            "RAY_ENABLE_MAC_LARGE_OBJECT_STORE": "1",
            # Ray would give its workers the lowest priority, and beside other work they would all but stop.
            "RAY_worker_niceness": os.environ.get("RAY_worker_niceness", "0"),  # noqa: SIM112
        }
        with loopback_address(), _environment(switches):
            yield


def refuse_windows() -> None:
    """There Ray ignores `HOME`, and so would ask the metadata addresses. It also copies with scp in place of rsync."""
    if sys.platform == "win32":
        raise SweepError(
            "A sweep does not run on Windows itself. Run the same command in WSL, which `wsl --install` sets up."
        )


def _start(shared_bytes: int) -> None:
    try:
        ray.init(
            "local",
            include_dashboard=False,
            log_to_driver=False,
            configure_logging=False,
            object_store_memory=_SMALLEST_OBJECT_STORE + shared_bytes,
        )
    # Ray raises a bare Exception when its node times out.
    except Exception as error:
        raise SweepError(
            f"Ray did not start on this machine ({type(error).__name__}: {' '.join(str(error).split())}). "
            "If the machine was busy or short of memory, run the same command again."
        ) from None


def _join(address: str) -> None:
    try:
        if "://" in address:
            raise ConnectionError("it should be the head's host:port, as `ray start` prints it")
        if address != "auto":
            # Ray itself would keep trying for a quarter of an hour.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
        ray.init(address, log_to_driver=False, configure_logging=False)
    except Exception as error:
        raise SweepError(
            f"The Ray cluster at {address} could not be joined ({error}). "
            "Check RAY_ADDRESS, or set it to local to run on this machine."
        ) from None


def _token_switch() -> dict[str, str]:
    """Where the user's token is. One is made if there is none, as Ray would do, but without its log line."""
    if {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        return {}
    token = Path.home() / ".ray" / "auth_token"
    token.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError), os.fdopen(os.open(token, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(secrets.token_hex(32))
    return {"RAY_AUTH_TOKEN_PATH": str(token)}


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _quiet() -> Iterator[None]:
    """Ray's own log files keep all that is hidden here."""
    import optuna

    loggers = [logging.getLogger(name) for name in ("ray", "ray.train", "ray.tune", "ray.data", optuna.__name__)]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        # Whatever its logging is set to, Ray prints every death of a worker. Standard output is for the results.
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.filterwarnings("ignore", module=r"ray\.|optuna\.|perspray\.distributed")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
