"""llama.cpp as a peer for speed. It gets as many tokens as we do, and writes the whole answer."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx

from benchmarks.infilling_sets import Case
from benchmarks.plain_loop import context_of
from spanfill.engine.models.modernbert.vocabulary import Vocabulary

Generate = Callable[[list[int], int], None]  # (prompt, how many tokens to write), with the prompt cache on

_CONTEXT = 2048
_MARKS = (3, 4, 5)  # stand for the three infilling tokens
_FIRST_ID, _ID_COUNT = 100, 40_000  # ordinary tokens of any vocabulary; which ones makes no odds to the time
# The bias is there because the server refuses to send broken UTF-8.
_SAMPLING = {"top_k": 1, "ignore_eos": True, "cache_prompt": True, "logit_bias": [[_FIRST_ID, 100]]}


def filler(
    generate: Generate, vocabulary: Vocabulary, window: int, suffix_first: bool
) -> Callable[[Case], None]:
    def fill(case: Case) -> None:
        sides = context_of(case, vocabulary, window)
        prefix, suffix = ([_FIRST_ID + token % _ID_COUNT for token in side] for side in sides)
        if suffix_first:
            prompt = [_MARKS[1], *suffix, _MARKS[0], *prefix, _MARKS[2]]
        else:
            prompt = [_MARKS[0], *prefix, _MARKS[1], *suffix, _MARKS[2]]
        generate(prompt, len(vocabulary.encode(case.answer)) + 1)  # and the token that ends it

    return fill


def in_process(model: Path, threads: int) -> Generate:
    """llama-cpp-python, which pays for no protocol."""
    from llama_cpp import Llama

    llama = Llama(str(model), n_ctx=_CONTEXT, n_threads=threads, n_threads_batch=threads, verbose=False)

    def generate(prompt: list[int], count: int) -> None:
        for _ in zip(range(count), llama.generate(prompt, temp=0, top_k=1), strict=False):
            pass

    return generate


@contextlib.contextmanager
def served(program: Path, model: Path, threads: int) -> Iterator[Generate]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = {"-m": model, "-t": threads, "-c": _CONTEXT, "-np": 1, "--host": "127.0.0.1", "--port": port}
    command = [str(program), *(str(part) for flag in flags.items() for part in flag)]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client,
    ):

        def generate(prompt: list[int], count: int) -> None:
            body = {"prompt": prompt, "n_predict": count, **_SAMPLING}
            client.post("/completion", json=body).raise_for_status()

        try:
            while not _is_ready(client):
                if server.poll() is not None:
                    raise SystemExit(f"`{' '.join(command)}` ended with {server.returncode}")
                time.sleep(0.2)
            yield generate
        finally:
            server.kill()


def _is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/health").is_success
    except httpx.ConnectError:
        return False
