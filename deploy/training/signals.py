"""Turns Ctrl-C and SIGTERM into a request to stop, so that the run can save first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StopRequest:
    def __init__(self) -> None:
        self.made = False

    def listen(self) -> None:
        """Call it again after Ray starts, which sets a handler of its own."""
        if threading.current_thread() is threading.main_thread():
            for each in _SIGNALS:
                if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # nohup
                    signal.signal(each, self._handle)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.made and number == signal.SIGINT:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        self.made = True


@contextmanager
def stop_request() -> Iterator[StopRequest]:
    before = {each: signal.getsignal(each) for each in _SIGNALS}
    request = StopRequest()
    request.listen()
    try:
        yield request
    finally:
        if threading.current_thread() is threading.main_thread():
            for each, handler in before.items():
                signal.signal(each, handler or signal.SIG_DFL)
