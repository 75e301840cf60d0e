"""`spanfill train`: makes an adapter from folders of code."""

import argparse
import contextlib
import itertools
import json
import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from spanfill.cli.options import add_model_arguments, minutes, terminal_progress
from spanfill.engine.errors import InputError, ModelError
from spanfill.engine.files.settings import user_settings_file
from spanfill.engine.models.supply.catalog import BASE, known_model

# Chosen, not fitted.
_CHECKS_SHARE, _MOST_CHECK_SECONDS = 0.2, 600  # of `--minutes`, kept for the held-out holes
_LEAST_HOLES = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="*", type=Path, metavar="FOLDER", help="code to learn from")
    add(
        "--out",
        required=True,
        type=Path,
        metavar="ADAPTER",
        help="the file to write; if it exists, training goes on from it",
    )
    add("--public-corpus", action="store_true", help="also use the packages behind the shipped adapters")
    add("--from-scratch", action="store_true", help="do not start from the shipped adapter")
    add("--steps", type=_count, default=500, help="stop at this step (default: %(default)s)")
    add("--minutes", type=minutes, default=float("inf"), help="for the whole run")
    add("--seed", type=int, default=0, help="decides the examples of each step (default: %(default)s)")
    add("--learning-rate", type=float, default=1e-3, help="the rate at its peak (default: %(default)s)")
    add(
        "--validate-every",
        type=_count,
        default=200,
        metavar="STEPS",
        help="how often to validate (default: %(default)s)",
    )
    add(
        "--validation-examples",
        type=_count,
        default=32,
        metavar="COUNT",
        help="on how many contexts to validate (default: %(default)s)",
    )
    add(
        "--calibration-holes",
        type=_count,
        default=200,
        metavar="COUNT",
        help="held-out holes on which the adapter is calibrated and judged (default: %(default)s)",
    )
    add_model_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    started, seconds = time.monotonic(), 60 * arguments.minutes
    if not arguments.folders and not arguments.public_corpus:
        raise InputError("name a folder of code to train on, or give --public-corpus")
    if not os.access(arguments.out.parent, os.W_OK):
        raise InputError(f"cannot write {arguments.out}: its folder is missing or read-only")

    import torch

    from spanfill.engine.models.devices.hardware import choose_device, choose_dtype
    from spanfill.engine.models.devices.linear import prefers_int8
    from spanfill.engine.models.modernbert.adapter import Adapter
    from spanfill.engine.models.modernbert.loader import load_modernbert
    from spanfill.engine.models.modernbert.network import ModernBert, Shape
    from spanfill.engine.models.modernbert.vocabulary import Vocabulary
    from spanfill.engine.models.supply.checkpoint import Checkpoint
    from spanfill.training.calibration import Guess, calibrate, guess, held_out_holes
    from spanfill.training.corpus import gather
    from spanfill.training.trainer import Trainer, TrainingPlan

    sources = gather(arguments.folders, arguments.public_corpus, _report)
    with terminal_progress() as progress:
        checkpoint = Checkpoint(BASE.name if arguments.model in (None, "auto") else arguments.model, progress)
    if checkpoint.description.get("model_type") != "modernbert":
        raise ModelError(f"adapters are trained for ModernBERT checkpoints, and {checkpoint.name} is not one")
    device = choose_device(arguments.device or "auto")
    dtype = choose_dtype(device)
    int8 = dtype == torch.float32 and prefers_int8(device)  # gradients are more exact in bf16
    base = ModernBert(Shape.of(checkpoint.description), checkpoint.read, device, dtype, int8)
    card = {
        "model": checkpoint.name,
        "data": sources.credits,
        "command": shlex.join(["spanfill", *sys.argv[1:]]),
        "hardware": f"{device.type}, {base.precision}, {torch.get_num_threads()} thread(s)",
    }
    options = ("out", "steps", "seed", "learning_rate", "validate_every", "validation_examples")
    plan = TrainingPlan(**{name: getattr(arguments, name) for name in options}, card=card)
    vocabulary = Vocabulary(checkpoint.folder / "tokenizer.json")
    trainer = Trainer(checkpoint, base, vocabulary, plan, _starting_adapter(arguments, checkpoint.name))
    _report(f"training on {len(sources.training)} files, validating on {len(sources.validation)}")
    is_interrupted = _stop_on_signal().is_set
    with terminal_progress() as progress:

        def has_ended(message: str, share: float, limit: float) -> bool:
            spent = time.monotonic() - started
            progress("loading", message, min(1.0, max(share, spent / limit)))
            return spent > limit or is_interrupted()

        for_steps = seconds - min(_CHECKS_SHARE * seconds, _MOST_CHECK_SECONDS)
        trainer.run(
            sources.training,
            sources.validation,
            _report,
            lambda step: has_ended(f"step {step}", step / plan.steps, for_steps),
        )
        del trainer, base  # the model is loaded again as users will run it
        if is_interrupted():
            return 0
        models = [load_modernbert(checkpoint, str(plan.out), device)]
        with contextlib.suppress(ModelError):  # no adapter ships for this model
            models.append(load_modernbert(checkpoint, arguments.adapter or "", device))
        guesses: list[list[Guess]] = []
        count = arguments.calibration_holes
        for hole in itertools.islice(held_out_holes(sources.validation, "calibration"), count):
            if has_ended("filling held-out holes", len(guesses) / count, seconds):
                break
            guesses.append([guess(model, *hole) for model in models])
    if len(guesses) < min(count, _LEAST_HOLES):
        _report(f"no time was left to calibrate {plan.out} and judge it: run this again with --steps 1")
        return 0
    adapter = Adapter.read(plan.out, Shape.of(checkpoint.description))
    adapter.calibration = calibrate([new for new, *_ in guesses])
    adapter.write(plan.out)
    _report(f"calibrated {plan.out}: {adapter.calibration}")
    if len(models) > 1:
        rights = [(new.is_right, old.is_right) for new, old in guesses]
        print(_verdict(rights, plan.out, arguments.adapter or "the shipped adapter"))
    return 0


def _verdict(rights: Sequence[tuple[bool, bool]], new: Path, old: str) -> str:
    """By a sign test on the holes that only one of the two adapters got right."""
    ours, theirs = map(sum, zip(*rights, strict=True))
    figures = f"Of {len(rights)} holes in held-out files, {new} fills {ours} exactly, and {old} {theirs}."
    if abs(ours - theirs) <= 1 + 2 * sum(one != other for one, other in rights) ** 0.5:
        return f"{figures}\nThat is within chance. Keep {old}, or go on with more --steps and --minutes."
    if ours < theirs:
        return (
            f"{figures}\nIt is worse. Keep {old}, or start again with more code or a lower --learning-rate."
        )
    setting = f"adapter = {json.dumps(str(new.resolve()), ensure_ascii=False)}"
    return f"{figures}\nIt helped. To use it, put this in {user_settings_file()}:\n\n{setting}"


def _starting_adapter(arguments: argparse.Namespace, model: str) -> Path | None:
    if arguments.adapter:
        return Path(arguments.adapter)
    known = known_model(model)
    return known.adapter if known and not arguments.from_scratch else None


def _stop_on_signal() -> threading.Event:
    """The first Ctrl-C ends the step, validates and saves. A second one stops at once."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


def _report(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)
