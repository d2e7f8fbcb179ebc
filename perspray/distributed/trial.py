"""The body of a Tune trial. It trains nothing: it orders fine-tunes, and scores their logits."""

from dataclasses import replace
from typing import Any

import ray
from ray import tune

from perspray.study.space import Setting
from perspray.study.system import System
from perspray.study.trial import Judge, Trial


def run_trial(config: dict[str, Any], broker: Any, systems: list[System], judge: Judge) -> dict[str, Any]:
    setting = Setting(config["learning_rate"], config["focal_gamma"], config["clusters"])
    trial, system = Trial(config["system"], config["number"], setting), systems[config["system"]]
    # Tune's actors are reused, so it is this call that carries the trial's name in the dashboard.
    run = broker.run.options(name=f"trial {tune.get_context().get_trial_name()}: {setting}")
    receipts = ray.get(run.remote(system.orders(setting, seed=0)))
    if errors := [receipt.error for receipt in receipts.values() if receipt.error]:
        trial = replace(trial, error=errors[0])
    else:
        trial = judge.judge(trial, system, {key: ray.get(receipt.logits) for key, receipt in receipts.items()})
    return {"score": trial.score, "trial": trial}
