import errno
import shutil
from contextlib import closing
from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax import UserError
from hlgen_jax.storage import checkpoints
from hlgen_jax.storage.checkpoints import (
    Checkpoints,
    discard_uncommitted,
    list_checkpoint_steps,
    read_arrays,
    read_best,
    read_metadata,
)
from hlgen_jax.storage.validation import check_shapes


def make_state(step, matrix=(5, 2), vector=(3,)):
    return {"matrix": jnp.full(matrix, float(step)), "vector": jnp.full(vector, float(step))}


@pytest.fixture(scope="module")
def saved_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    with closing(Checkpoints(directory, "latest")) as latest:
        for step in (1, 2):
            latest.save(step, make_state(step), {"step": step})
    shutil.copytree(directory / "checkpoints/latest", directory / "checkpoints/best")
    return directory


@pytest.fixture
def run(saved_run, tmp_path):
    return shutil.copytree(saved_run, tmp_path / "run")


@pytest.mark.parametrize(
    "shapes", [{"matrix": (6, 2)}, {"matrix": (4, 2)}, {"matrix": (5, 3)}, {"vector": (4,)}]
)
def test_an_array_of_another_shape_is_rejected(saved_run, shapes):
    ((name, shape),) = shapes.items()
    with pytest.raises(UserError, match=f"for {name}, where the model needs") as raised:
        read_arrays(saved_run, "latest", 2, make_state(0, **shapes))
    assert str(shape) in str(raised.value) and "delete" not in str(raised.value)


def test_only_fewer_rows_than_shards_count_as_padding(tmp_path):
    sharding = SimpleNamespace(shape=[4], partition_spec=("data",))
    stored = {"matrix": SimpleNamespace(shape=(8, 2), sharding=sharding)}
    check_shapes(tmp_path, stored, {"matrix": jnp.zeros((5, 2))})
    for row_count in (4, 9):
        with pytest.raises(UserError, match=r"shape \(8, 2\)"):
            check_shapes(tmp_path, stored, {"matrix": jnp.zeros((row_count, 2))})


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (PermissionError(errno.EACCES, "Permission denied"), "Permission denied"),
        (ValueError("PERMISSION_DENIED: Error opening a file"), "permission to read"),
        (MemoryError(), "MemoryError"),
        (OSError(errno.EIO, "Input/output error"), "Input/output error"),
    ],
)
def test_a_read_failure_shows_its_cause_and_advises_no_deletion(
    saved_run, monkeypatch, error, cause
):
    def raise_read_error(*arguments):
        raise Exception("Encountered error while reading array index") from error

    monkeypatch.setattr(checkpoints, "_restore", raise_read_error)
    with pytest.raises(UserError, match=cause) as raised:
        read_best(saved_run, make_state(0))
    assert "delete" not in str(raised.value)


@pytest.mark.parametrize(
    "pattern", ["**/d/*", "arrays/manifest.ocdbt", "arrays/_METADATA", "note/m*"]
)
@pytest.mark.parametrize("corruption", ["truncated", "missing"])
def test_only_corruption_advises_deletion(run, pattern, corruption):
    for path in (run / "checkpoints/latest/2").glob(pattern):
        if corruption == "missing":
            path.unlink()
        else:
            path.write_bytes(path.read_bytes()[:7])
    with pytest.raises(UserError, match=r"corrupt, .* delete it"):
        read_metadata(run, "latest", 2)
        read_arrays(run, "latest", 2, make_state(0))


def test_an_older_orbax_checkpoint_is_committed_by_its_metadata(run):
    for marker in run.rglob("commit_success.txt"):
        marker.unlink()
    discard_uncommitted(run)
    assert list_checkpoint_steps(run, "latest") == [1, 2]
    assert read_best(run, make_state(0))[0] == 2
    (run / "checkpoints/latest/2/_CHECKPOINT_METADATA").write_text(
        '{"commit_timestamp_nsecs": null}'
    )
    assert list_checkpoint_steps(run, "latest") == [1]


@pytest.mark.parametrize("marker", ["commit_success.txt", "arrays/commit_success.txt"])
def test_an_uncommitted_checkpoint_falls_back_to_the_previous_one(run, marker):
    for name in ("latest", "best"):
        (run / "checkpoints" / name / "2" / marker).unlink()
    assert read_best(run, make_state(0))[0] == 1
    discard_uncommitted(run)
    with closing(Checkpoints(run, "latest")) as latest:
        assert latest.read_metadata() == {"step": 1}
        np.testing.assert_array_equal(latest.restore_arrays(make_state(0))["vector"], 1)
        latest.save(2, make_state(2), {})
    assert list_checkpoint_steps(run, "latest") == [1, 2]
    assert len(list(run.glob("checkpoints/uncommitted-*/2/arrays"))) == 2
