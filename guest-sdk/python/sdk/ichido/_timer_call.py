"""Lets a helper stamp the outputs of the timer that it handles."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ._records import Output, Timer

_stamp: int | None = None


def run_timer(handler: Callable[[Timer], Iterable[Output] | None], timer: Timer) -> list[Output]:
    """Runs the author's `on_timer`, and stamps its outputs as the helpers have asked."""
    stamp_outputs(None)
    return [stamped(output, _stamp) for output in handler(timer) or ()]


def stamp_outputs(timestamp: int | None) -> None:
    """Sets the timestamp for the rest of this timer's outputs."""
    global _stamp
    _stamp = timestamp


def stamped(output: Output, timestamp: int | None) -> Output:
    # What is no output is refused later, with a better message.
    if timestamp is None or not isinstance(output, Output) or output.timestamp is not None:
        return output
    if type(output) is not Output:
        return replace(output, timestamp=timestamp)
    # The same as `replace`, which takes several times as long.
    return Output(
        output.key, output.value, output.headers, output.topic, output.partition, timestamp
    )
