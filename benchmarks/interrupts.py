"""The longest that each fit would keep Ctrl-C waiting. Needs a POSIX system.

python benchmarks/interrupts.py [NAME ...] [--rows N] [--features N] [--seconds S]
"""

import argparse
import inspect
import signal
import time
from types import FrameType
from typing import Any

import numpy as np
from inputs import classes

import lexatom

_TICK_SECONDS = 0.02


def longest_wait(model: Any, X: np.ndarray, y: np.ndarray, seconds: float) -> tuple[float, str]:
    """Signal a fit all the time, and at last interrupt it. Gives the longest silence, and where."""
    start = last = time.perf_counter()
    longest = (0.0, "")

    def note(place: str) -> None:
        nonlocal last, longest
        now = time.perf_counter()
        last, longest = now, max(longest, (now - last, place))

    def on_tick(_: int, frame: FrameType | None) -> None:
        while frame and frame.f_back and "lexatom" not in frame.f_code.co_filename:
            frame = frame.f_back
        note(frame.f_code.co_qualname if frame else "")
        if last - start > seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, on_tick)
    signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
    try:
        model.fit(X, y)
    except KeyboardInterrupt:
        note("stopping")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    everything = [name for name in lexatom.__all__ if hasattr(getattr(lexatom, name), "fit")]
    everything.remove("SparseCoder")  # Its fit learns nothing.
    parser.add_argument("names", nargs="*", default=everything)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--features", type=int, default=512)
    parser.add_argument("--seconds", type=float, default=5)
    arguments = parser.parse_args()
    X, y = classes(arguments.rows, arguments.features)
    for name in arguments.names:
        kind = getattr(lexatom, name)
        model = kind(lexatom.CRC()) if "estimator" in inspect.signature(kind).parameters else kind()
        model.fit(X[:100], y[:100])  # Compiles what it needs.
        seconds, place = longest_wait(model, X, y, arguments.seconds)
        print(f"{name:20}{seconds:6.2f} s  {place}", flush=True)


if __name__ == "__main__":
    main()
