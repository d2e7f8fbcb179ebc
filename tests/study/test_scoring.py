"""From planted logits to the answer: what is said to help, and what is undefined."""

import numpy as np
import pandas as pd
import pytest
from samples import corpus_of, experiment

from perspray.report.answer import answer
from perspray.report.run import Run
from perspray.report.write import write_report
from perspray.runs import results
from perspray.runs.details import gather_details
from perspray.runs.record import write_json
from perspray.study.candidates import TunedSystem, reduce
from perspray.study.engine import Hardware, Workload
from perspray.study.plan import make_plan
from perspray.study.result import SweepResult, Usage
from perspray.study.scoring import Scoring
from perspray.study.space import Setting
from perspray.study.trial import Trial

ITEMS, SEEDS, SETTING = 900, 3, Setting(1e-3, 0)


def run_of(folder, encoder, gap, head, seed=0, metric="annotator_error", test_label=None):
    """Two camps whose logits differ by `gap`. `head(signal, lean, random)` gives a fine-tune's logits for a camp."""
    random = np.random.default_rng(seed)
    signal = random.normal(0, 1.5, ITEMS)
    item, annotator = np.indices((ITEMS, 6)).reshape(2, -1)
    leans = {"camp: a": -gap / 2, "camp: b": gap / 2, "everyone": 0}
    chance = 1 / (1 + np.exp(-signal[item] - (annotator // 3 - 0.5) * gap))
    table = pd.DataFrame({"item": item, "annotator": annotator, "label": (random.random(len(item)) < chance) * 1})
    table = table.assign(text=item, camp=np.array(["a", "b"])[annotator // 3])
    table["split"] = np.array(["train", "validation", "test"])[item % 3]
    if test_label is not None:
        table.loc[table["split"] == "test", "label"] = test_label
    corpus = corpus_of(table)
    settings = {
        "groupings": ["everyone", "traits"],
        "seeds": SEEDS,
        "training__layout": "joint",
        "search__metric": metric,
    }
    plan = make_plan(experiment(encoders=str(encoder), **settings), corpus)
    logits, tuned_systems = {}, []
    own_signal = signal[corpus.items[plan.predicted].astype(int)]
    for system in plan.systems:
        for seed in range(SEEDS):
            (order,) = system.requests(SETTING, seed)
            heads = np.stack([head(own_signal, leans[name], random) for name in order.heads], 1)
            logits[order.key] = np.stack([0 * heads, heads], -1)
        members = {seed: system.members(SETTING, seed) for seed in range(SEEDS)}
        tuned_systems.append(TunedSystem(system.encoder, system.grouping, 1, SETTING, members, {}))
    trials = [
        plan.validation_scorer.score_trial(Trial(i, 0, SETTING), system, logits)
        for i, system in enumerate(plan.systems)
    ]
    reduction = reduce(tuned_systems, logits, plan.validation_scorer, 0)
    usage = Usage(Hardware(plan.systems[0].device, "none", 1, 1, 0, None), Workload(), 0, 0)
    result = SweepResult(trials, reduction.candidates, reduction.winner, logits, usage, [])
    scoring = Scoring(plan, corpus, logits)
    results.write_results(folder, plan, scoring, result)
    write_json(folder / "details.json", gather_details(plan, scoring, result))
    write_json(folder / "summary.json", results.summarize(plan, scoring, result, 0))
    return Run.read(folder)


def noisy(signal, lean, random):
    return signal + lean + random.normal(0, 0.3, len(signal))


def difference(run, split="test"):
    return run.interval((run.winner[0], "traits", "mean"), split, "annotator_error")


def test_the_same_miscalibrated_logits_score_the_same_for_groups_as_for_everyone(tmp_path, encoder):
    run = run_of(tmp_path, encoder, 0, lambda signal, *_: 0.3 * signal - 1)
    assert [difference(run, split)["difference"] for split in ("validation", "test")] == [0, 0]
    assert difference(run)["value"] < 0.3


def test_a_planted_gain_is_found_with_its_size_even_from_miscalibrated_heads(tmp_path, encoder):
    run = run_of(tmp_path, encoder, 3, lambda *given: 0.3 * noisy(*given) - 1)
    signal = np.random.default_rng(1).normal(0, 1.5, 10**5)
    chance = 1 / (1 + np.exp(-signal - 1.5))
    best_gain = np.minimum(chance, 1 - chance).mean() - np.where(signal > 0, 1 - chance, chance).mean()
    assert difference(run)["difference_low"] < best_gain < difference(run)["difference_high"] < 0
    assert answer(run)[2].startswith("Perspectives helped beyond noise")


@pytest.mark.parametrize("seed", range(4))
def test_with_no_planted_gain_none_is_found(tmp_path, encoder, seed):
    assert answer(run_of(tmp_path, encoder, 0, noisy, seed))[2].startswith("Perspectives did not help")


def test_with_no_positive_test_item_the_scores_that_need_one_are_undefined(tmp_path, encoder):
    run = run_of(tmp_path, encoder, 0, noisy, metric="f1", test_label=0)
    winner = run.summary["winner"]
    assert winner["test"]["f1"] is winner["test"]["average_precision"] is winner["test_intervals"]["f1"] is None
    assert winner["validation"]["f1"] > 0.5 and winner["test"]["accuracy"] > 0
    assert "f1 undefined" in answer(run)[1] and "cannot be said" in answer(run)[2]
    write_report(run, tmp_path)
    assert "| undefined |" in (tmp_path / "tables/ensembles-test.md").read_text()
    assert (
        ">undefined<" in (tmp_path / "report.html").read_text() and ">nan" not in (tmp_path / "report.html").read_text()
    )
