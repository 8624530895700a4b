"""A queue that gives each client equal service time, however much it submits."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class _Entry:
    client: str
    group: Hashable
    finish_time: float


class FairQueue[Item: Hashable]:
    """Self-clocked fair queueing (Golestani 1994), in which a flow is one group of one client.

    A client's service time is divided among its groups. Each flow is first in, first out.

    >>> queue = FairQueue()
    >>> for item in ("a1", "a2", "a3", "b1"):
    ...     queue.add(item, client=item[0], group=None, cost=1)
    >>> list(queue)
    ['a1', 'b1', 'a2', 'a3']
    """

    def __init__(self) -> None:
        self._entries: dict[Item, _Entry] = {}
        self._virtual_time = 0.0

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Item]:
        """Iterate over a snapshot of the items, in the order of service."""
        return iter(sorted(self._entries, key=self._get_finish_time))

    def add(self, item: Item, client: str, group: Hashable, cost: float) -> None:
        """Queue `item` behind the others of its flow. `cost` is its estimated service time."""
        client_entries = [entry for entry in self._entries.values() if entry.client == client]
        group_count = len({group, *(entry.group for entry in client_entries)})
        flow_times = [entry.finish_time for entry in client_entries if entry.group == group]
        start_time = max([self._virtual_time, *flow_times])
        self._entries[item] = _Entry(client, group, start_time + cost * group_count)

    def pop(self) -> Item:
        """Remove and return the next item to serve, and advance the virtual time."""
        item = min(self._entries, key=self._get_finish_time)
        self._virtual_time = self._entries.pop(item).finish_time
        return item

    def discard(self, item: Item) -> None:
        """Remove `item` without serving it, if it is queued."""
        self._entries.pop(item, None)

    def _get_finish_time(self, item: Item) -> float:
        return self._entries[item].finish_time
