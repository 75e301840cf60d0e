"""Suggestions of several lines, from a scripted partner."""

import pytest

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.trail import Trail
from spanfill.engine.files.settings import Settings
from tests.scripted import PartneredDenoiser

FETCH = ("rows", " =", " fetch", "(", "cursor", ")")
CHECK = ("\n   ", " check", "(", "rows", ")")
GUARD = ("if", " err", " !=", " nil", " {", "\n       ", " return", " err")


def complete(denoiser, marked, language="python", trail=None, **options):
    return Completer(denoiser, Settings(), trail).complete(Hole(*marked.split("‸"), language, **options))


def test_a_block_ends_where_confidence_falls():
    denoiser = PartneredDenoiser(block=(*FETCH, *CHECK, "\n   ", (" audit", 0.02), "(", "rows", ")"))
    assert complete(denoiser, "def f(cursor):\n    ‸\n").text == "rows = fetch(cursor)\n    check(rows)"


def test_a_block_ends_where_it_meets_the_code_below():
    done = complete(PartneredDenoiser(block=(*FETCH, *CHECK)), "def f(cursor):\n    ‸\n    check(rows)\n")
    assert done.text == "rows = fetch(cursor)"


def test_a_block_ends_before_it_repeats_itself():
    done = complete(PartneredDenoiser(block=(*FETCH, *CHECK, *CHECK)), "def f(cursor):\n    ‸\n")
    assert done.text == "rows = fetch(cursor)\n    check(rows)"


def test_a_block_closes_what_it_opens_and_has_the_files_tabs_and_line_ends():
    marked = "package p\r\n\r\nfunc f() error {\r\n\terr := g()\r\n\t‸\r\n\treturn nil\r\n}\r\n"
    closed = complete(PartneredDenoiser(block=(*GUARD, "\n   ", " }")), marked, "go")
    assert closed.text == "if err != nil {\r\n\t\treturn err\r\n\t}"
    left_open = complete(PartneredDenoiser(block=GUARD), marked, "go")
    assert (left_open.start.text, left_open.start.endings) == (
        "if err != nil {\r\n\t\treturn err",
        ("\r\n\t}",),
    )


def test_a_block_that_is_left_open_gets_each_lines_closers_after_a_tab_stop():
    block = ("run", "(()", " ->", " {", "\n     ", " if", " (ok)", " {")
    start = complete(PartneredDenoiser(block=block), "class A {\n  void f() {\n    ‸\n  }\n}\n", "java").start
    assert (start.text, start.endings) == ("run(() -> {\n      if (ok) {", ("\n      }\n    });",))


def test_the_partner_is_not_asked_again_while_the_user_types_along_its_text():
    denoiser, trail = PartneredDenoiser(block=(*FETCH, *CHECK)), Trail()
    for typed, asked in (("", 1), ("rows", 1), ("other", 2)):
        complete(denoiser, f"def f(cursor):\n    {typed}‸\n", trail=trail, awaits_partner="always")
        assert len(denoiser.wrote) == asked


def test_an_unsure_block_is_offered_once_the_user_has_typed_its_unsure_start():
    denoiser, trail = PartneredDenoiser(block=(("rows", 0.02), *FETCH[1:], *CHECK)), Trail()
    assert not complete(denoiser, "def f(cursor):\n    ‸\n", trail=trail).show
    assert not complete(denoiser, "def f(cursor):\n    other‸\n", trail=trail).show
    done = complete(denoiser, "def f(cursor):\n    rows‸\n", trail=trail)
    assert (done.text, len(denoiser.wrote)) == (" = fetch(cursor)\n    check(rows)", 1)


def test_the_partners_line_stops_before_the_closers_that_the_editor_added():
    denoiser = PartneredDenoiser(block=(*FETCH, *CHECK))
    assert (
        complete(denoiser, "def f(cursor):\n    rows = fetch(‸)\n", awaits_partner="always").text == "cursor"
    )


def test_an_asked_block_may_start_with_a_line_that_would_not_parse_alone():
    guard = "if err != nil {\n        return err\n    }"
    denoiser = PartneredDenoiser(
        ("err = nil", 0.1), opinions={guard: (-1, -2)}, block=(*GUARD, "\n   ", " }")
    )
    marked = "package p\n\nfunc f() error {\n    err := g()\n    ‸\n    return nil\n}\n"
    assert complete(denoiser, marked, "go", explicit=True).text == guard


def test_an_asked_body_is_more_than_its_docstring():
    denoiser = PartneredDenoiser(
        '"""Reads."""', block=('"""Reads."""', "\n   ", " return", " fetch", "(cursor)")
    )
    done = complete(denoiser, "def f(cursor):\n    ‸\n\n\nx = 1\n", explicit=True)
    assert done.text == '"""Reads."""\n    return fetch(cursor)'


@pytest.mark.parametrize("best", ["rows = fetch(cursor)", "rows = fetch(cursor)\n    check(rows)"])
def test_an_asked_block_ends_at_the_line_that_leads_best_into_the_code_below(best):
    block = (*FETCH, *CHECK, "\n   ", " audit", "()")
    denoiser = PartneredDenoiser(("rows = fetch(cursor)", 0.5), opinions={best: (-5, -2)}, block=block)
    assert (
        complete(denoiser, "def f(cursor):\n    x = 1\n    ‸\n    return rows\n", explicit=True).text == best
    )
