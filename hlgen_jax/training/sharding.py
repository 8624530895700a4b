"""The sharding of trainable parameters and optimizer state: replicated, or sharded by rows."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree

from hlgen_jax.training.mesh import AXIS, Devices


@dataclass(frozen=True)
class Layout:
    """If `sharded`, each matrix is sharded by rows and all-gathered at each step.

    Rows are padded with zeros to a multiple of the device count. The padding gets no gradient.
    """

    devices: Devices
    sharded: bool

    def _is_sharded(self, array: Any) -> bool:
        return self.sharded and array.ndim > 1 and array.shape[0] >= self.devices.count

    def _pad_rows(self, array: Array) -> Array:
        if not self._is_sharded(array):
            return array
        return jnp.pad(array, [(0, -len(array) % self.devices.count)] + [(0, 0)] * (array.ndim - 1))

    def get_sharding(self, array: Any) -> NamedSharding:
        """Return the `NamedSharding` for `array`: a parameter, gradient or optimizer moment."""
        return self.devices.data_sharding if self._is_sharded(array) else self.devices.replicated

    def pad_tree(self, tree: PyTree) -> PyTree:
        """Pad the rows of each sharded array in `tree` to a multiple of the device count."""
        return jax.tree.map(self._pad_rows, tree)

    def gather_tree(self, tree: PyTree, abstract_tree: PyTree) -> PyTree:
        """Replicate the arrays of `tree`, and unpad them to the shapes of `abstract_tree`."""

        def gather_array(array: Array, abstract_array: Any) -> Array:
            if not self._is_sharded(array):
                return array
            replicated = jax.lax.with_sharding_constraint(array, self.devices.replicated)
            return replicated[: abstract_array.shape[0]]

        return jax.tree.map(gather_array, tree, abstract_tree)

    def sum_across_devices(self, spec: PartitionSpec, tree: PyTree) -> PyTree:
        """Inside `shard_map`, all-reduce `tree` if `spec` is replicated, or reduce-scatter it."""
        if self.devices.count == 1:  # XLA would copy it.
            return tree
        if spec == self.devices.replicated.spec:
            return jax.lax.psum(tree, AXIS)
        return jax.lax.psum_scatter(self.pad_tree(tree), AXIS, tiled=True)
