import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from spanfill.engine.errors import Cancelled, InputError, ModelError
from spanfill.engine.models.interface import never
from spanfill.engine.resident.scheduler import MAX_BATCH, Scheduler
from tests.engine.resident.support import wait_until


class Bench:
    """Its model upper-cases requests, and keeps stepping on any that start with "slow" until let go."""

    def __init__(self):
        self.scheduler, self.threads = Scheduler(), ThreadPoolExecutor(8)
        self.batches, self.interrupted, self.let_go = [], [], threading.Event()

    def run(self, requests, cancelled):
        self.batches.append(list(requests))
        while any(r.startswith("slow") for r in requests) and not self.let_go.wait(0.002):
            if cancelled():
                self.interrupted.append(list(requests))
                raise Cancelled("cancelled")
        if "bad" in requests:
            raise InputError("bad")
        return [request.upper() for request in requests]

    def submit(self, *requests, background=False, cancelled=never, group="fill"):
        queued = self.scheduler.queued
        call = self.threads.submit(self.scheduler.submit, group, self.run, requests, background, cancelled)
        wait_until(lambda: call.done() or (self.batches and self.scheduler.queued > queued))
        return call


@pytest.fixture
def bench():
    bench = Bench()
    yield bench
    bench.let_go.set()
    bench.threads.shutdown()


def test_waiting_callers_share_a_batch_and_equal_requests_run_once(bench):
    calls = [bench.submit(*requests) for requests in (["slow"], ["slow"], ["a", "b", "a"], ["b", "c"])]
    other = bench.submit("a", group="score")
    bench.let_go.set()
    assert [call.result() for call in calls] == [["SLOW"], ["SLOW"], ["A", "B", "A"], ["B", "C"]]
    assert other.result() == ["A"]
    assert bench.batches == [["slow"], ["a", "b", "c"], ["a"]]


def test_a_keystroke_interrupts_batch_work_which_then_finishes_in_smaller_batches(bench):
    work = bench.submit("slow1", "slow2", "slow3", "slow4", background=True)
    assert bench.submit("key").result() == ["KEY"]
    assert not work.done()
    bench.let_go.set()
    assert work.result() == ["SLOW1", "SLOW2", "SLOW3", "SLOW4"]
    assert bench.batches[1:] == [["key"], ["slow1", "slow2"], ["slow3", "slow4"]]


def test_a_long_job_takes_turns_with_others(bench):
    long = bench.submit("slow", *map(str, range(3 * MAX_BATCH)))
    short = bench.submit("short")
    bench.let_go.set()
    assert long.result()[1:] == list(map(str, range(3 * MAX_BATCH)))
    assert short.result() == ["SHORT"]
    assert bench.batches[1][0] == "short"


def test_work_stops_only_when_all_who_want_it_have_cancelled(bench):
    first, second = threading.Event(), threading.Event()
    calls = [bench.submit("slow", cancelled=event.is_set) for event in (first, second)]
    first.set()
    assert isinstance(calls[0].exception(), Cancelled)
    assert not bench.interrupted
    second.set()
    assert isinstance(calls[1].exception(), Cancelled)
    wait_until(lambda: bench.interrupted == [["slow"]])


def test_a_bad_request_fails_only_its_own_caller(bench):
    calls = [bench.submit(request) for request in ("slow", "a", "bad", "b", "c")]
    bench.let_go.set()
    assert isinstance(calls.pop(2).exception(), InputError)
    assert [call.result() for call in calls] == [["SLOW"], ["A"], ["B"], ["C"]]


def test_a_model_that_takes_no_step_fails_its_callers():
    scheduler, let_go = Scheduler(stall_seconds=0.05), threading.Event()
    with pytest.raises(ModelError, match="no step"):
        scheduler.submit("fill", lambda requests, _: [let_go.wait()], ["a"], False, never)
    assert scheduler.is_stalled
    let_go.set()
    wait_until(lambda: not scheduler.is_stalled)
