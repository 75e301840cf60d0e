"""Says whether an edit adds a syntax error. Errors that were already there do not count against it."""

from dataclasses import dataclass

from spanfill.engine.syntax.brackets import nesting_of
from spanfill.engine.syntax.cpython import python_error_added
from spanfill.engine.syntax.grammars import load_grammar, parse, to_source
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.region import surroundings
from spanfill.engine.text.lines import line_end, line_start
from spanfill.engine.text.whitespace import to_plain


@dataclass(frozen=True)
class Verdict:
    error: str = ""  # holds none of the user's text
    whole: bool = True  # whether the code around the edit then parses as it stands


def is_checked(language: Language) -> bool:
    return language.checker == "cpython" or load_grammar(language) is not None


def added_error(prefix: str, old: str, new: str, suffix: str, language: Language) -> str:
    """Why replacing `old` by `new` adds a syntax error, or "". The work is bounded."""
    return judge(*surroundings(prefix, suffix, language), to_plain(old), to_plain(new), language).error


def judge(above: str, below: str, old: str, new: str, language: Language) -> Verdict:
    """`above` and `below` come from `surroundings`."""
    if language.checker == "cpython":
        return Verdict(*python_error_added(above, below, old, new, language))
    if not _errors(above + new + below, language):
        return Verdict()
    known = _errors(above + old + below, language)
    end, cursor = line_end(below), len(to_source(above))
    line, rest = above + new + below[:end], below[end:]
    before, after = (nesting_of(above + text + below, language) for text in (old, new))
    balanced = after.faults <= before.faults and after.imbalance <= before.imbalance
    first = len(to_source(above[: line_start(above)]))
    unclosed = after.closers(before=line_start(above))
    if unclosed and balanced and not _errors(f"{line}{rest}\n{unclosed}", language):
        return Verdict(whole=False)  # a file that is still being written
    for ending in _endings(line, above, bool(known) and balanced, language):
        errors = _errors(line + ending + rest, language)
        if known and (balanced or ending):
            # Recovery from another error is erratic, so only what it reports at the edit says anything.
            last = len(to_source(line + ending + rest[: len(rest) - len(rest.lstrip())]))
            errors = [
                (start, stop)
                for start, stop in errors
                if (first <= start <= last or first < stop <= last)
                and not (stop < cursor and (start, stop) in known)
            ]
            errors += [(first, last)] * (
                nesting_of(line + ending + rest, language).imbalance > before.imbalance
            )
        if not errors:
            return Verdict(whole=False)
    return Verdict(f"the {language.id} parser finds a new syntax error", whole=False)


def _endings(line: str, above: str, was_unfinished: bool, language: Language) -> list[str]:
    """Nothing, then what the user may have yet to type after the edited line."""
    nesting, code = nesting_of(line, language), line.rstrip()
    endings = [""]
    if code.endswith("{"):  # as in `items.forEach((item) => {`
        endings += ["\n" + nesting.closers(after=line_start(above)) + stop for stop in ("", ";")]
        endings.append("\n} finally {}")
    elif "}" not in language.block_ends:
        endings += [f"\n{ending}" for ending in language.block_ends]
    elif code.endswith((")", "else", ":")):
        endings.append("\n{}")
    if was_unfinished and above[line_start(above) :].strip():
        own = nesting.closers(after=line_start(above), before=len(above))
        endings += [own + stop for stop in ("", ";", ",", " {}", " {")]
    return list(dict.fromkeys(endings))


def _errors(text: str, language: Language) -> list[tuple[int, int]]:
    """Byte ranges."""
    tree = parse(to_source(text), language)
    found, pending = [], [tree.root_node] if tree else []
    while pending:
        node = pending.pop()
        broken = [child for child in node.children if child.has_error or child.is_missing]
        if node.is_error or node.is_missing or (node.has_error and not broken):  # the last: a hidden token
            found.append((node.start_byte, node.end_byte))
        pending += broken
    return found
