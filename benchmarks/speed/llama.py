"""Side by side with llama.cpp on replayed commits: the first suggestion at a new place, and blocks.

llama.cpp has as many threads, keeps its prompt cache, and writes as many tokens as we did.
Build it for this processor: conda-forge's has no AVX, and writes at half the speed.
"""

import argparse
import contextlib
import itertools
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import httpx
import torch

from benchmarks.harness import milliseconds, print_table
from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.trail import Trail
from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.causal import partner, writing
from spanfill.engine.models.causal.vocabulary import CausalVocabulary
from spanfill.engine.models.interface import Candidate, Denoiser
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.replay.replayer import BlockHoles, Replayer, unhurried
from spanfill.engine.replay.typist import counted_characters, type_block
from tests.real_servers.conversion import convert

Generate = Callable[[Sequence[int], int], None]  # takes a prompt, and how many tokens to write
Times = tuple[float, float]  # ours and llama.cpp's, in milliseconds

_DENOISERS_SIZE, _PARTNER = "HuggingFaceTB/SmolLM2-135M", "smollm2-360m"
_SETTINGS = unhurried(Settings(model="modernbert-base", partner=_PARTNER, resident=False))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repositories", nargs="+", type=Path, help="clones, with their history")
    parser.add_argument("--server", type=Path, required=True, metavar="PROGRAM", help="llama-server")
    parser.add_argument("--blocks", type=int, default=4, help="the newest so many of each repository")


def run(arguments: argparse.Namespace) -> None:
    denoiser, places, blocks = open_denoiser(_SETTINGS), list[Times](), list[Times]()
    with _serving(arguments.server, _DENOISERS_SIZE) as small, _serving(arguments.server, _PARTNER) as large:
        vocabulary = CausalVocabulary(
            checkpoint := Checkpoint(_DENOISERS_SIZE), checkpoint.description["vocab_size"]
        )
        for folder in arguments.repositories:
            with contextlib.closing(Replayer(folder, _SETTINGS)) as replayer:
                for block in itertools.islice(replayer.blocks(), arguments.blocks):
                    holes = replayer.holes(block)
                    places.append(_new_place(holes, denoiser, small, vocabulary))
                    blocks += _shown_blocks(holes, denoiser, large)
                    print(f"{block.path}: {len(blocks)} blocks so far", file=sys.stderr)
    rows = []
    for name, times in (("First suggestion at a new place", places), ("A block that is shown", blocks)):
        ours, theirs = map(statistics.median, zip(*times, strict=True))
        rows.append([name, len(times), round(ours), round(theirs), f"{theirs / ours:.1f}"])
    print_table(["Median", "Cases", "spanfill (ms)", "llama.cpp", "Times as fast"], rows)


def _new_place(
    holes: BlockHoles, denoiser: Denoiser, generate: Generate, vocabulary: CausalVocabulary
) -> Times:
    """llama.cpp reads as many tokens as the denoiser's full window has."""
    hole = replace(holes.at(counted_characters(holes.block).index(True)), awaits_partner="never")
    done = Completer(denoiser, _SETTINGS).complete(hole)
    prompt = vocabulary.encode(hole.prefix + hole.suffix)
    cursor, window = len(vocabulary.encode(hole.prefix)), denoiser.info.context_tokens
    written = vocabulary.encode(done.start.text if done.start else done.text)
    return done.ms, milliseconds(generate, prompt[max(0, cursor - window) :][:window], len(written) + 1)


def _shown_blocks(holes: BlockHoles, denoiser: Denoiser, generate: Generate) -> list[Times]:
    """llama.cpp repeats all of the partner's writing, so that its cache holds the same."""
    completer, shown, last = Completer(denoiser, _SETTINGS, Trail()), list[Times](), list[Times]()

    def write_twice(cache: Any, vocabulary: Any, mixer: Any, prompt: Any, *rest: Any) -> Candidate:
        started = time.perf_counter()
        block = writing.write_block(cache, vocabulary, mixer, prompt, *rest)
        ours, tokens = 1000 * (time.perf_counter() - started), [*prompt.cached, *prompt.stem]
        last.append((ours, milliseconds(generate, tokens, len(vocabulary.encode(prompt.word + block.text)))))
        return block

    def suggest(offset: int) -> list[str]:
        last.clear()
        done = completer.complete(holes.at(offset))
        text = done.start.text if done.start else done.text * done.show
        shown.extend(last if "\n" in text else ())
        return [text] if text else []

    with mock.patch.object(partner, "write_block", write_twice):
        type_block(holes.block, suggest)
    return shown


@contextlib.contextmanager
def _serving(program: Path, model: str) -> Iterator[Generate]:
    """The model is converted to Q8_0, the nearest to our int8."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with contextlib.ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model.gguf")
        convert(Checkpoint(model).folder, file)
        flags = {"-m": file, "-t": torch.get_num_threads(), "-c": 2048, "-np": 1, "--port": port}
        command = [str(program), *(str(part) for flag in flags.items() for part in flag)]
        server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(server.kill)
        client = stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120)
        )

        def generate(prompt: Sequence[int], count: int) -> None:
            body = {"prompt": prompt, "n_predict": count, "top_k": 1, "ignore_eos": True}
            client.post("/completion", json=body).raise_for_status()

        while not _is_ready(client):
            if server.poll() is not None:
                raise SystemExit(f"`{' '.join(command)}` ended with {server.returncode}")
            time.sleep(0.2)
        yield generate


def _is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/health").is_success
    except httpx.ConnectError:
        return False
