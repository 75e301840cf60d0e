"""Guesses a call from a retrieved signature and the variables in scope, as a candidate beside the model's.

A function that is not called anywhere yet gets no vote. A small model copies its name badly and confuses its
parameters with another's, while people often name a variable after the parameter that it is meant for.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spanfill.engine.completion.gate import candidate_with
from spanfill.engine.completion.hole import Hole
from spanfill.engine.index.cues import KEYWORDS, read_imports, read_typed
from spanfill.engine.index.definition import BRACKETED, NAME, without, words_of
from spanfill.engine.index.indexer import HEAD_CHARACTERS
from spanfill.engine.index.relevance import MIN_TYPED
from spanfill.engine.models.interface import Candidate
from spanfill.engine.syntax.brackets import nesting_of
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.lines import line_end, line_start, lines_after, lines_before
from spanfill.engine.text.whitespace import indent_of, to_plain

# On the training packages a guess is exactly the rest of the line 32% of the time where the model wrote
# something else, and 74% where it wrote the same (of 50 guesses, so that one is rounded down).
ALONE, AGREED = 0.32, 0.6
_CALLABLE = re.compile(
    r"^(?:class (\w+).*\n(?=.*\b(?:__init__|constructor|initialize)\())?(?:func \(.*?\))?.*?"
    r"\b(?!function\b|async\b)([^\W\d]\w*+)(?:<[^(]*>)?(?: ?[=:] (?:async )?(?:function)?)? ?\(.*",
    re.MULTILINE,
)
_VARIABLE = re.compile(r"(?<![\w.>])(?<!struct )(?:(?:self|this)\.)?[^\W\dA-Z]\w*+(?!\()")
_BLOCK = re.compile(r"\s*(?:\} *)?(?:if|else|elif|for|while|switch|try|catch|except|with|do|match|case)\b")
_NESTED = re.compile(rf"{BRACKETED}|<[^()]*?>+|\([^()]*\)")
_OPTIONAL = re.compile(r"^(?:&?(?:mut )?self|cls|void|/)?$|^\*|[=?]|\.\.\.")
_TYPE_FIRST = ("java", "c", "cpp", "csharp")
_LITERALS = ("comment", "string")
_SCOPE_CHARACTERS, _LINE_CHARACTERS = 3_000, 300  # bounds on the work; chosen, not fitted


class _Guess(NamedTuple):
    name: str
    typed: str  # of the call
    arguments: list[str]


def call_candidates(
    text: str, from_model: Sequence[Candidate], calibration: Mapping[str, float]
) -> list[Candidate]:
    """What `guess_call` gave, if anything, to be ranked with the model's candidates (the likeliest first)."""
    agreed = bool(from_model) and from_model[0].text.partition("\n")[0] == text
    return [candidate_with(AGREED if agreed else ALONE, text, calibration)] if text else []


def guess_call(hole: Hole, language: Language) -> str:
    """The rest of the call, if one signature fits what is typed and a variable fits each parameter."""
    definitions, prefix, suffix = hole.definitions, hole.prefix, hole.suffix
    typed, tail = (
        prefix[line_start(prefix) :][-_LINE_CHARACTERS:],
        suffix[: line_end(suffix[:_LINE_CHARACTERS])].strip(),
    )
    if not definitions or tail[:1] not in ("", ")", ";"):
        return ""
    above = without(
        _LITERALS, to_plain(lines_before(prefix, line_start(prefix), _SCOPE_CHARACTERS)), language
    )
    scope = _scope(above, typed)
    imports, _ = read_imports(to_plain(hole.head or lines_after(prefix, 0, HEAD_CHARACTERS)), language)
    guess = _for_typed_name(definitions, scope, typed, language, {found.alias for found in imports})
    if guess is None or f"{guess.name}(" in scope.partition("\n")[0]:
        return ""  # a function that calls itself passes other values than it got
    call, is_open = f"{guess.name}({', '.join(guess.arguments)})", "(" in guess.typed
    if not guess.arguments or not call.startswith(guess.typed):
        return ""
    if nesting_of(typed + tail, language).closers().count(")") > is_open:  # more of the line has to follow
        return ""
    if is_open and tail.startswith(")"):
        call = call[:-1]
    elif not tail and re.search(r";\s*$", above, re.MULTILINE):
        call += ";"
    return call[len(guess.typed) :]


def _for_typed_name(
    definitions: str, scope: str, typed: str, language: Language, modules: set[str]
) -> _Guess | None:
    variables = [name for name in dict.fromkeys(_VARIABLE.findall(scope)) if name not in KEYWORDS]
    callee, started = read_typed("", typed, language)
    in_module = started is not None and started.receiver in modules - {""}  # the slot has its functions first
    guesses = []
    for found in _CALLABLE.finditer(definitions):
        name = found[1] or found[2]
        if callee and callee.name == name:
            so_far = typed[typed.rfind(f"{name}(") :]
        elif started and (in_module or len(started.name) >= MIN_TYPED) and name.startswith(started.name):
            so_far = started.name
        else:
            continue
        guesses.append(_Guess(name, so_far, _arguments(found, variables, language)))
    if in_module:
        most = max((len(guess.arguments) for guess in guesses), default=0)
        guesses = [guess for guess in guesses if len(guess.arguments) == most]
        return guesses[0] if len(guesses) == 1 else None
    if len(guesses) != 1 or any(variable.startswith(guesses[0].typed) for variable in variables):
        return None
    return guesses[0]


def _arguments(found: re.Match[str], variables: list[str], language: Language) -> list[str]:
    """Empty unless each required parameter of a `_CALLABLE` has a variable of its own."""
    signature = without(_LITERALS, found[0].rpartition("\n")[2].partition(found[2])[2], language)
    listed = _NESTED.sub("", signature.partition("(")[2]).partition(")")[0].split(",")
    parameters = [
        _parameter_name(text, language) for text in map(str.strip, listed) if not _OPTIONAL.search(text)
    ]
    arguments = [_variable_for(parameter, parameters, variables) for parameter in parameters]
    return arguments if all(arguments) and len(set(arguments)) == len(arguments) else []


def _scope(above: str, typed: str) -> str:
    """From the first line of the enclosing function, as far as indentation shows it."""
    lines = above.split("\n")
    depth = len(indent_of(typed))
    for row in reversed(range(len(lines))):
        code = lines[row].lstrip()
        if code[:1].isalpha() and len(lines[row]) - len(code) < depth:
            depth = len(lines[row]) - len(code)
            if not _BLOCK.match(code):
                return "\n".join(lines[row:])
    return "\n".join(
        line for line in lines if not line[:1].isspace() and not line.rstrip().endswith((":", "{"))
    )


def _parameter_name(parameter: str, language: Language) -> str:
    names = [name for name in NAME.findall(parameter) if name != "mut"]
    if language.id in _TYPE_FIRST:  # a prototype may give the type alone
        return names[-1] if len(names) > 1 and parameter.endswith(names[-1]) else ""
    return names[0] if names else ""


def _variable_for(parameter: str, parameters: list[str], variables: list[str]) -> str:
    """The variable of that name, or else the only one that ends in it, as `old_price` does for `price`."""
    if parameter in variables:
        return parameter
    words = words_of(parameter)
    alike = [name for name in variables if name not in parameters and words_of(name)[-len(words) :] == words]
    return alike[0] if words and len(alike) == 1 else ""
