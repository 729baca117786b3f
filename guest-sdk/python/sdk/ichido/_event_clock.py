"""Works out event time for unit tests, by a simpler rule than the host's."""

from collections.abc import Iterable


class EventClock:
    def __init__(self, inputs: Iterable[str], upstream: Iterable[str], out_of_order: int) -> None:
        self.idle: set[str] = set()
        self._upstream, self._out_of_order = set(upstream), out_of_order
        self.inputs = {*inputs, *self._upstream}
        self._reached: dict[str, int] = {}
        # Timestamps that do not count yet, with their topics.
        self._waiting: list[tuple[str, int]] = []

    def see(self, topic: str, timestamp: int | None) -> None:
        """Notes a record that succeeded."""
        self.idle.discard(topic)
        if timestamp is not None and topic not in self._upstream:
            self._waiting.append((topic, timestamp))

    def move(self, topic: str, to: int) -> None:
        self._reached[topic] = max(to, self._reached.get(topic, to))

    def read(self, wall_time: int | None) -> int | None:
        """The least time of the inputs that are not idle, or the greatest if all are."""
        waiting, self._waiting = self._waiting, []
        for topic, timestamp in waiting:
            if wall_time is None or timestamp <= wall_time:
                self.move(topic, timestamp - self._out_of_order)
            else:
                self._waiting.append((topic, timestamp))
        if not (active := self.inputs - self.idle):
            return max(self._reached.values(), default=None)
        if active <= self._reached.keys():
            return min(self._reached[topic] for topic in active)
        return None
