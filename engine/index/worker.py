"""The index's thread: when it works, and when it keeps out of the way."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator

log = logging.getLogger(__name__)

Chore = Callable[[], Iterator[None]]  # it can be paused or dropped wherever it yields

# Chosen, not fitted.
SETTLE_SECONDS = 1.2  # an edited buffer is read once the keys have paused for this long
RESCAN_SECONDS = 1.0
ACTIVE_SECONDS = 60.0  # the thread sleeps once the user has been idle for this long
_TYPING_SECONDS = 0.5
_REST_WHILE_TYPING = 3  # while the user types, the thread rests this many times as long as it worked
_REST_BETWEEN_SCANS = 50  # times a scan's CPU time: 2% of a core, however large the workspace
_SLICE_SECONDS, _LONGEST_REST_SECONDS = 0.005, 0.1


class IndexThread:
    """Runs jobs, and between them a scan that repeats for as long as the user is active."""

    def __init__(self, scan: Chore) -> None:
        self._scan = scan
        self._wake = threading.Condition()
        self._jobs: dict[Hashable, tuple[float, Chore]] = {}  # with the time that each is due
        self._scanning: Iterator[None] | None = None
        self._scan_due = self._scan_cost = self._last_scan_cost = 0.0
        self._scans_started = self._scans_done = 0
        self._scans_owed = 1  # this many scans have to start, even if the user is idle
        self._active_at = -ACTIVE_SECONDS + time.monotonic()
        self._busy = self._closed = False
        self._thread = threading.Thread(target=self._run, name="spanfill-index", daemon=True)

    def start(self) -> None:
        with self._wake:
            if self._thread.ident is None and not self._closed:
                self._thread.start()

    def close(self) -> None:
        with self._wake:
            self._closed = True
            self._jobs.clear()
            self._wake.notify_all()

    def submit(self, key: Hashable, job: Chore, settle: bool = False) -> None:
        """Replaces a waiting job with the same key."""
        with self._wake:
            self._jobs[key] = time.monotonic() + settle * SETTLE_SECONDS, job
            self._wake.notify_all()

    def note_activity(self) -> None:
        with self._wake:
            was_asleep = time.monotonic() - self._active_at > ACTIVE_SECONDS
            self._active_at = time.monotonic()
            if was_asleep:
                self._wake.notify_all()

    def wait(self, timeout: float | None, rescan: bool) -> bool:
        with self._wake:
            if rescan:
                self._scans_owed = self._scans_started + 1
            self._jobs = {key: (0.0, job) for key, (_, job) in self._jobs.items()}
            self._wake.notify_all()
            return self._thread.ident is None or self._wake.wait_for(self._is_idle, timeout)

    def _is_idle(self) -> bool:
        return self._closed or not (self._jobs or self._busy or self._scans_done < self._scans_owed)

    def _run(self) -> None:
        while work := self._next_work():
            try:
                work()
            except Exception as error:  # the message could quote a user's file
                log.error("indexing failed with %s", type(error).__name__)

    def _next_work(self) -> Callable[[], None] | None:
        with self._wake:
            self._busy = False
            self._wake.notify_all()
            while not self._closed:
                now = time.monotonic()
                dues = [due for due, _ in self._jobs.values()]
                if dues and min(dues) <= now:
                    _, job = self._jobs.pop(next(key for key, (due, _) in self._jobs.items() if due <= now))
                    self._busy = True
                    return lambda: self._finish(job())
                active = now - self._active_at < ACTIVE_SECONDS
                owed = self._scans_started < self._scans_owed
                if self._scanning is None and (owed or (active and now >= self._scan_due)):
                    self._scanning, self._scan_cost = self._scan(), 0.0
                    self._scans_started += 1
                if self._scanning is not None:
                    return self._advance_scan
                dues += [self._scan_due] if active else []
                self._wake.wait(min(dues) - now if dues else None)
        return None

    def _finish(self, steps: Iterator[None]) -> None:
        while not self._closed and self._advance(steps):
            pass

    def _advance_scan(self) -> None:
        started, unfinished = time.thread_time(), False
        try:
            unfinished = self._scanning is not None and self._advance(self._scanning)
        finally:
            self._scan_cost += time.thread_time() - started
            if not unfinished:
                # One scan that had much to read should not put off the next.
                cost, self._last_scan_cost = min(self._scan_cost, self._last_scan_cost), self._scan_cost
                rest = max(RESCAN_SECONDS, cost * _REST_BETWEEN_SCANS)
                self._scanning, self._scan_due = None, time.monotonic() + rest
                self._scans_done += 1

    def _advance(self, steps: Iterator[None]) -> bool:
        """Works for one slice of time. False once the steps have run out."""
        started = time.monotonic()
        for _ in steps:
            now = time.monotonic()
            if now - started > _SLICE_SECONDS:
                if now - self._active_at < _TYPING_SECONDS:
                    time.sleep(min(_LONGEST_REST_SECONDS, (now - started) * _REST_WHILE_TYPING))
                return True
        return False
