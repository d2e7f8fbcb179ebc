"""The distributed part of a sweep: search, repeat the best settings over the seeds, reduce."""

import copy
import tempfile
import uuid

import ray

from perspray.distributed.broker import Broker, Receipt
from perspray.distributed.dashboard import Dashboard
from perspray.distributed.reducer import reducer
from perspray.distributed.runtime import on_this_node, ray_running
from perspray.distributed.search import Search
from perspray.distributed.slots import Slots, find_slots
from perspray.distributed.supervisor import TIME_IS_UP, Supervisor
from perspray.distributed.trainers import Trainers
from perspray.errors import SweepError
from perspray.report.progress import Progress
from perspray.runs.store import Store
from perspray.study.candidates import Candidate, Finalist
from perspray.study.outcome import Outcome, Usage
from perspray.study.plan import Plan
from perspray.study.system import Order
from perspray.study.trial import Logits


def run(plan: Plan, store: Store, progress: Progress, started: float) -> Outcome:
    """`started` is when the command began, by `time.time`."""
    sizes = [4 * each.encoder.parameters + 6 * len(each.tokens.ids) for each in plan.encoders.values()]
    with ray_running(sum(sizes) + 2 * max(sizes)) as address, tempfile.TemporaryDirectory() as storage:
        on_cluster = address is not None
        slots = find_slots(plan, on_cluster)
        plan = plan.on(slots.device)
        workers = slots.most()
        progress.begin(plan, address, slots.processor, workers, slots.gpus(workers))
        engine = _Engine(plan, store, slots, progress, storage, started, on_cluster)
        with engine.supervisor.at_work():
            engine.search()
            finalists = engine.repeat_over_seeds()
        candidates, index = engine.reduce(finalists)
        status = ray.get(engine.broker.status.remote())
        # Arrays that came through Ray are views of its memory, which is about to go.
        trials, candidates, logits = copy.deepcopy((engine.trials, candidates, engine.logits(finalists)))
        ray.kill(engine.broker)
    winner = candidates[index]
    keep = {member.key for each in finalists for member in each.members[0]}
    store.drop_weights(store.keys_with_weights() - keep - {member.key for member in winner.shipped.members})
    usage = Usage(
        trained=status.trained,
        reused=status.reused,
        startup=status.first_step and status.first_step - started,
        worker_seconds=status.busy_seconds,
        working_seconds=status.working_seconds,
        gpu_hours=slots.gpus(status.busy_seconds) / 3600,
        hardware={
            "processor": slots.processor,
            **vars(slots.device),
            "workers": workers,
            "threads": slots.threads,
            "nodes": len(status.nodes),
        },
    )
    return Outcome(trials, candidates, winner, logits, usage, engine.notes)


class _Engine:
    def __init__(
        self, plan: Plan, store: Store, slots: Slots, progress: Progress, storage: str, started: float, on_cluster: bool
    ) -> None:
        self.plan, self.store, self.slots, self.storage = plan, store, slots, storage
        materials = {name: (ray.put(each.encoder), ray.put(each.tokens)) for name, each in plan.encoders.items()}
        name = f"{plan.experiment.name}-{uuid.uuid4().hex[:4]}"
        options = {"name": f"{name}-broker", "num_cpus": 0, "scheduling_strategy": on_this_node()}
        self.broker = ray.remote(Broker).options(**options, max_concurrency=10_000).remote(store, materials)
        trainers = Trainers(self.broker, slots, storage, plan.experiment.search.wait_for_workers)
        dashboard = Dashboard(name, plan.goal.metric) if on_cluster else None
        self.supervisor = Supervisor(self.broker, trainers, progress, dashboard)
        self.searching = Search(plan, store, progress.trial, self.supervisor.stopped)
        self.trials = self.searching.trials
        self.notes: list[str] = []
        self._orders: dict[str, Order] = {}
        self._receipts: dict[str, Receipt] = {}
        self._started = started

    def search(self) -> None:
        experiment = self.plan.experiment
        trials = sum(map(self.plan.trials, self.plan.systems))
        self._allow(trials / (trials + (experiment.seeds - 1) * len(self.plan.systems)))
        self.searching.run(self.broker, self.slots.most(), self.storage)
        self.supervisor.check()
        self.trials.sort(key=lambda trial: (trial.system, trial.number))
        if all(trial.error for trial in self.trials):
            reason = self.trials[0].error if self.trials else "none could start"
            raise SweepError(f"Every trial failed. The first: {reason}")
        if self.supervisor.expired:
            self.notes.append(f"The search was cut short: {TIME_IS_UP}.")

    def repeat_over_seeds(self) -> list[Finalist]:
        experiment, systems = self.plan.experiment, self.plan.systems
        self._allow(1.0)
        best = {index: self.searching.best(index) for index in range(len(systems))}
        for index in (index for index, trial in best.items() if trial is None):
            self.notes.append(f"No trial of {systems[index].grouping} finished with {systems[index].encoder}.")
        chosen = [(systems[index], trial.setting) for index, trial in best.items() if trial]
        seeds = range(experiment.seeds)
        searched = [order for each in chosen for order in self.plan.repeats(*each, 0)]
        later = [order for seed in seeds[1:] for each in chosen for order in self.plan.repeats(*each, seed)]
        ray.get(self.broker.order.remote(later))
        self._await(searched + later)
        finalists = []
        for system, setting in chosen:
            members = {}
            for seed in seeds:
                group = system.members(setting, seed)
                if error := next(filter(None, (self._receipts[member.key].error for member in group)), None):
                    self.notes.append(f"Seed {seed} of {system.grouping} is left out: {error}.")
                else:
                    members[seed] = group
            seconds = {each.key: self._receipts[each.key].seconds for group in members.values() for each in group}
            finalists.append(Finalist(system.encoder, system.grouping, system.parameters, setting, members, seconds))
        return finalists

    def reduce(self, finalists: list[Finalist]) -> tuple[list[Candidate], int]:
        """A fine-tune made again may differ in its bits, so the choice repeats until the winner has its weights."""
        self.supervisor.allow_until(float("inf"))
        while True:
            logits = {key: self._receipts[key].logits for key in _keys(finalists)}
            task = reducer.options(scheduling_strategy=on_this_node())
            most = self.plan.experiment.search.max_selected
            candidates, index = ray.get(task.remote(finalists, logits, self.plan.judge, most))
            gone = {each.key for each in candidates[index].shipped.members if not self.store.has_weights(each.key)}
            if not gone:
                return candidates, index
            again = [self._orders[key] for key in sorted(gone)]
            with self.supervisor.at_work():
                ray.get(self.broker.order.remote(again, need_weights=True))
                self._await(again)
            if error := next(filter(None, (self._receipts[key].error for key in gone)), None):
                raise SweepError(f"The winner's weights were not kept, and could not be made again: {error}")

    def logits(self, finalists: list[Finalist]) -> Logits:
        return {key: ray.get(self._receipts[key].logits) for key in _keys(finalists)}

    def _await(self, orders: list[Order]) -> None:
        self._orders |= {order.key: order for order in orders}
        self._receipts |= ray.get(self.broker.receipts.remote([order.key for order in orders]))
        self.supervisor.check()

    def _allow(self, share: float) -> None:
        """Let work go on until this share of the time limit is spent, less a little for the report."""
        if limit := self.plan.experiment.search.time_limit:
            self.supervisor.allow_until(self._started + share * (limit - min(0.2 * limit, 15 + 0.02 * limit)))


def _keys(finalists: list[Finalist]) -> set[str]:
    return {key for each in finalists for key in each.seconds}
