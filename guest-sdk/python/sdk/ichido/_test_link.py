"""Talks to `ichido unit-test-host`, as docs/batch-abi.md in Ichido's repository describes."""

import atexit
import os
import subprocess
import weakref
from contextlib import suppress
from enum import IntEnum
from functools import cache
from itertools import count
from struct import Struct
from threading import Lock
from typing import IO, cast

from ._wire import Item, field, read_reply

_length, _request_head = Struct("<I"), Struct("<IBqq")
_link_numbers = count()


class Command(IntEnum):
    CALL_HELPER = 0
    GET = 1
    PUT = 2
    SCAN = 3
    READ_CLOCK = 4
    SET_TIMER = 5
    HOLD_WATERMARK = 6
    BEGIN_RECORD = 7
    END_CALL = 8
    BEGIN_DUE_TIMER = 9
    DECLARE_INPUT = 10
    ALLOW_DISORDER = 11
    ADVANCE = 12
    IDLE = 13
    WATERMARK = 14
    LIST_ENTRIES = 15
    LIST_TIMERS = 16
    GREATEST_HOLD = 17
    START_WALL_TIME = 18
    FORGET = 19


class _Child:
    """The process that serves every test host. It ends when its input closes."""

    def __init__(self) -> None:
        self._program = os.environ.get("ICHIDO_BIN") or "ichido"
        try:
            self._process = subprocess.Popen(
                [self._program, "unit-test-host"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        except OSError as error:
            raise RuntimeError(
                f"FakeHost needs the ichido program for state and timers, and cannot start "
                f"{self._program} ({error.strerror}): put it on the PATH, or set ICHIDO_BIN"
            ) from None
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._lock = Lock()
        # Requests to forget test hosts. They wait, since garbage is collected mid-exchange too.
        self.farewells: list[bytes] = []
        atexit.register(self._stop)

    def exchange(self, request: bytes) -> bytes:
        with self._lock:
            while self.farewells:
                self._exchange(self.farewells.pop())
            return self._exchange(request)

    def _exchange(self, request: bytes) -> bytes:
        # If the process has ended, the read below says so.
        with suppress(BrokenPipeError):
            self._requests.write(_length.pack(len(request)) + request)
            self._requests.flush()
        (size,) = _length.unpack(self._read(_length.size))
        return self._read(size)

    def _read(self, size: int) -> bytes:
        data = self._replies.read(size)
        if len(data) < size:
            raise RuntimeError(
                f"`{self._program} unit-test-host` has ended; it may be older than this SDK"
            )
        return data

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        with suppress(BrokenPipeError):
            self._requests.close()


@cache
def _child() -> _Child:
    return _Child()


class Link:
    """One test host's line to the child. It opens at the first `ask`, so that a test with no state
    or timers needs no child."""

    def __init__(self) -> None:
        self.is_open = False
        self._number = next(_link_numbers)
        self._untold: list[bytes] = []

    def tell(self, command: Command, *, n: int = 0, m: int = 0, a: bytes | None = None) -> None:
        """Sends a command before the next `ask`."""
        self._untold.append(self._request(command, n, m, a))

    def ask(
        self,
        command: Command,
        *,
        n: int = 0,
        m: int = 0,
        a: bytes | None = None,
        b: bytes | None = None,
    ) -> list[Item]:
        return read_reply(self._exchange(self._request(command, n, m, a, b))) or []

    def call_helper(self, request: bytes) -> bytes:
        return self._exchange(self._request(Command.CALL_HELPER, a=request))

    def _exchange(self, request: bytes) -> bytes:
        child = _child()
        if not self.is_open:
            self.is_open = True
            weakref.finalize(self, child.farewells.append, self._request(Command.FORGET))
        untold, self._untold = self._untold, []
        for earlier in untold:
            read_reply(child.exchange(earlier))
        return child.exchange(request)

    def _request(
        self,
        command: Command,
        n: int = 0,
        m: int = 0,
        a: bytes | None = None,
        b: bytes | None = None,
    ) -> bytes:
        return _request_head.pack(self._number, command, n, m) + field(a) + field(b)
