"""Joining a Ray cluster, or starting a Ray that stays on this machine."""

import logging
import os
import site
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import ray
from ray._private import ray_constants, services, worker
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from perspray.errors import SweepError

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
def ray_running(shared_bytes: int) -> Iterator[bool]:
    """Yields whether this is a cluster that was there before. `shared_bytes` will be put in the object store."""
    with _environment(_FOR_THE_DRIVER), _quiet():
        if ray.is_initialized():
            yield True
        elif address := cluster_address():
            try:
                ray.init(address, log_to_driver=False, configure_logging=False)
            except (ConnectionError, ray.exceptions.RayError) as error:
                raise SweepError(f"The Ray cluster at {address} could not be joined: {error}") from None
            try:
                yield True
            finally:
                ray.shutdown()
        else:
            with on_this_machine_only():
                try:
                    ray.init(
                        "local",
                        include_dashboard=False,
                        log_to_driver=False,
                        configure_logging=False,
                        object_store_memory=_SMALLEST_OBJECT_STORE + shared_bytes,
                    )
                    yield False
                finally:
                    ray.shutdown()


def on_this_node() -> NodeAffinitySchedulingStrategy:
    """Beside the driver and the run folder, and so on no spot instance."""
    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)


def cluster_address() -> str | None:
    """`RAY_ADDRESS`, else a head that `ray start` left running here. Never another program's private Ray."""
    if address := os.environ.get("RAY_ADDRESS"):
        return None if address == "local" else address
    started = services.find_bootstrap_address(None)
    return started if started and started in services.find_gcs_addresses() else None


@contextmanager
def on_this_machine_only() -> Iterator[None]:
    """A Ray started within this listens on loopback alone, and contacts nothing.

    Ray asks the clouds' metadata addresses where it runs, even with usage reports off, unless its home holds a
    bootstrap file. So its processes get a private home with one, and are told where the user's token is.
    """
    ensure_token_if_auth_enabled()
    token = Path.home() / ".ray" / "auth_token"
    with tempfile.TemporaryDirectory(prefix="perspray-") as home:
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        switches = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "HF_HOME": os.environ.get("HF_HOME") or str(_user_cache() / "huggingface"),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        if token.exists() and not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
            switches["RAY_AUTH_TOKEN_PATH"] = str(token)
        # This process read that variable when it imported Ray.
        before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
        try:
            with _environment(switches):
                yield
        finally:
            ray_constants.ENABLE_RAY_CLUSTER = before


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
    # Whatever its logging is set to, Ray prints every death of a worker, on standard output.
    printing, worker.print_to_stdstream = worker.print_to_stdstream, lambda *_, **__: None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"ray\.|optuna\.|perspray\.distributed")
            yield
    finally:
        worker.print_to_stdstream = printing
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
