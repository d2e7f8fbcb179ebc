"""The default sweep, start-up included, beside one plain fine-tune and beside a search that a user could assemble.

    python -m benchmarks.default SOURCE [--sides perspray trainer asha] [--keep DIR] [--set KEY=VALUE ...]

`trainer` is one tuned `Trainer` fine-tune of MiniLM, on one core. `asha` is Ray Tune with Optuna, ASHA and that
`Trainer`, on the sweep's encoder, frozen layers, settings and number of trials. Both learn the shares of votes, and are
scored as perspray is. They score no test item, train no baseline and write no report.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.options import parser_for, plain_errors

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
SIDES = "perspray", "trainer", "asha"
REPORTS = 9
# ASHA decides after the first and the third ninth of the training. The others are the ends of three epochs.
SCORED_AT = 1, 3, 6, 9


def fine_tune(config, report, folder, frozen_layers, train, validation, scorer, training):
    """Calls `report` with the ninths of the training that are done, and the best validation score so far."""
    import torch
    import transformers

    from benchmarks.peer import calibrated_score, shares_loss, trainer_for, validation_logits
    from perspray.training.device import dedicate_process
    from perspray.training.trunk import is_frozen

    dedicate_process(1)
    torch.manual_seed(0)
    classes = len(scorer.observed.classes)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, num_labels=classes)
    for name, parameter in model.base_model.named_parameters():
        parameter.requires_grad_(not is_frozen(name, frozen_layers))
    scores, output = [], tempfile.TemporaryDirectory()

    class Reports(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            ninths = {round(state.max_steps * each / REPORTS): each for each in config["scored_at"]}
            if state.global_step in ninths:
                scores.append(calibrated_score([validation_logits(trainer, validation)], scorer))
                if scores[-1] == min(scores) and ninths[state.global_step] > 1:
                    trainer.save_model()
                report(ninths[state.global_step], min(scores))
                model.train()

    settings = {"learning_rate": config["learning_rate"], "num_train_epochs": training.epochs}
    settings |= {"warmup_steps": training.warmup, "per_device_train_batch_size": training.batch_size}
    loss = shares_loss(config["focal_gamma"])
    trainer = trainer_for(model, train, output.name, callbacks=[Reports()], loss=loss, **settings)
    trainer.train()


def materials(source, settings):
    """The plan, and the arguments of `fine_tune` that are the same for every trial."""
    from benchmarks.peer import as_rows, rows_with_shares
    from perspray.experiment import load_experiment, parse_overrides
    from perspray.study.encoders import locate
    from perspray.study.plan import make_plan
    from perspray.study.reading import read_for_sweep

    experiment = load_experiment(source, parse_overrides([*settings, "groupings=everyone"]))
    plan = make_plan(experiment, read_for_sweep(experiment))
    (system,), scorer = plan.systems, plan.validation_scorer
    tokens = plan.encoders[system.encoder].tokens
    return plan, {
        "folder": locate(system.encoder),
        "frozen_layers": system.frozen_layers,
        "train": rows_with_shares(tokens, system.datasets[0][None][0].train),
        "validation": as_rows(tokens.take(plan.corpus.rows("validation")), scorer.observed.shares.tolist()),
        "scorer": scorer,
        "training": experiment.training,
    }


def announce(score: float) -> None:
    """In the words of perspray's own progress."""
    print(f"best cross_entropy {score:.4f}", file=sys.stderr, flush=True)


def one_trainer(source, settings) -> None:
    plan, given = materials(source, [*settings, f"encoders={MINI_LM}", "training.frozen_layers=0"])
    config = vars(plan.systems[0].space.middle()) | {"scored_at": SCORED_AT[1:]}
    fine_tune(config, lambda ninths, score: announce(score), **given)


def asha(source, settings) -> None:
    import optuna
    import ray
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    from perspray.distributed.runtime import ray_running

    plan, given = materials(source, settings)
    (system,) = plan.systems

    def trial(config, **given):
        report = lambda ninths, score: tune.report({"ninths": ninths, "score": score})  # noqa: E731
        fine_tune(config | {"scored_at": SCORED_AT}, report, **given)

    class Announce(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **_):
            announce(result["score"])

    searched = "learning_rate", "focal_gamma"
    first = [{name: getattr(setting, name) for name in searched} for setting in plan.first_round(system)]
    with ray_running(0), tempfile.TemporaryDirectory() as storage:
        share_of_a_gpu = 1 / plan.experiment.search.workers_per_gpu
        resources = {"GPU": share_of_a_gpu} if "GPU" in ray.cluster_resources() else {"CPU": 1}
        results = tune.Tuner(
            tune.with_resources(tune.with_parameters(trial, **given), resources),
            param_space={name: tune.choice(getattr(system.space, name)) for name in searched},
            tune_config=tune.TuneConfig(
                metric="score",
                mode="min",
                search_alg=OptunaSearch(points_to_evaluate=first, sampler=optuna.samplers.TPESampler(seed=0)),
                scheduler=tune.schedulers.ASHAScheduler("ninths", max_t=REPORTS, grace_period=1, reduction_factor=3),
                num_samples=plan.trials(system),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=storage, verbose=0, callbacks=[Announce()]),
        ).fit()
    if results.errors:
        raise results.errors[0]
    print(f"ninths trained: {[each.metrics['ninths'] for each in results]}", file=sys.stderr)


def timed(command: list[str]) -> tuple[float, np.ndarray]:
    """Its seconds, and a row of (seconds, validation cross-entropy) for each score that it announced."""
    started, scores = time.perf_counter(), []
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *command], **pipes) as process:
        for line in process.stderr:
            print(f"{time.perf_counter() - started:6.0f} s  {line}", end="", file=sys.stderr)
            if score := re.search(r"cross_entropy (\d\.\d+)", line):
                scores.append((time.perf_counter() - started, float(score[1])))
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - started, np.array(scores)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("source")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES, help="run in turn")
    parser.add_argument("--keep", type=Path, help="a new folder, in which to leave perspray's run")
    parser.add_argument("--alone", choices=SIDES[1:], help="run this peer in this process, and time nothing")
    given = parser.parse_args()
    if given.alone:
        return {"trainer": one_trainer, "asha": asha}[given.alone](given.source, given.set)
    if given.keep and given.keep.exists():
        parser.error(f"{given.keep} exists, and stored fine-tunes would flatter the sweep")

    options = [given.source, *(part for each in given.set for part in ("--set", each))]
    with tempfile.TemporaryDirectory() as out:
        commands = {side: ["-m", "benchmarks.default", "--alone", side] for side in SIDES[1:]}
        commands["perspray"] = ["-m", "perspray.sweep", "--out", str(given.keep or out)]
        results = {side: timed(commands[side] + options) for side in given.sides}
    # A peer would ship its best score. perspray ships the best that trained in full, which it announces last.
    shipped = {
        side: scores[-1, 1] if side == "perspray" else scores[:, 1].min() for side, (_, scores) in results.items()
    }
    both_reach = max((score for side, score in shipped.items() if side != "trainer"), default=0)
    print(f"{'':10}{'seconds':>10}{'validation':>12}{f'seconds to {both_reach:.4f}':>20}")
    for side, (seconds, scores) in results.items():
        reached = min(scores[scores[:, 1] <= both_reach, 0], default=np.nan)
        print(f"{side:10}{seconds:10.0f}{shipped[side]:12.4f}{reached:20.0f}")


if __name__ == "__main__":
    with plain_errors():
        main()
