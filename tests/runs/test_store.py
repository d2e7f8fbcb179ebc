import numpy as np

from perspray.runs.store import Store
from perspray.training.spec import FineTuneResult

RESULT = FineTuneResult(np.zeros((1, 1, 2)), [0.5], 1.0)


def test_start_up_loads_one_result_and_those_of_format_1_however_many_are_stored(tmp_path, monkeypatch):
    store, loaded, load = Store(tmp_path), [], Store.load
    for number in range(20):
        store.save(f"{number:032x}", RESULT)
    np.savez(tmp_path / f"{'a' * 32}.npz", logits=RESULT.logits, validation_losses=[0.5], seconds=1.0)
    monkeypatch.setattr(Store, "load", lambda self, key: loaded.append(key) or load(self, key))
    assert not store.is_empty() and store.keys_of_format_1() == {"a" * 32}
    assert len(loaded) == 2


def test_damaged_and_foreign_files_are_no_results_of_any_format(tmp_path):
    store = Store(tmp_path)
    store.save("a" * 32, RESULT)
    (damaged,) = tmp_path.iterdir()
    damaged.write_bytes(damaged.read_bytes()[:-30])
    np.savez(tmp_path / f"{'b' * 32}.npz", theirs=[1])
    (tmp_path / f"{'c' * 32}.npz").touch()
    assert store.is_empty() and not store.keys_of_format_1()
