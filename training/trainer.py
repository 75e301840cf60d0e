"""The training loop. A step's examples follow from the seed and its number, so a run can stop anywhere."""

import io
import math
import pickle
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from spanfill.engine.errors import InputError
from spanfill.engine.models.modernbert.adapter import Adapter
from spanfill.engine.models.modernbert.network import ModernBert
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.models.supply.records import write_atomically
from spanfill.training.corpus import Corpus
from spanfill.training.examples import draw_example
from spanfill.training.lora import initial_tensors, loss_of, trainable_model

RESUME_VERSION = 2  # version 1 holds the state of another optimiser
# Chosen, not fitted.
_EXAMPLES_PER_STEP = 2
_ADAM_BETAS = (0.9, 0.98)
_WARM_UP_STEPS = 8
_LOSS_SCALE = 1 / 40  # about one over the blocks in a step
_FULL_RATE_STEPS, _LEAST_RATE = 60, 0.25
_AVERAGED_PARTS = 8  # the average covers the last of this many parts of the run
_LONGEST_AVERAGE = 500  # steps
_SAVE_EVERY = 20


@dataclass(frozen=True)
class TrainingPlan:
    out: Path
    steps: int  # the number to reach, counting those of earlier runs
    seed: int
    learning_rate: float
    validate_every: int
    validation_examples: int
    card: dict[str, Any]

    @property
    def resume_file(self) -> Path:
        return self.out.with_name(f"{self.out.name}.resume")


class Trainer:
    def __init__(
        self,
        checkpoint: Checkpoint,
        base: ModernBert,
        vocabulary: Vocabulary,
        plan: TrainingPlan,
        start: Path | None,
    ) -> None:
        """Goes on from `plan.out` if that exists, else from the adapter `start`, else from nothing."""
        self._plan, self._vocabulary = plan, vocabulary
        self._step, self._holes, self._seconds = 0, 0, 0.0
        self._history: list[dict[str, float]] = []
        self._calibration: dict[str, float] = {}
        if origin := plan.out if plan.out.exists() else start:
            adapter = Adapter.read(origin, base.shape)
            tensors, self._calibration = adapter.tensors, adapter.calibration
            if origin == plan.out:
                self._restore_counts(adapter.card)
        else:
            tensors = initial_tensors(base, checkpoint.read, vocabulary, plan.seed)
        self._tensors = {
            name: value.to(base.device).requires_grad_() for name, value in sorted(tensors.items())
        }
        self._average = {name: value.detach().clone() for name, value in self._tensors.items()}
        self._optimizer = torch.optim.Adam(self._tensors.values(), betas=_ADAM_BETAS)
        self._model = trainable_model(base, checkpoint.read, vocabulary, self._tensors)
        self._first_step = self._step  # momentum starts empty, so the rate warms up from here
        self._best_loss = math.inf
        self._improves_on_out = plan.out.exists()
        if plan.resume_file.exists():
            self._resume()

    def run(
        self, corpus: Corpus, held_out: Corpus, report: Callable[[str], None], stop: Callable[[int], bool]
    ) -> None:
        """Writes the running average of the weights to `plan.out` whenever it is the best on `held_out`.

        `stop` is asked after each step, with its number.
        """
        plan = self._plan
        if self._improves_on_out and self._best_loss == math.inf:
            self._best_loss = self._validate(held_out)["loss"]
        recent: list[float] = []
        finished = self._step >= plan.steps
        while not finished:
            recent.append(self._train_once(corpus))
            finished = self._step >= plan.steps or stop(self._step)
            if finished or self._step % plan.validate_every == 0:
                report(self._keep_if_best(held_out))
            if finished or self._step % _SAVE_EVERY == 0:
                self._save_progress()
                loss, minutes = sum(recent) / len(recent), self._seconds / 60
                report(f"step {self._step}: {self._holes} holes, {minutes:.1f} min, loss {loss:.3f}")
                recent.clear()

    def _train_once(self, corpus: Corpus) -> float:
        started, cpu_started = time.monotonic(), time.process_time()
        rng = random.Random(f"{self._plan.seed} {self._step}")
        next_token, blocks = 0.0, 0
        for _ in range(_EXAMPLES_PER_STEP):
            example = draw_example(corpus, self._vocabulary, rng)
            loss = loss_of(self._model, example)
            (loss.total * _LOSS_SCALE).backward()
            next_token, blocks = next_token + loss.next_token, blocks + loss.blocks
            self._holes += len(example.replays)
        self._step += 1
        torch.nn.utils.clip_grad_norm_(self._tensors.values(), 1.0)
        warmth = min(1.0, (self._step - self._first_step) / _WARM_UP_STEPS)
        self._optimizer.param_groups[0]["lr"] = self._plan.learning_rate * warmth * _decay(self._step)
        self._optimizer.step()
        self._optimizer.zero_grad()
        # Averaging the last part of the run does the work of a schedule that has to know its end.
        share = max(1 / _LONGEST_AVERAGE, _AVERAGED_PARTS / (self._step + _AVERAGED_PARTS))
        for name, average in self._average.items():
            average.lerp_(self._tensors[name].detach(), share)
        # A step that was suspended, or shared its core, counts only for the time that it ran.
        self._seconds += min(time.monotonic() - started, time.process_time() - cpu_started)
        return next_token / blocks

    def _keep_if_best(self, held_out: Corpus) -> str:
        scores = self._validate(held_out)
        self._history.append({"step": self._step, **scores})
        summary = f"validation at step {self._step}: loss {scores['loss']}, accuracy {scores['accuracy']:.1%}"
        if scores["loss"] >= self._best_loss:
            return f"{summary}; no gain, so {self._plan.out} stays"
        self._best_loss = scores["loss"]
        Adapter(self._average, {**self._plan.card, **self._counts()}, self._calibration).write(self._plan.out)
        return f"{summary}; wrote {self._plan.out}"

    @torch.no_grad()
    def _validate(self, held_out: Corpus) -> dict[str, float]:
        """Loss and accuracy of the averaged weights on each block's next token."""
        rng = random.Random("validation")
        self._swap_average()
        try:
            losses = [
                loss_of(self._model, draw_example(held_out, self._vocabulary, rng))
                for _ in range(self._plan.validation_examples)
            ]
        finally:
            self._swap_average()
        blocks = sum(loss.blocks for loss in losses)
        return {
            "loss": round(sum(loss.next_token for loss in losses) / blocks, 4),
            "accuracy": round(sum(loss.correct for loss in losses) / blocks, 4),
        }

    def _swap_average(self) -> None:
        for name, tensor in self._tensors.items():
            tensor.data, self._average[name] = self._average[name], tensor.data

    def _counts(self) -> dict[str, Any]:
        minutes = self._seconds / 60
        return {"steps": self._step, "holes": self._holes, "minutes": minutes, "validation": self._history}

    def _restore_counts(self, counts: dict[str, Any]) -> None:
        self._step, self._holes = counts.get("steps", 0), counts.get("holes", 0)
        self._seconds, self._history = 60 * counts.get("minutes", 0), counts.get("validation", [])

    def _save_progress(self) -> None:
        state = {
            "version": RESUME_VERSION,
            "counts": self._counts(),
            "first_step": self._first_step,
            "best_loss": self._best_loss,
            "tensors": self._tensors,
            "average": self._average,
            "optimizer": self._optimizer.state_dict(),
        }
        torch.save(state, buffer := io.BytesIO())
        write_atomically(self._plan.resume_file, buffer.getvalue())

    @torch.no_grad()
    def _resume(self) -> None:
        path = self._plan.resume_file
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            if state["version"] not in (1, RESUME_VERSION):
                raise ValueError(f"it has version {state['version']}")
            for name, tensor in self._tensors.items():
                tensor.copy_(state["tensors"][name])
                self._average[name].copy_(state["average"][name])
            if has_momentum := state["version"] == RESUME_VERSION:
                self._optimizer.load_state_dict(state["optimizer"])
        except (OSError, EOFError, RuntimeError, KeyError, ValueError, pickle.UnpicklingError) as error:
            cause = str(error).split("\n")[0]
            raise InputError(f"cannot resume from {path} ({cause}): delete it to go on without it") from error
        self._restore_counts(state["counts"])
        self._first_step = state["first_step"] if has_momentum else self._step
        self._best_loss = state["best_loss"] if has_momentum else math.inf  # it was of other examples


def _decay(step: int) -> float:
    """Large steps while the adapter learns the layout, then smaller ones."""
    return max(_LEAST_RATE, min(1.0, math.sqrt(_FULL_RATE_STEPS / step)))
