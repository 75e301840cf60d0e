import pytest

from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.matches import MatchFinder
from spanfill.engine.completion.vote import Vote

BLOCK = "    rows = fetch(cursor)\n    check(rows)\n    audit(rows)\n    return finish(rows)\n"


def vote(marked, above="# padding\n" * 200, **fields):
    return Vote(MatchFinder(Hole(*(above + marked).split("‸"), "python", **fields)))


def test_in_a_small_lone_file_only_long_matches_vote():
    short, long = "total = cart.price()\nweight = cart.‸\n", "total = cart.price()\npass\ntotal = cart.‸\n"
    assert vote(short).draft() == vote(long, above="").draft() == "price()"
    assert vote(short, above="").poll([""])[0].words == ()


def test_the_longer_match_wins_and_the_vote_goes_on_from_each_start():
    lines = "total = cart.price()\nweight = cart.mass()\n"
    first, second, last = vote(f"{lines}pass\nweight = cart.‸\n").poll(["", "mass", "mass()"])
    assert (first.words[:2], second.words[0], last.words[0]) == (("mass", "price"), "()", "\n")


def test_a_half_typed_word_is_drafted_to_the_lines_end_from_above_or_below():
    line = "ctx := context.Background()\n"
    assert vote(f"{line}x()\nctx := contex‸\n").draft() == "t.Background()"
    assert vote(f"ctx := contex‸\nx()\n{line}").draft() == "t.Background()"


def test_the_filling_ends_where_a_match_has_the_text_after_the_cursor():
    assert vote("send(pack(item))\npass\nsend(‸)\n").draft() == "pack(item)"


@pytest.mark.parametrize(
    ("below", "goes_on"), [("return finish(rows)", True), ("check(rows)", False), ("quit()", False)]
)
def test_an_asked_block_goes_on_only_if_it_meets_the_code_below(below, goes_on):
    found = vote(f"def a():\n{BLOCK}def b():\n{BLOCK}def c():\n    rows = fe‸\n    {below}\n", explicit=True)
    assert (found.poll(["tch(cursor)"])[0].goes_on > 0.5) == goes_on


def test_an_ending_is_sure_if_lines_that_differ_share_it():
    lines = [f"if err := {call}; err != nil {{\n}}\n" for call in ("a()", "b.c(d)", "e(1, 2)")]
    assert vote("".join(lines) + "if e‸\n").ending("rr :=") == "); err != nil {"
    assert vote(lines[0] * 3 + "if e‸\n").ending("rr :=") == ""


def test_a_similar_block_votes_with_its_names_carried_over():
    block = "max_size = config.read('max_size')\nrequire(max_size, MaxSizeError)\npass\n"
    assert vote(f"{block}min_size = config.read(‸\n").draft() == "'min_size')"
    assert (
        vote(f"{block}min_size = config.read('min_size')\nreq‸\n").draft() == "uire(min_size, MinSizeError)"
    )
