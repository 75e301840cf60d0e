# ruff: noqa: E501
import pytest

NEEDLE = "def zorvel_quint(ledger, fee_rate):"
FILES = {
    "shop/billing.py": f"{NEEDLE}\n    pass\n",
    "shop/tank.py": "class Vessel:\n    def drain(self, valve):\n        pass\n\n\n"
    "class Tank(Vessel):\n    def __init__(self, litres):\n        pass\n",
    "shop/decoys.py": "".join(f"def helper_{n}(item, count):\n    return item\n\n\n" for n in range(40))
    + "def retry_later(job):\n    pass\n\n\ndef result_of(job):\n    pass\n",
}


@pytest.mark.parametrize(
    "text",
    [
        "import shop.billing as b\nb.other()\nx = b.‸",
        "from shop.billing import zorvel_quint as zq\nzq(‸)",
        "from shop.billing import ‸",
        "x = billing.‸",
        "def run():\n    x = zor‸\n",
        "def run():\n    x = zorvel_quint(len(a), '(', ‸)\n",
        "def run():\n    x = zorvel_quint(\n        a,\n        ‸\n    )\n",
        "\ufefffrom shop.billing import zorvel_quint\r\n\r\ndef run():\r\n\tzor‸\r\n",
        "x = zorvel_quint('#', [‸])",
        "x = zorvel_quint(a, 'it is ‸",
    ],
)
def test_each_cue_brings_the_definition_first(project, text):
    assert project(FILES).ask(text).split("\n")[0] == NEEDLE


@pytest.mark.parametrize(
    "text",
    [
        "from shop.billing import zorvel_quint\n\n\ndef run(ledger, fee_rate):\n    ‸\n",
        "def run():\n    ret‸\n",
        "resting = 1\nprint(res‸",
        "# zorvel‸",
        "x = 'zorvel‸",
        "def zorv‸",
        "import numpy as np\nnp.zeros(1)\nnp.zor‸",
        f"{NEEDLE}\n    pass\n\nzorvel_quint(‸)",
    ],
)
def test_no_cue_brings_nothing(project, text):
    assert project(FILES).ask(text) == ""


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("t = Tank(‸)", "class Tank:\ndef __init__(self, litres):"),
        ("t = Tank(3)\nt.‸", "def drain(self, valve):"),
        ("def f(t: Tank):\n    t.drain(‸)", "def drain(self, valve):"),
        ("class Mine(Tank):\n    def f(self):\n        self.dra‸", "def drain(self, valve):"),
        ("class Mine(Tank):\n    def f(self):\n        super().__init__(‸)", "def __init__(self, litres):"),
    ],
)
def test_classes_and_their_bases(project, text, wanted):
    assert wanted in project(FILES).ask(text)


@pytest.mark.parametrize(
    ("files", "name", "text", "wanted"),
    [
        ({"lib/fee-math.ts": "export function vun(a: Cents) {}"}, "a.js", "import * as m from './lib/fee-math.js';\nm.‸", "export function vun(a: Cents) {"),
        ({"fees.js": "exports.vun = function (a) {};"}, "a.js", "const { vun } = require('./fees');\nvun‸", "exports.vun = function (a) {"),
        ({"fees/x.go": "package fees\nfunc Vun(a int) {\n}"}, "a.go", 'import (\n\t"fmt"\n\t"m/fees"\n)\nfunc f() {\n\tfees.‸', "func Vun(a int) {"),
        ({"src/fees.rs": "pub fn vun(a: u8) {}"}, "src/main.rs", "use crate::fees::{vun};\nfn main() {\n    vun‸", "pub fn vun(a: u8) {"),
        ({"p/Fees.java": "class Fees {\n  int vun(int a) {}\n}"}, "A.java", "class A {\n  void f(Fees x) {\n    x.‸", "int vun(int a) {"),
        ({"fees.h": "int vun(int a);"}, "a.cpp", '#include "fees.h"\nint main() {\n  vun‸', "int vun(int a);"),
        ({"fees.lua": "function M.vun(a)\n  return a\nend"}, "a.lua", 'local f = require("fees")\nf.‸', "function M.vun(a)"),
    ],
)  # fmt: skip
def test_other_languages(project, files, name, text, wanted):
    assert project(files).ask(text, name).split("\n")[0] == wanted


def test_another_language_is_not_offered(project):
    assert project(FILES).ask("zorvel_quint(‸)", "app.js") == ""


def test_of_two_definitions_with_one_name_the_imported_one_wins(project):
    files = {f"p{n}/util.py": f"def load(a{n}):\n    pass\n" for n in range(30)}
    assert project(files).ask("from p27.util import load\nload(‸)") == "def load(a27):"


def test_of_the_names_that_start_alike_one_that_is_called_nearby_comes_first(project):
    assert (
        project(FILES).ask("from shop.decoys import *\nhelper_27(1)\nhel‸") == "def helper_27(item, count):"
    )


def test_a_bracket_in_a_regular_expression_opens_no_call(project):
    shop = project({"fees.js": "function vun(a) {}"})
    assert shop.ask("vun(/[(]/, ‸", "a.js") == "function vun(a) {"


def test_the_definitions_stay_the_same_along_a_line(project):
    shop = project(FILES)
    above = "from shop.billing import zorvel_quint\n\n\ndef run(ledger, result):\n"
    line = "    return result + zorvel_quint(ledger, len(result))  # retry"
    seen = set()
    for typed in range(line.index("vel"), len(line) + 1):
        shop.edit("app.py", f"{above}{line[:typed]}‸\n")
        seen.add(shop.ask(f"{above}{line[:typed]}‸\n"))
    assert seen == {NEEDLE}


def test_a_name_that_calls_for_another_definition_changes_them_once(project):
    shop = project(FILES)
    line = "x = zorvel_quint(a, b) + 1"
    seen = [shop.ask(line[:typed] + "‸") for typed in range(len(line) + 1)]
    assert seen == [""] * len("x = zor") + [NEEDLE] * (len(line) - len("x = zo"))


def test_the_slot_follows_the_context_size(project):
    text = "from shop.decoys import " + ", ".join(f"helper_{n}" for n in range(9)) + "\nhel‸"
    assert project(FILES, context_tokens=128).ask(text).count("def ") == 3
    assert project(FILES, context_tokens=1024).ask(text).count("def ") == 6
