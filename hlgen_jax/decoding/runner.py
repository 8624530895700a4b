"""Runs a model's programs on documents: bucketing, sharding over devices, and compilation."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain
from operator import itemgetter
from threading import Event, Lock
from typing import Any

import jax
import numpy as np
import pyarrow as pa
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import DTypeLike
from jaxtyping import PyTree

from hlgen_jax.config import DecodeConfig
from hlgen_jax.core.documents import Document
from hlgen_jax.core.programs import ProgramCache
from hlgen_jax.data.records.buckets import Arrays, Bucket, pad_array, stack_microbatches
from hlgen_jax.data.records.featurizer import read_row
from hlgen_jax.models.base.params import build_model, get_abstract_params, load_pretrained_params
from hlgen_jax.models.base.protocol import Batch
from hlgen_jax.ops.loops import get_entry
from hlgen_jax.runtime import xla
from hlgen_jax.storage.checkpoints import read_best
from hlgen_jax.storage.runs import Run

# The capacity per device of a small batch, which is common in a server.
_SMALL_BATCH_CAPACITY = 8
# Two searches overlap their small kernels, while a third thread does host work.
_THREAD_COUNT = 3

# A callable pytree: `program(model, params, batch)` returns arrays that start with the batch axis.
# Its leaves are traced, and its structure, with any static fields, selects the executable.
Program = Callable[..., Any]


def get_batch_shapes(batch: Arrays) -> Hashable:
    """Return the part of a program's cache key that depends on `batch`."""
    return tuple((name, array.shape) for name, array in batch.items())


def _get_small_batch_limit(config: DecodeConfig) -> int:
    """Return the most rows per device that run as concurrent small batches."""
    return max(_SMALL_BATCH_CAPACITY, config.batch_size // 2)


@dataclass(frozen=True)
class DocumentGroup:
    """Featurized documents of similar length, which one thread processes."""

    # Their indices in the caller's input.
    indices: np.ndarray
    rows: list[Arrays]
    sizes: np.ndarray
    cancelled: Event


class ModelRunner:
    """A run's best parameters, replicated on this host's devices, and its compiled programs."""

    def __init__(self, run: Run) -> None:
        xla.use_compilation_cache()
        self.run, self.vocabularies = run, run.vocabularies
        self.featurizer = run.config.build_featurizer()
        self._mesh = Mesh(np.array(jax.local_devices()), ("data",))
        replicated = NamedSharding(self._mesh, PartitionSpec())
        if run.data:
            abstract_params = get_abstract_params(run.config, run.vocabularies, replicated)
            _, self.params = read_best(run.directory, abstract_params)
        else:
            self.params = load_pretrained_params(run.config, run.vocabularies, replicated)
        self.model = build_model(run.config, run.vocabularies)
        self.programs = ProgramCache()
        self._get_cast_params = cache(partial(self.model.cast_params, self.params))
        self._jitted_call = xla.jit(self._call_on_devices, static_argnames="dtype")
        self._bucket_sizes = self.featurizer.list_decoding_sizes()
        self._featurizer_lock = Lock()  # spaCy is not documented as thread-safe.

    @cached_property
    def identity(self) -> str:
        """A hash of the first 1,024 values of each parameter."""
        prefixes = (np.asarray(x).ravel()[:1024].tobytes() for x in jax.tree.leaves(self.params))
        return hashlib.sha256(b"".join(prefixes)).hexdigest()

    def list_warm_up_shapes(self, config: DecodeConfig) -> list[tuple[int, int]]:
        """Return a word count and an article count for each bucket that `config` can use."""
        device_count = self._mesh.size
        counts = 1, device_count + 1, _get_small_batch_limit(config) * device_count + 1
        return [(2 * size // 3, count) for size in self._bucket_sizes for count in counts]

    def select_bucket(self, size: int, row_count: int, config: DecodeConfig) -> Bucket:
        """Return the bucket per device for `row_count` rows up to `size`: single, small or full."""
        token_count = self._bucket_sizes[int(np.searchsorted(self._bucket_sizes, size))]
        capacity = min(config.batch_size, xla.get_search_capacity(token_count))
        rows_per_device = row_count / self._mesh.size
        if rows_per_device <= _get_small_batch_limit(config):
            capacity = 1 if rows_per_device <= 1 else min(_SMALL_BATCH_CAPACITY, capacity)
        return Bucket(capacity, token_count, self.run.config.text.max_sentence_tokens)

    def get_retry_row_count(self, row_count: int, pending_count: int) -> int:
        """Return the `row_count` for a repeated search, which avoids compiling a single-row one."""
        return min(row_count, max(pending_count, self._mesh.size + 1))

    def map_groups[T](
        self,
        function: Callable[[DocumentGroup], list[T]],
        documents: Sequence[Document],
        config: DecodeConfig,
    ) -> list[T]:
        """Call `function` on groups of `documents` in threads. Return results in input order."""
        if not documents:
            return []
        lengths = np.array([sum(map(len, document.sentences)) for document in documents])
        order = np.argsort(-lengths, kind="stable")
        group_size = self.select_bucket(0, len(documents), config).document_count * self._mesh.size
        groups = np.split(order, range(group_size, len(order), group_size))
        cancelled = Event()

        def process_group(indices: np.ndarray) -> list[T]:
            with self._featurizer_lock:
                columns = self.featurizer.extract_features([documents[i] for i in indices])
                records = self.featurizer.encode_tokens(pa.record_batch(columns), self.vocabularies)
            rows = [read_row(records, index) for index in range(len(indices))]
            return function(DocumentGroup(indices, rows, records["size"].to_numpy(), cancelled))

        with ThreadPoolExecutor(_THREAD_COUNT) as pool, ExitStack() as stack:
            stack.callback(cancelled.set)  # So that Ctrl-C waits only for the running programs.
            map_function = pool.map if len(groups) > 1 else map
            results = list(chain(*map_function(process_group, groups)))
        return [results[index] for index in np.argsort(order)]

    def run_program(
        self,
        program: Program,
        group: DocumentGroup,
        requests: Sequence[tuple[int, Arrays]],
        row_count: int,
        config: DecodeConfig,
    ) -> list[Any]:
        """Return the output of `program` for each request, on the host.

        A request is the index of a document in `group`, and arrays to add to its row of the batch.
        `row_count` is the number of requests over all groups, which selects the batch capacity.
        """
        sizes = group.sizes[[index for index, _ in requests]]
        pending = np.argsort(-sizes, kind="stable")
        outputs = {}
        while len(pending):
            if group.cancelled.is_set():
                raise CancelledError
            bucket = self.select_bucket(int(sizes[pending[0]]), row_count, config)
            selected, pending = np.split(pending, [bucket.document_count * self._mesh.size])
            batch = self._pack_batch(group, [requests[index] for index in selected], bucket)
            arrays = self._call_program(program, batch, config.precision)
            for position, index in enumerate(selected):
                row, device = divmod(position, self._mesh.size)
                outputs[index] = jax.tree.map(itemgetter((device, row)), arrays)
        return [outputs[index] for index in range(len(requests))]

    def _pack_batch(
        self, group: DocumentGroup, requests: Sequence[tuple[int, Arrays]], bucket: Bucket
    ) -> Arrays:
        """Return one microbatch per device, with the `requests` assigned round-robin."""
        device_count = self._mesh.size
        rows = [group.rows[index] for index, _ in requests]
        inputs = {name: np.stack([row[name] for _, row in requests]) for name in requests[0][1]}
        inputs["request_mask"] = np.ones(len(rows), bool)
        microbatches = []
        for device in range(device_count):
            microbatch = self.featurizer.pack_rows(rows[device::device_count], bucket)
            for name, array in inputs.items():
                shape = bucket.document_count, *array.shape[1:]
                microbatch[name] = pad_array(array[device::device_count], shape)
            microbatches.append(microbatch)
        return stack_microbatches(microbatches, device_count)

    def _call_program(self, program: Program, batch: Arrays, precision: str) -> PyTree:
        dtype = np.dtype(xla.get_compute_dtype(precision))
        arguments = program, self._get_cast_params(dtype), batch
        key = jax.tree.structure(program), get_batch_shapes(batch), dtype
        lower = partial(self._jitted_call.lower, *arguments, dtype=dtype)
        return jax.device_get(self.programs.get_program(key, lower)(*arguments))

    def _call_on_devices(
        self, program: Program, params: PyTree, microbatches: Batch, dtype: DTypeLike
    ) -> PyTree:
        """Call `program` on each device's microbatch, with no communication between devices."""
        model = build_model(self.run.config, self.vocabularies, dtype)

        def call_on_device(program: Program, params: PyTree, microbatches: Batch) -> PyTree:
            with xla.use_matmul_precision(dtype):
                outputs = program(model, params, get_entry(microbatches, 0))
            return jax.tree.map(lambda x: x[None], outputs)

        replicated, sharded = PartitionSpec(), PartitionSpec("data")
        in_specs = replicated, replicated, sharded
        return jax.shard_map(
            call_on_device, mesh=self._mesh, in_specs=in_specs, out_specs=sharded, check_vma=False
        )(program, params, microbatches)
