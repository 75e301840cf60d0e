"""Runs both passes in ONNX Runtime. With few rows, torch spends half of a pass on calling its kernels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from spanfill.engine.models.modernbert.layout import Block
from spanfill.engine.models.modernbert.network import Encoder, KeysValues, Shape
from spanfill.engine.models.modernbert.onnx_graph import Read, context_session, span_session
from spanfill.engine.models.modernbert.span import Span


class OnnxEncoder(Encoder):
    """It keeps the thread count that torch had when it was made."""

    def __init__(self, shape: Shape, read: Read) -> None:
        super().__init__(shape, torch.device("cpu"), torch.float32)
        self._embeddings = read("model.embeddings.tok_embeddings.weight").to(torch.float16, copy=True)
        self._session = context_session(shape, read, torch.get_num_threads())

    def cache(self, tokens: Sequence[int]) -> KeysValues:
        positions = torch.arange(len(tokens))
        outputs = self._session.run(self.inputs(tokens, positions, self.context_biases(positions)))
        tensors = [torch.from_numpy(output) for output in outputs]
        return KeysValues(tensors[::2], tensors[1::2])

    def inputs(self, tokens: Sequence[int], positions: Tensor, biases: Sequence[Tensor]) -> list[Tensor]:
        """What both graphs begin with."""
        inputs = [self._embeddings[torch.tensor(tokens)].float()]
        for local in (False, True):
            cos, sin = (part.chunk(2, dim=-1)[1].contiguous() for part in self.rotation(positions, local))
            inputs += [cos, sin, biases[local][None, None]]
        return inputs


class OnnxSpanModel:
    def __init__(
        self, shape: Shape, frozen: Read, adapted: Read, end_weight: Tensor, mask: int, end_of_span: int
    ) -> None:
        self._end_weight, self._mask, self._end_of_span = end_weight, mask, end_of_span
        with ThreadPoolExecutor(1) as beside:  # building a graph keeps only one core busy
            encoder = beside.submit(OnnxEncoder, shape, frozen)
            self._session = span_session(shape, adapted, torch.get_num_threads())
        self.base = encoder.result()

    def logits(self, work: Sequence[tuple[Span, Sequence[Block]]]) -> Tensor:
        """As `SpanModel.logits`. One hole's rows already keep a CPU busy, so holes run in turn."""
        each = [self._logits(span, blocks) for span, blocks in work]
        return torch.cat(each) if len(each) > 1 else each[0]

    def _logits(self, span: Span, blocks: Sequence[Block]) -> Tensor:
        tokens = [token for block in blocks for token in block.tokens]
        positions = torch.tensor(span.begin_pass(blocks))
        masked = torch.tensor([row for row, token in enumerate(tokens) if token == self._mask])
        caches = [parts for layer in zip(span.keys, span.values, strict=True) for parts in layer]
        for parts in caches:
            parts[:] = map(Tensor.contiguous, parts)  # once here, and not by the runtime in every pass
        inputs = [*self.base.inputs(tokens, positions, span.biases), span.rows_to_keep, masked]
        outputs = self._session.run([*inputs, *(part for parts in caches for part in parts)])
        *kept, features, logits = map(torch.from_numpy, outputs)
        for parts, rows in zip(caches, kept, strict=True):
            parts[-1] = rows
        logits[:, self._end_of_span] = (features * self._end_weight[:-1]).sum(-1) + self._end_weight[-1]
        return logits
