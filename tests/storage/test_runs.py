import threading
from contextlib import closing

import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax import UserError
from hlgen_jax.storage import checkpoints
from hlgen_jax.storage.checkpoints import Checkpoints, read_best
from hlgen_jax.storage.runs import lock_run


def make_params(step):
    return {name: jnp.full(1000, float(step)) for name in "abcd"}


def test_loading_during_rotation_gives_one_consistent_checkpoint(tmp_path):
    with closing(Checkpoints(tmp_path, "best")) as best:
        for step in (1, 2):
            best.save(step, make_params(step), {})
        saving_thread = threading.Thread(
            target=lambda: [best.save(n, make_params(n), {}) for n in range(3, 25)]
        )
        saving_thread.start()
        loaded_values = []
        while saving_thread.is_alive() or not loaded_values:
            loaded_values.append(np.unique(list(read_best(tmp_path, make_params(0))[1].values())))
    assert all(len(values) == 1 and values[0] >= 1 for values in loaded_values)


def test_a_checkpoint_deleted_under_its_reader_is_replaced_by_the_next(tmp_path, monkeypatch):
    def save_steps(*steps):
        with closing(Checkpoints(tmp_path, "best")) as best:
            for step in steps:
                best.save(step, make_params(step), {})

    def restore_after_rotation(*arguments, restore=checkpoints._restore):
        save_steps(2, 3)
        return restore(*arguments)

    save_steps(1)
    monkeypatch.setattr(checkpoints, "_restore", restore_after_rotation)
    assert read_best(tmp_path, make_params(0))[1]["a"][0] == 3


def test_two_jobs_cannot_hold_one_directory(tmp_path):
    with lock_run(tmp_path), pytest.raises(UserError, match="Another job"), lock_run(tmp_path):
        pass
