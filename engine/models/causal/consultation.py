"""One hole put to the partner: its own line, and its opinion of every text."""

import itertools
from collections.abc import Sequence

import torch

from spanfill.engine.errors import InputError
from spanfill.engine.models.causal.prompt import LEAD_IN_TOKENS, prompt_for
from spanfill.engine.models.causal.tree import Node, PromptCache, TokenTree, draft_after
from spanfill.engine.models.causal.vocabulary import CausalVocabulary
from spanfill.engine.models.interface import ConsultRequest, IsCancelled, Opinion, Score

_MOST_TOKENS = 2048  # of all the texts together: each keeps a row as wide as the vocabulary


class Consultation:
    def __init__(
        self,
        cache: PromptCache,
        vocabulary: CausalVocabulary,
        request: ConsultRequest,
        cancelled: IsCancelled,
    ) -> None:
        self._vocabulary, self._request = vocabulary, request
        self._prompt = prompt = prompt_for(vocabulary, request.canvas, request.context_tokens)
        self._word = prompt.word.encode()
        self._spellings = {text: self._spell(text) for text in request.texts}
        if (count := sum(map(len, self._spellings.values()))) > _MOST_TOKENS:
            raise InputError(f"the texts take {count} tokens, and the partner judges {_MOST_TOKENS} at most")
        self._tree = TokenTree(cache, prompt.cached, prompt.stem, cancelled)

    def opinions(self) -> list[Opinion]:
        request, tree = self._request, self._tree
        for tokens in self._spellings.values():
            tree.grow(tree.root, tokens[:-1])
        typed_chance, opening = self._ways_past_the_word()
        own = self._own_filling(opening) if request.max_tokens else None
        texts = list(request.texts)
        if own is not None and own not in texts:
            texts.append(own)
            self._spellings[own] = self._spell(own)
        return [Opinion(text, *self._judge(text, typed_chance), is_own=text == own) for text in texts]

    def _spell(self, text: str) -> list[int]:
        """The tokens that a file would have from the typed word on, with the lead-in."""
        prompt = self._prompt
        tokens = self._vocabulary.encode(prompt.word + text + prompt.tail + prompt.below)
        return [*tokens[: self._line_break(text, tokens)[0] + 1 + LEAD_IN_TOKENS], *prompt.end]

    def _line_break(self, text: str, tokens: Sequence[int]) -> tuple[int, bytes]:
        """Which token goes past the line's end, and its bytes up to the first that does."""
        vocabulary = self._vocabulary
        left = len(vocabulary.decode(vocabulary.encode(self._prompt.word + text + self._prompt.tail)))
        for index, token in enumerate(tokens):
            piece = vocabulary.bytes_of[token]
            if len(piece) > left:
                return index, piece[: left + 1]
            left -= len(piece)
        return len(tokens), b""

    def _ways_past_the_word(self) -> tuple[float, list[int]]:
        """The log probability that the text goes on with the typed word, and the likeliest tokens that do."""
        vocabulary, tree, word = self._vocabulary, self._tree, self._prompt.word
        tokens = vocabulary.encode(word)
        if not tokens:
            return 0.0, []
        starts = {tuple(tokens[:count]) for count in range(len(tokens))}
        if word.isspace():  # the last space of an indentation joins the word after it
            starts.add(tuple(vocabulary.encode(word[:-1])))
        paths = {start: tree.grow(tree.root, start) for start in sorted(starts)}
        totals, ways = [], []
        for start, path in paths.items():
            if covering := vocabulary.starting_with(self._word[len(vocabulary.decode(start)) :]):
                reached = sum(
                    float(tree.after(node)[token]) for node, token in zip(path, start, strict=False)
                )
                chances = reached + tree.after(path[-1])[covering]
                totals.append(chances.logsumexp(0))
                ways.append((float(chances.max()), [*start, covering[int(chances.argmax())]]))
        return float(torch.stack(totals).logsumexp(0)), max(ways)[1]

    def _own_filling(self, opening: list[int]) -> str | None:
        """Greedy, to the end of the line. Where it follows a given text or a draft, it needs no pass."""
        vocabulary, prompt = self._vocabulary, self._prompt
        sources = [*([*prompt.stem, *tokens] for tokens in self._spellings.values()), prompt.cached]
        tokens = list(opening)
        while b"\n" not in (written := vocabulary.decode(tokens)[len(self._word) :]):
            if len(tokens) - len(opening) >= self._request.max_tokens:
                return None
            node = self._tree.grow(self._tree.root, tokens)[-1]
            if node.following is None:
                self._tree.grow(node, draft_after([*prompt.stem, *tokens], sources))
            token = int(self._tree.after(node).argmax())
            if not vocabulary.bytes_of[token]:  # a control token
                break
            tokens.append(token)
        try:
            line = written.partition(b"\n")[0].decode()
        except UnicodeDecodeError:
            return None
        if self._request.canvas.tail and prompt.end and b"\n" not in written:
            return line  # the model saw the tail, and stopped before it
        return before_tail(line, self._request.canvas.tail)

    def _judge(self, text: str, typed_chance: float) -> tuple[Score, float]:
        vocabulary, tree, tokens = self._vocabulary, self._tree, self._spellings[text]
        path: list[Node] = tree.grow(tree.root, tokens[:-1])
        values = [float(tree.after(node)[token]) for node, token in zip(path, tokens, strict=True)]
        last, piece = self._line_break(text, tokens)
        lead_in = 0.0
        if piece:  # the token may hold the next line's indentation too, which is the lead-in's part
            any_break = float(tree.after(path[last])[vocabulary.starting_with(piece)].logsumexp(0))
            if self._prompt.end or self._prompt.below.strip():
                lead_in = min(0.0, sum(values[last:]) - any_break)
            values[last:] = [any_break]
        sizes = (len(vocabulary.bytes_of[token]) for token in tokens[: len(values)])
        bounds = list(itertools.accumulate(sizes, initial=-len(self._word)))  # bytes into `text`
        retyped = sum(bound <= 0 for bound in bounds[1:-1])
        values[: retyped + 1] = [*[0.0] * retyped, min(0.0, sum(values[: retyped + 1]) - typed_chance)]
        content = text.encode(errors="replace")
        offsets = [len(content[: max(0, bound)].decode(errors="ignore")) for bound in bounds]
        scored, carried = [], 0.0
        for (start, stop), value in zip(itertools.pairwise(offsets), values, strict=True):
            carried += value  # a character may take several tokens
            if stop > start:
                scored.append((start, stop, carried))
                carried = 0.0
        return Score(sum(values), tuple(scored)), lead_in


def before_tail(line: str, tail: str) -> str | None:
    """The part of a line, written without sight of the tail, that belongs before it."""
    wanted = tail.rstrip()
    if not wanted:
        return line.rstrip()
    if wanted in line:
        return line[: line.rindex(wanted)]
    starts = (wanted[:size] for size in range(len(wanted) - 1, 0, -1))
    return next((line[: line.index(start)] for start in starts if start.strip() and start in line), None)
