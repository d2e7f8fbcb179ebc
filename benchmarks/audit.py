"""The audit against what is known to be true, beside crowd-kit and cleanlab, and its speed.

python -m benchmarks.audit careless DATA    who is least reliable; needs `pip install crowd-kit cleanlab`
python -m benchmarks.audit chance           how often a trait with no effect is significant; the intervals' coverage
python -m benchmarks.audit buying DATA      the order in which to buy labels, against two simpler ones
python -m benchmarks.audit speed            the command at the size of MHS and ten times that, and the page

DATA is a folder with epic/, multipico/, hs-brexit/, convabuse/ and csc/.
"""

import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.crowds import with_a_minority, with_known_strictness
from benchmarks.measure import measured
from benchmarks.scale import crowd
from perspray.auditing.audit import Reading, audit_corpus
from perspray.auditing.expectation import crowd_from_text
from perspray.auditing.items import worth_of_a_label
from perspray.auditing.marks import Marks, class_marks
from perspray.auditing.strictness import measure_strictness
from perspray.auditing.topics import topics_of
from perspray.auditing.traits import SIGNIFICANT, trait_effects
from perspray.corpus.corpus import Corpus
from perspray.corpus.load import load_corpus
from perspray.experiment import load_experiment

SEEDS = range(5)
SETTINGS = {"convabuse": {"data.positive": ["-1", "-2", "-3"]}}


def real(data: Path, name: str) -> Corpus:
    path = data / name / "annotations.csv" if name == "epic" else data / name
    return load_corpus(load_experiment(path, SETTINGS.get(name)).data)


def topics(corpus: Corpus) -> np.ndarray:
    """From the words alone. A run adds its encoder's vectors, and its predictions for held-out items."""
    return topics_of([f"{text} {pair}" for text, pair in zip(corpus.texts, corpus.pairs, strict=True)])


def rankings(corpus: Corpus, about: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Each method's name, its score for each annotator, and whom it calls careless."""
    from cleanlab.multiannotator import get_label_quality_multiannotator
    from crowdkit.aggregation import MACE, DawidSkene
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    unknown = np.full((len(corpus.items), len(corpus.classes)), np.nan)
    for name, reading in ("perspray, with texts", Reading(about, unknown)), ("perspray, labels alone", None):
        table = audit_corpus(corpus, reading).annotators
        yield name, table["reliability"].fillna(1).to_numpy(), table["finding"].str.startswith("careless").to_numpy()

    labels, everyone = corpus.labels, range(len(corpus.annotators))
    long = pd.DataFrame({"task": labels.item, "worker": labels.annotator, "label": labels.value})
    fitted = DawidSkene(n_iter=100).fit(long)
    right = sum(prior * fitted.errors_[each].xs(each, level="label") for each, prior in fitted.priors_.items())
    yield "Dawid-Skene (crowd-kit)", right.reindex(everyone).fillna(0).to_numpy(), None
    order = pd.factorize(long["worker"])[1]
    yield "MACE (crowd-kit)", pd.Series(MACE().fit(long).spamming_[:, 1], order)[everyone].to_numpy(), None
    said = cross_val_predict(LogisticRegression(), about, corpus.votes().argmax(1), method="predict_proba")
    wide = long.pivot(index="task", columns="worker", values="label")
    found = get_label_quality_multiannotator(wide, said, return_detailed_quality=False, verbose=False)
    yield "CROWDLAB (cleanlab), with texts", found["annotator_stats"]["annotator_quality"][everyone].to_numpy(), None


def with_random_annotators(corpus: Corpus, seed: int) -> tuple[Corpus, np.ndarray]:
    """A tenth of the annotators have their labels drawn anew: half by a coin, and half at the corpus's own rates."""
    random, labels = np.random.default_rng(seed), corpus.labels
    chosen = random.choice(len(corpus.annotators), len(corpus.annotators) // 10, replace=False)
    by_a_coin, by_rates = (np.isin(labels.annotator, chosen[half::2]) for half in (0, 1))
    drawn = [random.integers(len(corpus.classes), size=len(labels)), random.permutation(labels.value)]
    planted = replace(labels, value=np.select([by_a_coin, by_rates], drawn, labels.value))
    return replace(corpus, labels=planted), np.where(np.isin(range(len(corpus.annotators)), chosen), "careless", "real")


def careless(data: Path) -> None:
    warnings.simplefilter("ignore")
    for name in "synthetic", "epic", "multipico":
        whole = None if name == "synthetic" else real(data, name)
        about = None if whole is None else topics(whole)
        lowest: dict[str, list[int]] = {}
        called: dict[str, Counter[str]] = {}
        for seed in SEEDS:
            corpus, kinds = with_a_minority(seed) if whole is None else with_random_annotators(whole, seed)
            planted = int((kinds == "careless").sum())
            for method, scores, accused in rankings(corpus, topics(corpus) if about is None else about):
                lowest.setdefault(method, []).append(int((kinds[np.argsort(scores)[:planted]] == "careless").sum()))
                called.setdefault(method, Counter()).update([] if accused is None else kinds[accused].tolist())
        print(f"{name}: careless among the {planted} lowest, by seed; and who was called careless, over all seeds")
        for method, counts in lowest.items():
            print(f"  {method}: {counts}, mean {np.mean(counts):.1f}; {dict(called[method])}", flush=True)


def chance() -> None:
    designs = {
        "6 annotators who label all of 300 items": (300, 6, 6),
        "60 annotators, 600 items, 5 labels each": (600, 60, 5),
        "400 annotators, 1,500 items, 3 labels each": (1500, 400, 3),
        "the same with rare positives": (1500, 400, 3, -3.5),
    }
    for title, design in designs.items():
        significant, covered = [], []
        for seed in range(400):
            corpus, truth = with_known_strictness(seed, *design)
            strictness = measure_strictness(marks := Marks.of(corpus))
            covered += ((strictness.low <= truth) & (truth <= strictness.high))[marks.counts > 0].tolist()
            significant.append((trait_effects(corpus.traits, marks, strictness)["p_adjusted"] <= SIGNIFICANT).any())
        print(f"{title}: a trait in {np.mean(significant):.1%} of corpora; coverage {np.mean(covered):.1%}", flush=True)


def errors_while_buying(corpus: Corpus, about: np.ndarray, order: str, seed: int) -> list[float]:
    """From one to three labels an item, ten rounds each buy a label for a tenth of the items.

    The error is the mean squared distance from the shares of all labels: before, half way, and after.
    """
    random, items = np.random.default_rng(seed), len(corpus.items)
    labels = corpus.labels[np.lexsort((random.random(len(corpus.labels)), corpus.labels.item))]
    sizes, values = np.bincount(labels.item, minlength=items), class_marks(labels, corpus.classes)[labels.value]
    place = np.arange(len(labels)) - (sizes.cumsum() - sizes)[labels.item]
    truth = Marks(labels, values, items, len(corpus.annotators)).by_item(values) / sizes[:, None]
    held, errors = np.minimum(random.integers(1, 4, items), sizes), []
    for _ in range(11):
        seen = place < held[labels.item]
        marks = Marks(labels[seen], values[seen], items, len(corpus.annotators))
        errors.append(float(np.mean((marks.by_item(marks.values) / held[:, None] - truth) ** 2)))
        if order.startswith("ours"):
            shrunk = measure_strictness(marks).shrunk
            worth = worth_of_a_label(marks, crowd_from_text(marks, shrunk, about if "texts" in order else None))
        else:
            worth = -held if order == "fewest labels first" else np.zeros(items)
        bought = np.lexsort((random.random(items), -worth, held == sizes))[: items // 10]
        held[bought] = np.minimum(held[bought] + 1, sizes[bought])
    return errors[::5]


def buying(data: Path) -> None:
    for name in "hs-brexit", "epic", "multipico", "convabuse", "csc":
        corpus = real(data, name)
        about = topics(corpus)
        for order in "random", "fewest labels first", "ours, labels alone", "ours, with texts":
            errors = np.array([errors_while_buying(corpus, about, order, seed) for seed in SEEDS])
            left = errors[:, 1:] / errors[:, :1]
            shown = " and ".join(f"{x:.3f} (sd {sd:.3f})" for x, sd in zip(left.mean(0), left.std(0), strict=True))
            print(f"{name}, {order}: share of the error left: {shown}", flush=True)


def speed() -> None:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder:
        for times in 1, 10:
            table, file = crowd(times), Path(folder) / "synthetic.csv"
            # Strict and lenient annotators, and items that differ, so that every part of the audit has work.
            chances = 0.05 + 0.2 * (table["annotator"] % 2) + 0.6 * (table["item"] % 3 == 0)
            table.assign(label=np.random.default_rng(0).binomial(1, chances)).to_csv(file, index=False)
            seconds, peak = measured("-m", "perspray", "audit", file, "--out", Path(folder) / str(times))
            print(f"audit, {times} x MHS: {seconds:.1f} s, {peak:.2f} GB", flush=True)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
            page, started = browser.new_page(), time.perf_counter()
            page.goto((Path(folder) / "1/audit.html").as_uri())
            page.wait_for_selector("#annotators tbody tr")
            print(f"the page with 7,912 annotators opens in {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["careless", data]:
            careless(Path(data))
        case ["buying", data]:
            buying(Path(data))
        case ["chance"]:
            chance()
        case ["speed"]:
            speed()
        case _:
            sys.exit(__doc__)
