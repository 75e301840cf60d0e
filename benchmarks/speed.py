"""A new hole and the next key on its line, side by side with the plain loop and with other engines.

Each hole goes to every method in turn, so that a change in the machine's speed meets them all alike.
"""

import argparse
import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks import llama
from benchmarks.infilling_sets import Case, read_cases
from benchmarks.plain_loop import PlainLoop
from benchmarks.timing import median_and_p95, milliseconds, speed_parser
from benchmarks.window import Window, own_engine, window
from spanfill.engine.completion.completer import Completer
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.devices.hardware import choose_device, choose_dtype, use_threads
from spanfill.engine.models.endpoint import EndpointDenoiser
from spanfill.engine.models.modernbert.loader import load_modernbert
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.text.whitespace import indent_of

Contender = Callable[[Case], tuple[float, float]]  # milliseconds for the new hole, and for the next key
_PLAIN = "plain loop"
_REST_SECONDS = 0.05  # lets the last method's threads stop spinning


def main() -> None:
    parser = speed_parser(__doc__, sample=40)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--gguf", type=Path, help="a model for llama.cpp; needs llama-cpp-python")
    parser.add_argument("--llama-server", type=Path, metavar="PROGRAM", help="also run --gguf in this")
    parser.add_argument("--endpoint", metavar="URL", help="any fill-in-the-middle server, on the same holes")
    arguments = parser.parse_args()
    use_threads()
    cases = read_cases(arguments.data, "single-line", arguments.sample + 1)
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with own_engine(), contextlib.ExitStack() as stack:
        methods = _methods(arguments, stack)
        for case in cases:
            for name, method in methods.items():
                time.sleep(_REST_SECONDS)
                times[name].append(method(case))
    dtype = str(choose_dtype(choose_device(arguments.device))).removeprefix("torch.")
    print(
        f"{arguments.model}, {torch.get_num_threads()} threads, {len(cases) - 1} holes; plain loop in {dtype}"
    )
    _print_table({name: rows[1:] for name, rows in times.items()})  # the first hole warms each one up


def _methods(arguments: argparse.Namespace, stack: contextlib.ExitStack) -> dict[str, Contender]:
    checkpoint, device = Checkpoint(arguments.model), choose_device(arguments.device)
    threads, vocabulary = torch.get_num_threads(), Vocabulary(checkpoint.folder / "tokenizer.json")
    settings = {"model": arguments.model, "device": arguments.device, "threads": threads, "time_limit_ms": 0}
    methods = {_PLAIN: _direct(PlainLoop(checkpoint, device).fill)}
    methods["spanfill lsp"] = _through(stack.enter_context(window(settings)))
    for allow_int8 in (True, False):
        denoiser = load_modernbert(checkpoint, "", device, allow_int8)
        methods[f"spanfill.engine.fill, {denoiser.info.dtype}"] = _completing(Completer(denoiser, Settings()))
    for suffix_first, layout in ((False, "prefix first"), (True, "suffix first")) if arguments.gguf else ():
        peers = {"llama-cpp-python": llama.in_process(arguments.gguf, threads)}
        if arguments.llama_server:
            server = llama.served(arguments.llama_server, arguments.gguf, threads)
            peers["llama-server"] = stack.enter_context(server)
        for name, generate in peers.items():
            methods[f"{name}, {layout}"] = _direct(llama.filler(generate, vocabulary, suffix_first))
    if arguments.endpoint:
        methods["the endpoint"] = _completing(Completer(EndpointDenoiser(arguments.endpoint), Settings()))
    return methods


def _first_key(case: Case) -> str:
    return case.answer[: len(indent_of(case.answer)) + 1]


def _direct(fill: Callable[[Case], object]) -> Contender:
    def method(case: Case) -> tuple[float, float]:
        key = _first_key(case)
        typed = Case(replace(case.hole, prefix=case.hole.prefix + key), case.answer[len(key) :] or " ")
        return milliseconds(fill, case), milliseconds(fill, typed)

    return method


def _completing(completer: Completer) -> Contender:
    return _direct(lambda case: completer.complete(case.hole))


def _through(editor: Window) -> Contender:
    """As an editor asks unprompted. The key is never one that the suggestion has, which a cache answers."""

    def method(case: Case) -> tuple[float, float]:
        editor.open(case.hole.prefix, case.hole.suffix)
        shown: list[str] = []
        new_hole = milliseconds(lambda: shown.extend(editor.ask()))
        key = _first_key(case)
        if any(text.startswith(key) for text in shown):
            key = key[:-1] + ("i" if key.endswith("r") else "r")
        return new_hole, milliseconds(editor.type_and_ask, key)

    return method


def _print_table(times: dict[str, list[tuple[float, float]]]) -> None:
    columns = {name: list(zip(*rows, strict=True)) for name, rows in times.items()}
    print(f"{'ms':34}{'new hole':>14}{'':10}{'next key':>14}")
    print(f"{'':34}" + f"{'median':>7}{'p95':>7}{'speed-up':>10}" * 2)
    for name, both in columns.items():
        cells = (
            f"{median_and_p95(own)}{statistics.median(plain) / statistics.median(own):10.1f}"
            for own, plain in zip(both, columns[_PLAIN], strict=True)
        )
        print(f"{name:34}{''.join(cells)}")


if __name__ == "__main__":
    main()
