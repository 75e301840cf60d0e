"""Three editors type, ask and cancel, beside a batch repair, while the engine is killed now and then.

It passes if every request gets exactly one reply, no suggestion is stale, and no server's memory grows.
"""

import argparse
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.single_lines import MissingLine, add_data_argument, missing_lines
from benchmarks.window import Window, add_model_argument, megabytes, own_engine
from spanfill.engine.resident.process import running_engines
from tests.lsp_client import SPANFILL, Json

_CLIENTS = 3
_PATIENCE = 0.03  # the share of requests whose answer the typist waits for
_KEY_SECONDS = 0.02
_SLIP, _SLIP_SHARE = "~", 0.05
_ALLOWED_GROWTH_MB = 10  # from the end of the first quarter, by when the caches are full
_EXPECTED_ERRORS = (-32800,)  # cancelled


@dataclass
class _SentRequest:
    position: Json
    # A request sent right after the next edit. Once that is answered, the server has seen the edit.
    witness: int | None = None


class _RestlessEditor(Window):
    """Types the answers of holes, with slips, in an editor of its own."""

    def __init__(self, number: int, root: Path, model: str, cases: list[MissingLine]) -> None:
        super().__init__({"model": model}, root)
        self.counts: Counter[str] = Counter()
        self.memory_mb: list[float] = []
        self.answers_awaited = 0
        self._random, self._cases = random.Random(number), cases
        self._requests: dict[int, _SentRequest] = {}
        self._since_edit: list[int] = []
        self._key = self._to_type = ""

    def run(self, operations: int) -> None:
        self.wait_until_ready()
        self._edit()  # opens the first hole
        for quarter in (1, 2, 3, 4):
            while self.counts.total() < operations * quarter // 4:
                self._random.choices([self._edit, self._ask, self._cancel], [5, 4, 1])[0]()
                time.sleep(self._random.expovariate(1 / _KEY_SECONDS))
            self.memory_mb.append(megabytes(self.process))
        self.client.call("shutdown")  # it cancels what is left, and each cancelled request is answered
        time.sleep(1)
        self.client.notify("exit")
        self.child.wait(60)

    def verdict(self) -> Counter[str]:
        replies = [message for message in self.client.received if "method" not in message]
        arrival = {reply["id"]: index for index, reply in enumerate(replies)}
        found = Counter(
            unanswered=len(self._requests.keys() - arrival.keys()), doubled=len(replies) - len(arrival)
        )
        for reply in replies:
            if "error" in reply and reply["error"]["code"] in _EXPECTED_ERRORS:
                found["cancelled"] += 1
            elif "error" in reply:
                found["failed"] += 1
                print("a request failed:", reply["error"])
            elif (request := self._requests.get(reply["id"])) and (items := reply["result"]["items"]):
                is_late = arrival.get(request.witness, len(replies)) < arrival[reply["id"]]
                is_stale = is_late or items[0]["range"]["start"] != request.position
                found["stale" if is_stale else "suggested"] += 1
        found["messages"] = len(self.client.notifications("window/showMessage"))
        return found

    def _edit(self) -> None:
        self.counts["edits"] += 1
        if not self._to_type:
            case = self._random.choice(self._cases)
            self._to_type = case.answer
            self.open(case.prefix, case.suffix)
            self.client.notify(
                "spanfill/cursor", {"textDocument": {"uri": self.uri}, "position": self.cursor}
            )
        elif self._key == _SLIP:
            self._key = ""
            self.erase()
        else:
            self._key = _SLIP if self._random.random() < _SLIP_SHARE else self._to_type[0]
            self._to_type = self._to_type.removeprefix(self._key)
            self.type(self._key)
        if self._since_edit:
            witness = self.client.request("spanfill/why", {})
            while self._since_edit:
                self._requests[self._since_edit.pop()].witness = witness

    def _ask(self) -> None:
        self.counts["requests"] += 1
        waits, mark = self._random.random() < _PATIENCE, len(self.client.received)
        number = self.request(invoked=waits)
        self._requests[number] = _SentRequest(self.cursor)
        self._since_edit.append(number)
        if waits:
            self.client.wait_for(lambda message: message.get("id") == number, mark)
            self.answers_awaited += 1

    def _cancel(self) -> None:
        if self._requests:  # often one that has been answered already, as happens in editors
            self.counts["cancels"] += 1
            self.client.notify("$/cancelRequest", {"id": next(reversed(self._requests))})


def _repair_until(done: threading.Event, root: Path, flags: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    while not done.is_set():
        command = [*SPANFILL, "repair", str(root), "--diff", "--unsafe-fixes", *flags]
        run = subprocess.run(command, capture_output=True, check=False)
        has_failed = not (run.returncode == 1 and run.stdout)
        counts["failed" if has_failed else "repairs"] += 1
        if has_failed:
            print(f"a repair ended with {run.returncode}:", run.stderr.decode(errors="replace"))
    return counts


def _kill_until(done: threading.Event, typists: list[_RestlessEditor], seconds: float) -> list[float]:
    """The memory of each engine just before it was killed, in MB."""
    sizes: list[float] = []
    awaited = [0] * len(typists)
    while not done.wait(seconds):
        # Three crashes with no answer between them would make a server back off, as it is meant to.
        if any(typist.answers_awaited < count + 2 for typist, count in zip(typists, awaited, strict=True)):
            continue
        for engine in running_engines().values():
            sizes.append(megabytes(engine.process))
            engine.process.kill()
            awaited = [typist.answers_awaited for typist in typists]
    return sizes


def _soak(arguments: argparse.Namespace, root: Path) -> bool:
    cases, flags = missing_lines(arguments.data, 200), ["--model", arguments.model]
    for number, case in enumerate(cases[: arguments.broken_files]):
        broken = case.prefix + case.answer + " (" + case.suffix
        (root / f"broken_{number}.py").write_text(broken, encoding="utf-8")
    typists = [_RestlessEditor(number, root, arguments.model, cases) for number in range(_CLIENTS)]
    done, began = threading.Event(), time.monotonic()
    with ThreadPoolExecutor(_CLIENTS + 2) as threads:
        repairs = threads.submit(_repair_until, done, root, flags)
        kills = threads.submit(_kill_until, done, typists, arguments.kill_every)
        try:
            list(threads.map(lambda typist: typist.run(-(-arguments.operations // _CLIENTS)), typists))
        finally:
            done.set()

    total = sum((typist.counts + typist.verdict() for typist in typists), repairs.result())
    total["engines killed"], total["seconds"] = len(kills.result()), round(time.monotonic() - began)
    faults = ("unanswered", "doubled", "stale", "failed")
    work = ("seconds", "edits", "requests", "cancels", "suggested", "cancelled", "repairs", "engines killed")
    print_table(["", "count"], ([name, total[name]] for name in (*work, "messages", *faults)))
    for number, typist in enumerate(typists):
        print(f"server {number}, MB after each quarter:", *(f"{size:.0f}" for size in typist.memory_mb))
    print("engine, MB before each kill:", *(f"{size:.0f}" for size in kills.result()))
    growth = max(typist.memory_mb[-1] - typist.memory_mb[0] for typist in typists)
    return (
        bool(total["suggested"]) and growth < _ALLOWED_GROWTH_MB and not any(total[name] for name in faults)
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    add_model_argument(parser)
    parser.add_argument("--operations", type=int, default=20_000, help="of all editors together")
    parser.add_argument("--kill-every", type=float, default=60, help="seconds between kills of the engine")
    parser.add_argument("--broken-files", type=int, default=20, help="for the batch repair")


def run(arguments: argparse.Namespace) -> int:
    with own_engine(), tempfile.TemporaryDirectory() as root:
        passed = _soak(arguments, Path(root))
    print("passed" if passed else "FAILED")
    return 0 if passed else 1
