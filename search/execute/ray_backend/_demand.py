"""Ask Ray's autoscaler for workers.

A cluster has one request, which stands until somebody replaces it. So searches send theirs through
an actor that adds them up, and that withdraws the share of a search which has been killed.
"""

import asyncio
import uuid
from collections import deque
from collections.abc import Sequence
from typing import Any

import ray

from mlhl.stages import Needs

#: A request lapses unless it is renewed within this time.
LEASE_SECONDS = 30.0
#: The autoscaler looks every five seconds, and should see the peak of that time.
_SAMPLES = 5


@ray.remote(num_cpus=0)
class _Requests:
    def __init__(self) -> None:
        self._by_search: dict[str, list[dict[str, int]]] = {}

    async def hold(self, search: str, bundles: list[dict[str, int]], seconds: float) -> None:
        self._by_search[search] = bundles
        self._send()
        await asyncio.sleep(seconds)
        if self._by_search.get(search) is bundles:
            del self._by_search[search]
            self._send()
            if not self._by_search:
                ray.kill(ray.get_runtime_context().current_actor)

    def _send(self) -> None:
        from ray.autoscaler.sdk import request_resources

        request_resources(bundles=[each for own in self._by_search.values() for each in own])


class Demand:
    """One search's request. Nothing is asked until the cluster is first too small."""

    def __init__(self) -> None:
        self._search = uuid.uuid4().hex
        self._recent: deque[Sequence[Needs]] = deque(maxlen=_SAMPLES)
        self._actor: Any = None

    def renew(self, stages: Sequence[Needs], room: Needs) -> None:
        """Ask for a cluster that could run these stages at once."""
        self._recent.append(stages)
        memory, cpus = sum(each.memory for each in stages), sum(each.cpus for each in stages)
        if self._actor or cpus > room.cpus or memory > room.memory:
            self._actor = _Requests.options(  # type: ignore[attr-defined]
                name="requests",
                namespace="mlhl",
                lifetime="detached",
                get_if_exists=True,
                resources={"node:__internal_head__": 0.001},  # It must keep no other node alive.
            ).remote()
            bundles = [
                {name: n for name, n in (("CPU", each.cpus), ("memory", each.memory)) if n}
                for each in max(self._recent, key=len)
            ]
            self._actor.hold.remote(self._search, bundles, LEASE_SECONDS)

    def withdraw(self) -> None:
        """Ask for nothing. If this does not arrive in time, the request lapses."""
        if self._actor:
            ray.wait([self._actor.hold.remote(self._search, [], 0)], timeout=1)
