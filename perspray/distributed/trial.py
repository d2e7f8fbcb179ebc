"""The body of a Tune trial. It trains nothing: it scores the logits of the fine-tunes that were ordered for it."""

from dataclasses import replace
from typing import Any

import ray

from perspray.study.space import Setting
from perspray.study.system import System
from perspray.study.trial import Judge, Trial


def run_trial(config: dict[str, Any], broker: Any, systems: list[System], judge: Judge) -> dict[str, Any]:
    setting = Setting(config["learning_rate"], config["focal_gamma"], config["clusters"])
    trial, system = Trial(config["system"], config["number"], setting), systems[config["system"]]
    receipts = ray.get(broker.receipts.remote([order.key for order in system.orders(setting, seed=0)]))
    if errors := [receipt.error for receipt in receipts.values() if receipt.error]:
        trial = replace(trial, error=errors[0])
    else:
        trial = judge.judge(trial, system, {key: ray.get(receipt.logits) for key, receipt in receipts.items()})
    return {"score": trial.score, "trial": trial}
