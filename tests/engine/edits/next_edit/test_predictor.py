"""`⟦old→new⟧` is the change that the user has made."""

import re
from dataclasses import replace

import pytest

from spanfill.engine.edits.next_edit.gate import fitted_gate
from spanfill.engine.edits.next_edit.history import History, hunks_between
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.edits.next_edit.predictor import at_all_sites, filled, predict
from spanfill.engine.edits.next_edit.proposals import proposals
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.syntax.languages import language_for_id
from tests.scripted import ScriptedDenoiser

NEW_PARAMETER = (
    "def scale(value⟦→, factor⟧):\n    return value * 2\n\n\ndef main(ratio):\n    print(scale(3))\n"
)


def page_of(marked, language="python"):
    old, new = (re.sub(r"(?s)⟦(.*?)→(.*?)⟧", side, marked) for side in (r"\1", r"\2"))
    history = History()
    history.record(hunks_between(0, old.split("\n"), new.split("\n")))
    return Page(new, language_for_id(language), history.changes)


def offered(marked, language="python", denoiser=None):
    page = page_of(marked, language)
    edit = predict(page)
    if edit and edit.is_masked:
        edit = filled(edit, page, Infiller(lambda: denoiser or ScriptedDenoiser(), Settings()))
    return edit and edit.change.new.strip()


@pytest.mark.parametrize(
    ("marked", "language", "line"),
    [
        (
            "def area(⟦w→width⟧, h):\n    if w < 0:\n        return 0\n    return w * h\n",
            "python",
            "if width < 0:",
        ),
        ("def f(⟦x→y⟧):\n    return x + x\n", "python", "return y + y"),
        ("def f(xs):\n    total = sum(xs)\n    return ⟦total→amount⟧\n", "python", "amount = sum(xs)"),
        ("print(load('a'))\n\n\ndef ⟦load→read⟧(path):\n    pass\n", "python", "print(read('a'))"),
        (
            "def f(o):\n    ⟦price = o.price→cost = find(o)⟧\n    return price * 2\n",
            "python",
            "return cost * 2",
        ),
        (
            "class A {\n  int ⟦size→length⟧;\n  int f() {\n    return this.size;\n  }\n}\n",
            "java",
            "return this.length;",
        ),
        (
            "const [⟦count→total⟧, setCount] = useState(0)\n",
            "typescript",
            "const [total, setTotal] = useState(0)",
        ),
        ("⟦page_size→batch_size⟧ = 1\nPAGE_SIZE = 2\n", "python", "BATCH_SIZE = 2"),
        (
            "send(ann, 'hi'⟦→, retries=3⟧)\nsend(bob, greet('x'))\n",
            "python",
            "send(bob, greet('x'), retries=3)",
        ),
        ("connect(\n    a,\n⟦→    timeout=5,\n⟧)\nconnect(\n    b,\n)\n", "python", "timeout=5,"),
        ("def f(value⟦, unused→⟧):\n    return value\n\n\nprint(f(3, None))\n", "python", "print(f(3))"),
        ("def move(⟦x, y→y, x⟧):\n    pass\n\n\nmove(left, top)\n", "python", "move(top, left)"),
        (
            "package a\nfunc get(⟦→ctx Context, ⟧id int) {\n}\nfunc run(ctx Context) {\n\tget(7)\n}\n",
            "go",
            "get(ctx, 7)",
        ),
        (
            "class A:\n    def f(self⟦→, strict⟧): ...\n\n    def g(self, strict):\n        self.f()\n",
            "python",
            "self.f(strict)",
        ),
    ],
)
def test_the_next_site_is_offered(marked, language, line):
    assert offered(marked, language) == line


@pytest.mark.parametrize(
    "marked",
    [
        "def f(xs):\n    ⟦n→count⟧ = len(xs)\n\n\ndef g(ys):\n    n = len(ys) + 2\n    return n\n",
        "def f(value⟦→, verbose=False⟧):\n    return 1\n\n\nf(3)\n",
        "def f(self, prices):\n    self.⟦items→lines⟧ = []\n    return prices.items()\n",
        "def f(x):\n    y = x + ⟦1→2⟧\n    z = y * 1\n    return z - 1\n",
        "⟦x→self.x⟧ = 1\nprint(self.x)\n",
        "⟦total→if⟧ = 1\nprint(total)\n",
        "def f(⟦total→⟧):\n    return 1\n",
    ],
)
def test_nothing_is_offered(marked):
    assert offered(marked) is None


@pytest.mark.parametrize(
    ("marked", "line"),
    [
        ("⟦x_min→self.x_min⟧ = 1\ny_min = 2\n", "self.y_min = 2"),
        ("a = ⟦→str(⟧one.size⟦→)⟧\nb = two.size\n", "b = str(two.size)"),
        ("a = n⟦+→ + ⟧1\nb = n+1\n", "b = n + 1"),
        ("if a:\n⟦→    ⟧one()\ntwo()\n", "    two()"),
        ("f(⟦self.→⟧name)\ng(a, self.name)\n", "g(a, name)"),
        ("def f(a):\n    pass\n\nf(1⟦→, limit⟧)\n", "def f(a, limit):"),
        ("⟦page_size→batch_size⟧ = 1\ngetPageSize()\n", "getBatchSize()"),
        ("⟦item→entry⟧ = 1\nallItems = []\n", "allEntries = []"),
        ("open_db()\n⟦→log()\n⟧x = 1\ny = 2\nz = 3\nopen_db()\nw = 4\n", "log()"),
    ],
)
def test_a_rule_proposes_it(marked, line):
    assert line in [proposal.change.new for proposal in proposals(page_of(marked))]


@pytest.mark.parametrize(
    ("marked", "filling", "line"),
    [
        (NEW_PARAMETER, "ratio", "print(scale(3, ratio))"),
        (NEW_PARAMETER, ("ratio", 0.05), None),
        (NEW_PARAMETER, "1 +* 2", None),
        (
            "⟦from json import loads→import json⟧\n\n\ndef f(s):\n    return loads(s)\n",
            "json.loads",
            "return json.loads(s)",
        ),
        ("def name() -> ⟦int→str⟧:\n    return 0\n", '""', 'return ""'),
        ("def name() -> ⟦int→float⟧:\n    return 0\n", "0", None),
    ],
)
def test_the_model_writes_what_the_history_does_not_give(marked, filling, line):
    denoiser = ScriptedDenoiser(filling)
    assert offered(marked, denoiser=denoiser) == line
    assert [request.transient for request in denoiser.requests] == [True]


def test_a_name_is_not_carried_out_of_its_scope():
    marked = "def f(a⟦→, b⟧):\n    pass\n\ndef g(b):\n    f(1⟦→, b⟧)\n\ndef h():\n    f(2)\n"
    assert offered(marked, denoiser=ScriptedDenoiser("None")) == "f(2, None)"


def test_an_argument_that_was_added_twice_goes_on_to_the_next_call():
    marked = "a = get(x⟦→, timeout=5⟧)\nprint(a)\nb = get(y⟦→, timeout=5⟧)\nprint(b)\nc = get(base + z)\n"
    assert offered(marked) == "c = get(base + z, timeout=5)"


def test_all_the_sites_are_those_of_the_same_variable():
    uses = "".join(f"    step({number}, total)\n" for number in range(60))
    page = page_of(f"def f():\n    ⟦total→amount⟧ = 1\n{uses}\n\ndef g(total):\n    return total\n")
    assert [change.row for change in at_all_sites(predict(page), page)] == list(range(2, 62))


def test_a_page_may_be_a_stretch_of_its_document():
    page = page_of("⟦total→amount⟧ = 1\nprint(total)\n")
    page = replace(page, first_row=100, changes=tuple(replace(change, row=100) for change in page.changes))
    assert predict(page).change.row == 101


def test_the_gate_was_fitted_on_the_evidence_that_there_is():
    texts = (NEW_PARAMETER, "⟦user→account⟧ = f(1)\nget_user = f(user)\n", "if a:\n⟦→    ⟧one()\ntwo()\n")
    names = {name for text in texts for proposal in proposals(page_of(text)) for name in proposal.evidence}
    assert names <= fitted_gate().inputs.keys()
