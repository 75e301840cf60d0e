import pytest

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.files.settings import Settings
from tests.scripted import TokenDenoiser


def complete(marked, *tokens, language="python", **settings):
    """`tokens` are texts that are all but certain, or (text, probability)."""
    return Completer(TokenDenoiser(*tokens), Settings(**settings)).complete(
        Hole(*marked.split("‸"), language)
    )


def test_the_sure_start_is_offered_with_its_closers():
    done = complete("raise Va‸\n", "lue", "Error", '("', ("oops", 0.05), '")')
    assert (done.start.text, done.start.endings, done.show) == ('lueError("', ('")',), False)


def test_a_start_ends_at_a_words_edge():
    assert complete("x = se‸\n", "ssion", ".", "get", ("_user", 0.05)).start.text == "ssion."


def test_a_sure_whole_goes_first():
    done = complete("x = se‸\n", "ssion", ".", "get", "()")
    assert (done.show, done.start) == (True, None)


def test_there_is_no_start_if_it_is_switched_off_or_too_short():
    assert complete("x = se‸\n", "ssion", ".", ("get", 0.05), partial=False).start is None
    assert complete("x = se‸\n", "t", ("()", 0.05)).start is None


@pytest.mark.parametrize(
    ("marked", "tokens"),
    [
        ("x = ab‸\n", ["cdef", ")", " +", (" y", 0.05)]),
        ("def f():\n    pass\n    ‸\n", ["x", " +", (" y", 0.05)]),
        ("x = ‸ + 1\n", ["abc", " if", (" y else z", 0.05)]),
    ],
)
def test_a_start_closes_no_stray_bracket_and_breaks_no_finished_code(marked, tokens):
    start = complete(marked, *tokens).start
    assert start is None or compile(marked.replace("‸", start.text + "".join(start.endings)), "code", "exec")


def test_a_start_stops_well_short_of_repeating_the_line_below():
    assert (
        complete("to‸\ntotal = cart.price\n", "tal", " =", " cart", ".", ("price", 0.05)).start.text
        == "tal ="
    )


def test_a_sure_end_is_kept_for_after_the_unsure_middle():
    lines = "".join(f"log.debug({text}, extra=tags)\n" for text in ("a", '"b"', "c.d"))
    start = complete(f"{lines}lo‸\n", "g", ".debug", "(", ("e", 0.05), ")").start
    assert (start.text, start.endings) == ("g.debug(", (", extra=tags)",))


def test_a_line_that_opens_a_block_comes_with_its_closer():
    start = complete("function f(a) {\n  i‸\n}\n", "f", " (", "a", ")", " {", language="javascript").start
    assert (start.text, start.endings) == ("f (a) {", ("\n  }",))


def test_with_no_project_to_vote_a_likely_line_is_shown_whole():
    done = complete("self.‸\n", "items", (".append", 0.6), "(", "item", ")")
    assert (done.text, round(done.confidence, 1)) == ("items.append(item)", 0.6)
