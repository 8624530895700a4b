"""A run's `latest` and `best` Orbax checkpoints.

Each has two items: `arrays`, and JSON metadata under the stored name `note`.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import jax
import orbax.checkpoint as ocp
from etils import epath
from jaxtyping import PyTree

from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.core.files import is_remote
from hlgen_jax.runtime import hosts
from hlgen_jax.storage.validation import check_shapes, describe_read_error

log = logging.getLogger(__name__)

# Keeping two gives a reader of the newest checkpoint a full save interval to finish.
_MAX_TO_KEEP = 2
_COMMIT_FILE = "commit_success.txt"
_COMMIT_TIMESTAMP = re.compile(rb'"commit_timestamp_nsecs":\s*\d')


def get_checkpoint_directory(run_directory: Path, name: str) -> Path:
    """Return the directory of the checkpoints called `name`: `latest` or `best`."""
    return (
        (run_directory if is_remote(run_directory) else run_directory.resolve())
        / "checkpoints"
        / name
    )


def _list_directory(directory: Path) -> list[Path]:
    """List a local directory, which may be missing. Unlike `glob`, this raises other errors."""
    try:
        return list(directory.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def _is_committed(checkpoint: Path) -> bool:
    """Return whether a local checkpoint and both its items have Orbax's commit file.

    Orbax 0.12.0 and earlier write no such file locally, and record the commit in the metadata.
    """
    listings = [_list_directory(checkpoint / item) for item in ("", "arrays", "note")]
    markers = [any(path.name == _COMMIT_FILE for path in listing) for listing in listings]
    if any(markers) or not all(listings):
        return all(markers)
    metadata = checkpoint / "_CHECKPOINT_METADATA"
    return metadata in listings[0] and bool(_COMMIT_TIMESTAMP.search(metadata.read_bytes()))


def list_checkpoint_steps(run_directory: Path, name: str) -> list[int]:
    """Return the steps of the committed checkpoints, in ascending order.

    A directory's name does not prove a commit: a bucket has no atomic rename, and a copy of a run
    may be incomplete.
    """
    directory = get_checkpoint_directory(run_directory, name)
    if is_remote(run_directory):
        paths = [path.parent for path in directory.glob(f"*/{_COMMIT_FILE}")]
        return sorted(int(path.name) for path in paths if path.name.isdigit())
    paths = [path for path in _list_directory(directory) if path.name.isdigit()]
    return sorted(int(path.name) for path in paths if _is_committed(path))


def _list_uncommitted(run_directory: Path, name: str) -> list[Path]:
    """List the step directories, temporary or not, that are newer than every committed one."""
    directory = get_checkpoint_directory(run_directory, name)
    newest = max(list_checkpoint_steps(run_directory, name), default=-1)
    paths = directory.glob("*") if is_remote(run_directory) else _list_directory(directory)
    steps = {path: path.name.partition(".")[0] for path in paths}
    return sorted(path for path, step in steps.items() if step.isdigit() and int(step) > newest)


def discard_uncommitted(run_directory: Path) -> None:
    """Move aside uncommitted checkpoints. The caller must hold the lock on `run_directory`."""
    for name in ("latest", "best"):
        steps = list_checkpoint_steps(run_directory, name)
        fallback = f"the one of step {steps[-1]} is used" if steps else "there is no earlier one"
        for path in _list_uncommitted(run_directory, name):
            log.warning("The checkpoint %s was never committed, and %s.", path, fallback)
            # Orbax deletes the others, but treats a local directory named by a step as finalized.
            if path.name.isdigit() and not is_remote(run_directory):
                target = Path(mkdtemp(prefix=f"uncommitted-{name}-", dir=path.parents[1]))
                path.rename(target / path.name)
                log.info("It was moved to %s, which can be deleted.", target)


def _restore(item: Path, handler: ocp.CheckpointHandler, args: Any) -> Any:
    """Read one checkpoint item without synchronizing with other hosts."""
    index = hosts.process_info.index
    options = ocp.options.MultiprocessingOptions(primary_host=index, active_processes={index})
    with closing(ocp.Checkpointer(handler, multiprocessing_options=options)) as reader:
        return reader.restore(item, args=args)


@contextmanager
def _translate_read_errors(run_directory: Path, name: str, step: int) -> Iterator[Path]:
    path = get_checkpoint_directory(run_directory, name) / str(step)
    try:
        yield path
    except UserError:
        raise
    except Exception as error:  # Orbax defines no exception type.
        raise UserError(describe_read_error(path, error)) from error


def read_metadata(run_directory: Path, name: str, step: int) -> dict[str, Any]:
    """Return the JSON metadata of one checkpoint."""
    with _translate_read_errors(run_directory, name, step) as path:
        return dict(_restore(path / "note", ocp.JsonCheckpointHandler(), ocp.args.JsonRestore()))


def read_arrays(run_directory: Path, name: str, step: int, abstract_state: PyTree) -> PyTree:
    """Return the arrays of one checkpoint, with the shapes and shardings of `abstract_state`."""
    # A sharded state has padding rows, whose count depends on the device count. With `strict=False`
    # Orbax pads or truncates every array, so the shapes are checked first.
    may_have_padding = name == "latest"
    args = ocp.args.StandardRestore(abstract_state, strict=not may_have_padding)
    with _translate_read_errors(run_directory, name, step) as path:
        if may_have_padding:
            with closing(ocp.StandardCheckpointHandler()) as handler:
                metadata = handler.metadata(epath.Path(path / "arrays"))
            check_shapes(path, metadata.tree, abstract_state)
        return _restore(path / "arrays", ocp.StandardCheckpointHandler(), args)


def _list_incomplete_best(run_directory: Path) -> list[Path]:
    """List the uncommitted `best` checkpoints that cannot belong to a save in progress."""
    paths = [] if is_remote(run_directory) else _list_uncommitted(run_directory, "best")
    return [path for path in paths if path.name.isdigit()]


def read_best(run_directory: Path, abstract_state: PyTree) -> tuple[int, PyTree]:
    """Return the step and parameters of the best checkpoint. Safe to call during training."""
    while steps := list_checkpoint_steps(run_directory, "best"):
        failure = None
        try:
            params = read_arrays(run_directory, "best", steps[-1], abstract_state)
        except UserError as error:
            failure = error
        # Retry if Orbax may have deleted it, which takes `_MAX_TO_KEEP` newer finalized ones.
        if (
            sum(step > steps[-1] for step in list_checkpoint_steps(run_directory, "best"))
            >= _MAX_TO_KEEP
        ):
            continue
        if failure:
            raise failure
        for path in _list_incomplete_best(run_directory):
            log.warning("%s was never committed, so step %d is used.", path, steps[-1])
        return steps[-1], params
    if incomplete := _list_incomplete_best(run_directory):
        raise UserError(
            f"Cannot read {incomplete[-1]}: it or one of its items lacks {_COMMIT_FILE}. "
            "If the run was copied, copy it again."
        )
    raise UserError(f"{run_directory} has no checkpoint yet: let `train` reach a validation.")


class Checkpoints:
    """An asynchronous checkpoint manager. Every host opens it, and saves its local shards."""

    def __init__(self, run_directory: Path, name: str) -> None:
        self._run_directory, self._name = run_directory, name
        options = ocp.CheckpointManagerOptions(
            max_to_keep=_MAX_TO_KEEP,
            cleanup_tmp_directories=True,
            # `latest` and `best` save concurrently, so their barriers need distinct keys.
            multiprocessing_options=ocp.options.MultiprocessingOptions(
                barrier_sync_key_prefix=name
            ),
        )
        self._manager = ocp.CheckpointManager(
            get_checkpoint_directory(run_directory, name), options=options
        )

    @property
    def saved(self) -> bool:
        """Whether there is a checkpoint. A run that starts from another has one at step 0."""
        return self._manager.latest_step() is not None

    @property
    def step(self) -> int:
        """The newest step saved or being saved, or 0."""
        return self._manager.latest_step() or 0

    def read_metadata(self) -> dict[str, Any]:
        """Return the newest checkpoint's metadata."""
        return read_metadata(self._run_directory, self._name, self.step)

    def restore_arrays(self, abstract_state: PyTree) -> PyTree:
        """Return the newest arrays, with the shapes and shardings of `abstract_state`."""
        return read_arrays(self._run_directory, self._name, self.step, abstract_state)

    def save(self, step: int, arrays: PyTree, metadata: dict[str, Any]) -> None:
        """Start a save, unless a checkpoint of `step` or a later step exists."""
        if step > self.step or not self.saved:
            args = ocp.args.Composite(
                arrays=ocp.args.StandardSave(arrays), note=ocp.args.JsonSave(metadata)
            )
            with self._translate_write_errors():
                self._manager.save(step, args=args, force=True)

    def wait(self) -> None:
        """Block until the last save is finalized."""
        with self._translate_write_errors():
            self._manager.wait_until_finished()

    def close(self) -> None:
        """Wait for the last save and close. A failed save raises only here or at the next save."""
        with self._translate_write_errors():
            self._manager.close()

    @contextmanager
    def _translate_write_errors(self) -> Iterator[None]:
        try:
            yield
        except jax.errors.JaxRuntimeError:
            raise  # A lost host is not a user error, and a launcher restarts the job.
        except Exception as error:
            raise UserError(
                f"Could not save a checkpoint in {self._run_directory} ({describe_cause(error)}). "
                "Earlier ones are intact: free disk space, then run the command again to resume."
            ) from error
