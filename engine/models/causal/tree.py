"""Runs many continuations of one prompt together, as a tree of tokens whose shared starts run once."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from spanfill.engine.models.causal.network import CausalNetwork
from spanfill.engine.models.interface import IsCancelled

_PASS_ROWS = 128
_DRAFTED = (0, 0, 1, 2, 3, 4, 6)  # tokens, by the length of the match. A row costs a sixth of a pass on a CPU
_LONGEST_MATCH = len(_DRAFTED) - 1


@dataclass(eq=False)
class Node:
    token: int
    columns: tuple[int, ...] = ()  # its ancestors' and its own, counted from the prompt's end
    children: dict[int, "Node"] = field(default_factory=dict)
    following: Tensor | None = None  # the log probability of each token after it, once it is read


class PromptCache:
    def __init__(self, network: CausalNetwork) -> None:
        self.network = network
        self._tokens: list[int] = []
        self._aligned = 0  # the first so many tokens ran in whole chunks

    def encode(self, prompt: Sequence[int], cancelled: IsCancelled, reproducible: bool = True) -> None:
        """What was encoded before a cancellation is kept.

        Rounding depends on where chunks start. So a `reproducible` prompt reuses only whole chunks.
        """
        kept, chunk = len(os.path.commonprefix([self._tokens, list(prompt)])), self.network.chunk_tokens
        if reproducible and not kept == self._aligned == len(prompt) == len(self._tokens):
            kept = min(kept, self._aligned) // chunk * chunk
        del self._tokens[kept:]  # a tree is about to take the later columns
        self._aligned = min(self._aligned, kept)
        while (start := len(self._tokens)) < len(prompt):
            stop = min(len(prompt), (start // chunk + 1) * chunk)
            visible = torch.ones(stop - start, stop, dtype=torch.bool).tril(start)
            self.network.run(prompt[start:stop], range(start, stop), visible, cancelled)
            self._tokens += prompt[start:stop]
            if start == self._aligned and not start % chunk:
                self._aligned = stop


class TokenTree:
    def __init__(
        self,
        cache: PromptCache,
        prompt: Sequence[int],
        stem: Sequence[int],
        cancelled: IsCancelled,
        reproducible: bool = True,
    ) -> None:
        """Every path goes on from `prompt`, which is cached, and `stem`, which is not and has a token."""
        cache.encode(prompt, cancelled, reproducible)
        self._network, self._prompt_length, self._cancelled = cache.network, len(prompt), cancelled
        self._nodes: list[Node] = []
        self._columns = 0  # nodes that have run
        self.root = self.grow(Node(-1), stem)[-1]
        self._unread = len(stem) - 1

    def grow(self, node: Node, tokens: Iterable[int]) -> list[Node]:
        """The path of `tokens` from `node`, itself included. Nothing runs yet."""
        path = [node]
        for token in tokens:
            parent = path[-1]
            if token not in parent.children:
                parent.children[token] = Node(token, (*parent.columns, len(self._nodes)))
                self._nodes.append(parent.children[token])
            path.append(parent.children[token])
        return path

    def after(self, node: Node) -> Tensor:
        """The log probability of each next token. If `node` has yet to run, all that is new runs with it."""
        while node.following is None:
            self._run(self._nodes[self._columns : self._columns + _PASS_ROWS])
        return node.following

    def _run(self, nodes: Sequence[Node]) -> None:
        start = self._prompt_length
        visible = torch.zeros(len(nodes), start + self._columns + len(nodes), dtype=torch.bool)
        visible[:, :start] = True
        for row, node in zip(visible.numpy(), nodes, strict=True):
            row[start:][list(node.columns)] = True
        positions = [start + len(node.columns) - 1 for node in nodes]
        hidden = self._network.run([node.token for node in nodes], positions, visible, self._cancelled)
        first = max(0, self._unread - self._columns)
        self._columns += len(nodes)
        if nodes[first:]:
            readings = self._network.logits(hidden[first:]).log_softmax(-1)
            for node, reading in zip(nodes[first:], readings, strict=True):
                node.following = reading


def draft_after(written: Sequence[int], sources: Iterable[Sequence[int]]) -> Sequence[int]:
    """A guess at the next tokens: what follows the longest end of `written` that a source has too."""
    best: Sequence[int] = ()
    longest = 0
    for source in sources:
        for stop in range(len(source) - 1, 0, -1):
            size = 0
            while (
                size < min(stop, len(written), _LONGEST_MATCH)
                and source[stop - 1 - size] == written[-1 - size]
            ):
                size += 1
            if size > longest:  # a longer match is surer, and so worth more rows
                best, longest = source[stop : stop + _DRAFTED[size]], size
    return best
