# ruff: noqa: E501
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanfill.engine.index.extractor import extract, parsable, pieces
from spanfill.engine.syntax.languages import language_for_id


def found(text, language_id):
    language = language_for_id(language_id)
    return [d for piece in pieces(text, language) for d in extract(parsable(piece, language), language)]


@pytest.mark.parametrize(
    ("language", "text", "owner", "signature"),
    [
        ("python", "def f(a, b=2):\n    def local():\n        pass\n", "", "def f(a, b=2):"),
        ("python", "async def f(\n    a,  # first\n    b,\n) -> int:  # why\n    pass\n", "", "async def f(a, b) -> int:"),
        ("python", "class A:\n    @cached\n    def f(self): return 1\n", "A", "def f(self):"),
        ("python", "é = '😀'\rdef f(größe):\r\tpass\r", "", "def f(größe):"),
        ("javascript", "export function f(a) { return 1 }", "", "export function f(a) {"),
        ("javascript", "export const f = async (a, b) => {\n}", "", "export const f = async (a, b) => {"),
        ("javascript", "A.prototype.f = function (a) {}", "A", "A.prototype.f = function (a) {"),
        ("javascript", "module.exports = { key: 'secret', f(a) {} }", "", "f(a) {"),
        ("javascript", "(function () {\n  function f(a) {}\n})();", "", "function f(a) {"),
        ("typescript", "interface A {\n  f(a: number): void;\n}", "A", "f(a: number): void;"),
        ("tsx", "const f = ({ a }: Props) => <b />;", "", "const f = ({ a }: Props) =>"),
        ("go", "package p\nfunc (s *A[T]) f(a int) error {\n}", "A", "func (s *A[T]) f(a int) error {"),
        ("rust", "impl<T> Show for A<T> {\n    pub fn f(&self) -> u8 { 1 }\n}", "A", "pub fn f(&self) -> u8 {"),
        ("java", "class A {\n  @Override\n  public int f(int a)\n  {\n  }\n}", "A", "public int f(int a) {"),
        ("c", "extern char *f(int a,\n               int b);", "", "extern char *f(int a, int b);"),
        ("c", "#define f(a) ((a) + 1)\n", "", "#define f(a)"),
        ("cpp", "class A {\n  const B &f(int a) const;\n};", "A", "const B &f(int a) const;"),
        ("cpp", "int A::f(int a) {\n}", "A", "int A::f(int a) {"),
        ("csharp", "class A {\n  public int f(int a) => 1;\n}", "A", "public int f(int a)"),
        ("lua", "function A.f(a)\n  return 1\nend", "A", "function A.f(a)"),
        ("ruby", "module A\n  def self.f(a)\n    1\n  end\nend", "A", "def self.f(a)"),
        ("php", "<?php\nfunction f($a) {\n}", "", "function f($a) {"),
        ("shellscript", "f() {\n  :\n}", "", "f() {"),
    ],
)  # fmt: skip
def test_signatures(language, text, owner, signature):
    functions = [d for d in found(text, language) if d.kind == "function"]
    assert functions == [("f", owner, "function", signature)]


def test_a_constructor_goes_by_its_class():
    _, constructor = found("class Tank(Base):\n    def __init__(self, litres):\n        pass\n", "python")
    assert constructor == ("Tank", "", "function", "class Tank:\ndef __init__(self, litres):")


def test_constants_keep_no_value_but_a_short_number():
    text = 'LIMIT = 30\nAPI_TOKEN = "canary-71"\nplain = 1\n'
    assert [d.signature for d in found(text, "python")] == ["LIMIT = 30", "API_TOKEN"]


def test_a_long_signature_loses_annotations_before_parameters():
    parameters = ", ".join(f"value_{n}: Mapping[str, list[int]] | None = None" for n in range(5))
    (definition,) = found(f"def f({parameters}):\n    pass\n", "python")
    assert definition.signature == "def f(" + ", ".join(f"value_{n}=None" for n in range(5)) + "):"


@pytest.mark.parametrize(
    ("language", "start", "member", "end"),
    [
        ("python", "class Big:\n", "    def m{}(self, a):\n        return a + 1\n\n", ""),
        ("java", "public class Big {\n", "    int m{}(int a) {{\n        return a;\n    }}\n\n", "}\n"),
        ("typescript", "export class Big {\n", "  m{}(a: number) {{\n    return a;\n  }}\n\n", "}\n"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_class_cut_into_pieces_keeps_its_members(language, start, member, end, ending):
    text = (start + "".join(map(member.format, range(900))) + end).replace("\n", ending)
    assert len(list(pieces(text, language_for_id(language)))) > 1
    members = [(d.owner, d.name) for d in found(text, language) if d.kind == "function"]
    assert members == [("Big", f"m{n}") for n in range(900)]


@given(
    st.lists(
        st.sampled_from([*'(){}=:.,;"\n\r\0\ud800é ', "def ", "class ", "function ", "f", "MAX", "fn "])
    ),
    st.sampled_from(["python", "javascript", "c", "rust", "lua", "go"]),
)
def test_any_text_gives_named_definitions(parts, language):
    assert all(d.name and d.signature.encode() for d in found("".join(parts), language))
