"""An instruction-tuned partner writes a draft. Most of a rewrite is copied, so it is checked in runs."""

from collections.abc import Sequence

import torch

from spanfill.engine.errors import InputError
from spanfill.engine.models.causal.tree import PromptCache, draft_after
from spanfill.engine.models.causal.vocabulary import CausalVocabulary
from spanfill.engine.models.interface import CutOff, DraftFrame, IsCancelled, stop_if


def write_draft(
    cache: PromptCache,
    vocabulary: CausalVocabulary,
    prompt: Sequence[int],
    frame: DraftFrame,
    max_tokens: int,
    cancelled: IsCancelled,
) -> str:
    """Greedy. Raises CutOff."""
    if max_tokens <= 0:
        raise InputError(f"the request takes {len(prompt)} tokens, which is more than the partner can read")
    tokens = [*prompt, *vocabulary.encode(frame.opening)]
    opening, closing, written = frame.opening.encode(), frame.closing.encode(), b""
    limit = len(tokens) + max_tokens
    cache.encode(tokens[:-1], cancelled)
    while len(tokens) < limit:
        stop_if(cancelled)
        guess = draft_after(tokens, [prompt])
        rows, start = [tokens[-1], *guess], len(tokens) - 1
        visible = torch.ones(len(rows), start + len(rows), dtype=torch.bool).tril(start)
        hidden = cache.network.run(rows, range(start, start + len(rows)), visible)
        for token, guessed in zip(
            cache.network.logits(hidden).argmax(-1).tolist(), (*guess, None), strict=True
        ):
            written += (piece := vocabulary.bytes_of[token])
            if not piece or closing in written:  # a control token ends the turn
                return str(opening + written, errors="replace")
            tokens.append(token)
            if token != guessed:
                break
    raise CutOff
