"""One hole put to the partner: its own lines, and its opinion of every text."""

import itertools
from collections.abc import Iterator, Sequence

import torch

from spanfill.engine.errors import InputError
from spanfill.engine.models.causal.edges import before_tail
from spanfill.engine.models.causal.prompt import LEAD_IN_TOKENS, prompt_for
from spanfill.engine.models.causal.tree import Node, PromptCache, TokenTree, draft_after
from spanfill.engine.models.causal.vocabulary import CausalVocabulary
from spanfill.engine.models.interface import ConsultRequest, IsCancelled, Opinion, Score

_MOST_TOKENS = 2048  # of all the texts together: each keeps a row as wide as the vocabulary
_FORKS = (3, 2, 1)  # from each of the first texts; chosen on the tuning functions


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
        own = self._own_fillings([opening, *self._forks()]) if request.max_tokens else []
        new = [text for text in own if text not in self._spellings]
        for text in new:
            self._spellings[text] = self._spell(text)
            tree.grow(tree.root, self._spellings[text][:-1])
        texts = (*request.texts, *new)
        return [Opinion(text, *self._judge(text, typed_chance), is_own=text in own) for text in texts]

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
                chances = sum(self._values(path, start)) + tree.after(path[-1])[covering].cpu()
                totals.append(chances.logsumexp(0))
                ways.append((float(chances.max()), [*start, covering[int(chances.argmax())]]))
        return float(torch.stack(totals).logsumexp(0)), max(ways)[1]

    def _values(self, path: Sequence[Node], tokens: Sequence[int]) -> list[float]:
        """Each token's log probability after its node. They leave the device in one copy."""
        each = [self._tree.after(node)[token] for node, token in zip(path, tokens, strict=False)]
        return torch.stack(each).tolist() if each else []

    def _forks(self) -> Iterator[list[int]]:
        """Starts of the texts, each with the partner's next token where that is not the text's.

        The denoiser sees the code below, so it often knows how a line starts, and not how it goes on.
        """
        for text, most in zip(self._request.texts, _FORKS, strict=False):
            yield from itertools.islice(self._departures(text), most)

    def _departures(self, text: str) -> Iterator[list[int]]:
        tokens, tree = self._spellings[text], self._tree
        line = tokens[: self._line_break(text, tokens)[0] + 1]
        for size, node in enumerate(tree.grow(tree.root, line[:-1])):
            preferred = int(tree.after(node).argmax())
            ends_too = size + 1 == len(line) and b"\n" in self._vocabulary.bytes_of[preferred]
            if preferred != line[size] and not ends_too and self._written(line[:size]).strip():
                yield [*line[:size], preferred]

    def _own_fillings(self, starts: list[list[int]]) -> list[str]:
        """Greedy from each start to the end of the line. They share passes, and drafts save some."""
        prompt, tree = self._prompt, self._tree
        sources = [*([*prompt.stem, *tokens] for tokens in self._spellings.values()), prompt.cached]
        lines = [(tokens, len(tokens) + self._request.max_tokens) for tokens in starts]
        while live := [line for line, most in lines if len(line) < most and not self._has_ended(line)]:
            nodes = [tree.grow(tree.root, tokens)[-1] for tokens in live]
            ready = [pair for pair in zip(live, nodes, strict=True) if pair[1].following is not None]
            if not ready:
                tree.grow(nodes[0], draft_after([*prompt.stem, *live[0]], sources))
            for tokens, node in ready or zip(live, nodes, strict=True):
                tokens.append(int(tree.after(node).argmax()))
        fillings = (self._filling(self._written(tokens)) for tokens in starts if self._has_ended(tokens))
        return list(dict.fromkeys(filling for filling in fillings if filling is not None))

    def _written(self, tokens: Sequence[int]) -> bytes:
        return self._vocabulary.decode(tuple(tokens))[len(self._word) :]

    def _has_ended(self, tokens: Sequence[int]) -> bool:
        """At a line break or a control token."""
        return b"\n" in self._written(tokens) or not all(
            self._vocabulary.bytes_of[last] for last in tokens[-1:]
        )

    def _filling(self, written: bytes) -> str | None:
        try:
            line = written.partition(b"\n")[0].decode()
        except UnicodeDecodeError:
            return None
        if self._request.canvas.tail and self._prompt.end and b"\n" not in written:
            return line  # the model saw the tail, and stopped before it
        return before_tail(line, self._request.canvas.tail)

    def _judge(self, text: str, typed_chance: float) -> tuple[Score, float]:
        vocabulary, tree, tokens = self._vocabulary, self._tree, self._spellings[text]
        path: list[Node] = tree.grow(tree.root, tokens[:-1])
        values = self._values(path, tokens)
        if self._prompt.end:
            values[-1] = float(tree.after(path[-1])[vocabulary.ends].logsumexp(0))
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
