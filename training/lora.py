"""The span model with a trainable adapter, and its loss."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from spanfill.engine.models.devices.linear import Linear, frozen_linear
from spanfill.engine.models.modernbert.adapter import END_WEIGHT
from spanfill.engine.models.modernbert.layout import room_for
from spanfill.engine.models.modernbert.network import ModernBert
from spanfill.engine.models.modernbert.span import Span, SpanModel
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.training.examples import Example, ReplayStep

RANK = 16  # chosen, not fitted


@dataclass(frozen=True)
class Loss:
    total: Tensor  # weighted, over every masked slot
    next_token: float  # summed over each block's first slot
    correct: int  # first slots whose likeliest token is right
    blocks: int


def initial_tensors(
    base: ModernBert, read: Callable[[str], Tensor], vocabulary: Vocabulary, seed: int
) -> dict[str, Tensor]:
    """An adapter that changes nothing yet. The end of a span starts out as likely as the end of a line."""
    generator = torch.Generator().manual_seed(seed)
    newline = vocabulary.newline
    tensors = {END_WEIGHT: torch.cat((base.embeddings[newline].float(), base.decoder_bias[newline, None]))}
    for name in base.shape.linear_names:
        outputs, inputs = read(f"{name}.weight").shape
        tensors[f"{name}.down"] = torch.randn(RANK, inputs, generator=generator) / inputs**0.5
        tensors[f"{name}.up"] = torch.zeros(outputs, RANK)
    return tensors


def trainable_model(
    base: ModernBert, read: Callable[[str], Tensor], vocabulary: Vocabulary, tensors: dict[str, Tensor]
) -> SpanModel:
    def adapted(name: str, forward: Linear) -> Linear:
        frozen = _differentiable(forward, base.linear(read(f"{name}.weight").to(base.device, base.dtype).T))
        down, up = tensors[f"{name}.down"], tensors[f"{name}.up"]
        return lambda rows: frozen(rows).addmm_(rows @ down.to(rows.dtype).T, up.to(rows.dtype).T)

    linears = [adapted(*pair) for pair in zip(base.shape.linear_names, base.linears, strict=True)]
    # Never int8: the many small probabilities in this gradient would round to zero.
    decoder = _differentiable(base.decoder, frozen_linear(base.embeddings.T))
    return SpanModel(base, linears, decoder, tensors[END_WEIGHT], vocabulary.mask, vocabulary.end_of_span)


def loss_of(model: SpanModel, example: Example) -> Loss:
    with torch.no_grad():
        encoded, _ = model.base.encode(example.context.tokens)
    spans = [Span(model.base, example.context, gap, encoded) for gap in example.context.gaps]
    logits: list[Tensor] = []
    steps: list[ReplayStep] = []
    for stage in itertools.zip_longest(*map(_stages, example.replays)):
        work = [(span, group) for span, group in zip(spans, stage, strict=True) if group]
        logits.append(model.logits([(span, [step.block for step in group]) for span, group in work]))
        steps += [step for _, group in work for step in group]
    device = model.base.device
    targets = torch.tensor([target for step in steps for target in step.targets], device=device)
    weights = torch.tensor([weight for step in steps for weight in step.weights], device=device)
    joined = torch.cat(logits) if len(logits) > 1 else logits[0]
    losses = torch.nn.functional.cross_entropy(joined, targets, reduction="none")
    first = weights == 1
    correct = int((joined.detach()[first].argmax(-1) == targets[first]).sum())
    return Loss(losses @ weights, float(losses.detach()[first].sum()), correct, len(steps))


def _stages(steps: list[ReplayStep]) -> list[list[ReplayStep]]:
    """Blocks can share a pass while the suffix stays where it is."""
    closing = len(steps[0].block.closing)
    return [list(group) for _, group in itertools.groupby(steps, lambda s: room_for(s.block.length, closing))]


def _differentiable(forward: Linear, backward: Linear) -> Linear:
    return lambda rows: _FrozenProduct.apply(rows, forward, backward)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, forward: Linear, backward: Linear) -> Tensor:
        ctx.backward_product = backward
        return forward(rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.backward_product(gradient.contiguous()), None, None
