"""`«name»` marks all the occurrences of one variable."""

import re

import pytest

from spanfill.engine.syntax.languages import LANGUAGES, language_for_id
from spanfill.engine.syntax.symbols import read_symbols


def symbols_of(text, language="python"):
    return read_symbols(text, language_for_id(language))


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("python", "def f(rows):\n    «key» = 'key'  # key\n    return sorted(rows.key, key=«key»)\n"),
        ("python", "«x» = 'é😀'\ndef f(x=«x»):\n    return x\nprint(f'{«x»}', [x for x in «x»])\n"),
        (
            "python",
            "def f(«n»):\n    «n» = «n» + 1\n    def g():\n        nonlocal «n»\n        «n» = 2\nn = 0\n",
        ),
        ("python", "«n» = 0\ndef f():\n    global «n»\n    «n» = 1\ndef g():\n    n = 2\n"),
        ("python", "«a» = 1\nclass C:\n    a = 2\n    b = a\n    def f(self):\n        return «a»\n"),
        ("python", "class «A»: ...\ndef f(a: '«A» | None', b: Literal['A']): ...\n__all__ = ['«A»']\n"),
        ("python", "def f(p):\n    with p as (a, «b»):\n        return [(«b» := c) for c in a], «b»\n"),
        ("python", "def f(p):\n    match p:\n        case P(x=«x»):\n            return «x»\n"),
        ("python", "def f[«T»](a: «T») -> «T»: ...\ndef g[T](a: T): ...\n"),
        ("python", "from a.b import c as «b»\nimport x.b\n«b»()\n"),
        ("javascript", "const «a» = 1; f({ «a», b: «a» }, { a: 2 }, o.a, `${«a»} a`); { let a; a++ }"),
        ("javascript", "function f({ k: [«a» = 1], ...r }) { return «a» }\nfunction g(a) { return a }"),
        ("javascript", "function f() { if (x) { var «v» = 1 } return «v» }\nv"),
        ("javascript", "const «a» = 1; <a a={«a»}></a>"),
        (
            "typescript",
            "import { «T» } from 'm'\nlet a: «T»<ns.T>\nfunction f<T>(x: T) {}\nexport { «T» as U }",
        ),
        ("typescript", "function f(«host»: string) { let g: (host: string) => void; return «host» }"),
        ("tsx", "const «A» = () => 1; <«A» A='1'></«A»>"),
        (
            "go",
            "package p\nfunc f(«a» int) { g(T{a: «a»}, map[int]int{«a»: 1}); if a := «a»; a > 0 { g(a) } }",
        ),
        ("go", "package p\nfunc f() { a, «err» := g(); b, «err» := h(); return «err» }"),
        ("rust", 'fn f(«a»: u8) { println!("{«a»} {{a}}", s.a); let a = S { «a», b: «a» }; a }'),
        ("rust", "fn f() { match v { Some(«x») if «x» > 0 => «x», None => x } }"),
        ("java", "class A { int n; int n() { int «n» = this.n; return «n» + n(); } }"),
        ("c", "int g(int n);\nint *f(int «n») { int *p = &«n»; { int n = 0; } return s.n + «n»; }"),
        ("cpp", "int f(std::vector<int>& «v») { for (auto& x : «v») { g(x.v, a::v); } }"),
        ("csharp", "class A { int F(int «n») { return G(n: «n») + o.n; } }"),
        ("ruby", "def f(«a», b: 1)\n  g(a: «a»).a\n  [1].each { |a| a }\nend\n"),
        ("php", "<?php function f($«a») { return $o->a + $«a»; } function g($a) {}"),
        ("lua", "local «a» = 1\nlocal t = { a = «a», [«a»] = 2 }\nlocal a = «a».a\nprint(a)"),
        ("bash", 'f() { local «a»=1; echo "$«a»" a; }\necho $a'),
    ],
)
def test_a_binding_has_its_own_uses(language, marked):
    text = re.sub("[«»]", "", marked)
    starts = [found.start() - 2 * at for at, found in enumerate(re.finditer("«", marked))]
    symbols = symbols_of(text, language)
    first = symbols.at(starts[0])
    binding = symbols.binding(first)
    assert binding is not None
    assert [each.start for each in symbols.named(first.name) if symbols.binding(each) is binding] == starts


@pytest.mark.parametrize(
    ("language", "text", "imports"),
    [
        ("python", "import a.b, c as d", [("a.b", "", "a"), ("c", "", "d")]),
        ("python", "from ..a import b, c as d, e", [("..a", "b", "b"), ("..a", "c", "d"), ("..a", "e", "e")]),
        ("python", "from a import *\nfrom __future__ import b", [("a", "*", ""), ("__future__", "b", "b")]),
        ("typescript", "import a, { type b as c } from './m'", [("./m", "default", "a"), ("./m", "b", "c")]),
        ("typescript", "import * as a from 'm'\nimport 'n'", [("m", "", "a"), ("n", "", "")]),
        ("javascript", "const { a: c, b } = require('m')", [("m", "a", "c"), ("m", "b", "b")]),
        ("javascript", "const a = require('m'), b = 1", [("m", "", "a")]),
        ("go", 'package p\nimport (\n\t"a/b/v2"\n\tc "d"\n)', [("a/b/v2", "", "b"), ("d", "", "c")]),
        ("rust", "use a::{self, b::c as d, e::*};", [("", "a", "a"), ("a::b", "c", "d"), ("a::e", "*", "")]),
        ("java", "import a.b.C;\nimport static a.D.*;", [("a.b", "C", "C"), ("a.D", "*", "")]),
        ("c", '#include <a.h>\n#include "b/c.h"\n', [("a.h", "", ""), ("b/c.h", "", "")]),
        ("csharp", "using A.B;", [("A.B", "", "")]),
        ("ruby", "require_relative 'a/b'", [("a/b", "", "")]),
        ("php", "<?php use A\\B\\C as D;", [("A\\B", "C", "D")]),
        ("lua", "local a = require('b.c')", [("b.c", "", "a")]),
        ("bash", "source a.sh", [("a.sh", "", "")]),
    ],
)
def test_imports(language, text, imports):
    assert [(each.module, each.name, each.bound) for each in symbols_of(text, language).imports] == imports


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("python", "class A:\n    def f(self):\n        self.x = 1\n"),
        ("typescript", "class A { f() {} x = 1 }"),
        ("go", "package p\ntype A struct { x int }\nfunc (a *A) f() {}"),
        ("rust", "struct A<T> { x: T }\nimpl<T> A<T> { fn f(&self) {} }"),
        ("java", "class A { int x; void f() {} }"),
        ("cpp", "class A { int x; };\nvoid A::f() {}"),
        ("csharp", "class A { int x; void f() {} }"),
        ("php", "<?php class A { public $x; function f() {} }"),
    ],
)
def test_members_know_their_class(language, text):
    found = {(each.name, each.kind, each.owner) for each in symbols_of(text, language).definitions}
    assert {("A", "type", ""), ("f", "function", "A"), ("x", "field", "A")} <= found


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda language: language.id)
def test_every_language_reads_nonsense(language):
    symbols = read_symbols("def (é\r\n} import {a, \ud800 class x: 'b\0", language)
    assert all(symbols.text[each.start : each.stop] == each.name for each in symbols.occurrences)
    assert all(each.statement for each in symbols.imports)


def test_a_language_without_a_query_still_has_definitions():
    pytest.importorskip("tree_sitter_languages")
    found = symbols_of("class A {\n  fun f() = 1\n}\n", "kotlin").definitions
    assert [(each.name, each.kind, each.owner) for each in found] == [
        ("A", "type", ""),
        ("f", "function", "A"),
    ]
