"""The partner writes a block: its likeliest token at each step, after the repository's vote has moved it."""

import math
from dataclasses import replace

import numpy

from spanfill.engine.models.causal.edges import end_of_block
from spanfill.engine.models.causal.prompt import Prompt
from spanfill.engine.models.causal.tree import PromptCache, TokenTree, draft_after
from spanfill.engine.models.causal.vocabulary import CausalVocabulary
from spanfill.engine.models.fitted import Floats
from spanfill.engine.models.interface import Candidate, FillRequest, IsCancelled, TokenVotes
from spanfill.engine.models.mixing import Mixer

# The vote picks better tokens, but is too sure of them. So a token's value is mostly the partner's own.
_VOTED_SHARE = 0.3  # from the gate's likelihood on the tuning repositories
_DRAFT_REACH = 8  # tokens of a draft that one pass checks


def write_block(
    cache: PromptCache,
    vocabulary: CausalVocabulary,
    mixer: Mixer,
    prompt: Prompt,
    request: FillRequest,
    cancelled: IsCancelled,
) -> Candidate:
    canvas, (*read, last) = request.canvas, (*prompt.cached, *prompt.stem)
    tree = TokenTree(cache, read, [last], cancelled, reproducible=not request.min_probability)
    # The typed word is written again, since the text after it may change its tokens.
    word = prompt.word.encode()
    tokens = vocabulary.encode(prompt.word[:-1]) if prompt.word.isspace() and word.endswith(b" ") else []
    text, total, marks = "", 0.0, list[tuple[int, float]]()
    while len(marks) < request.max_tokens:
        written = vocabulary.decode(tokens)
        node = tree.grow(tree.root, tokens)[-1]
        votes = request.poll([text])[0] if request.poll else TokenVotes()
        if node.following is None:  # the same pass checks guesses at the next tokens
            so_far = [*prompt.stem, *tokens]
            tree.grow(node, draft_after(so_far, [so_far, prompt.cached]))
            for draft in (*request.drafts, text + votes.rest):
                drafted = vocabulary.encode(prompt.word + draft)
                if drafted[: len(tokens)] == tokens:
                    tree.grow(node, drafted[len(tokens) :][:_DRAFT_REACH])
        own, wanted = tree.after(node).cpu().numpy(), word[len(written) :]
        voted = _with_vote(own, mixer, votes, canvas.typed + text, wanted)
        allowed = vocabulary.compatible_with(wanted) if wanted else numpy.arange(len(own))
        token = int(allowed[voted[allowed].argmax()])
        own_value, voted_value = (
            float(row[token] - (numpy.logaddexp.reduce(row[allowed]) if wanted else 0))
            for row in (own, voted)
        )
        tokens.append(token)
        if len(written) + len(vocabulary.bytes_of[token]) <= len(word) and wanted:
            continue
        total += own_value + _VOTED_SHARE * (voted_value - own_value)
        size, text = len(text), vocabulary.decode(tokens)[len(word) :].decode(errors="ignore")
        if (line_break := text.find("\n", size)) > size:  # some tokenizers have `);` and a line break as one
            marks.append((line_break, total))
        marks.append((len(text), total))
        end = len(text) if not vocabulary.bytes_of[token] else end_of_block(canvas, text, request.max_lines)
        if end is not None:
            text = text[:end].rstrip()
            kept = [mark for mark in marks if mark[0] <= len(text)]
            return Candidate(text, marks[min(len(kept), len(marks) - 1)][1], marks=tuple(kept))
        if math.exp(total) < request.min_probability:
            break
    return Candidate(text, total, finished=False, marks=tuple(marks))


def _with_vote(own: Floats, mixer: Mixer, votes: TokenVotes, written: str, wanted: bytes) -> Floats:
    row, line = own.copy(), written.rpartition("\n")[2]
    if line.isspace() and not wanted:  # the indentation's last space is part of the next word's token
        wanted = b" "
    mixer.mix(row, replace(votes, goes_on=0.0), wanted, starts_line=not line)
    return row
