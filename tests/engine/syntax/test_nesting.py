import pytest

from spanfill.engine.syntax.brackets import nesting_of
from spanfill.engine.syntax.languages import language_for_id


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("javascript", "const r = /[(]/;"),
        ("javascript", "const s = `(\n${f(`[`)}`;"),
        ("rust", 'let s = r#"a " (\n"#;'),
        ("rust", "fn f<'a>(c: &'a char) -> bool { *c == '(' }"),
        ("lua", "local s = [==[ ( ]] \n ]==] --[[ {\n ]]"),
        ("python", 's = """(\n\'"""  # ['),
    ],
)
def test_a_bracket_in_a_literal_or_a_comment_opens_nothing(language, text):
    nesting = nesting_of(f"{text}\nf(", language_for_id(language))
    assert (nesting.closers(), nesting.faults, nesting.quote) == (")", 0, "")


@pytest.mark.parametrize(
    ("language", "text", "quote", "in_comment"),
    [
        ("python", "f('a (", "'", False),
        ("python", 'f(r"""a\n(', '"""', False),
        ("javascript", "f(`a\n(", "`", False),
        ("c", "f(/* a\n(", "", True),
        ("c", "f(/* ( */", "", False),
    ],
)
def test_half_typed_text_ends_in_its_string_or_comment(language, text, quote, in_comment):
    nesting = nesting_of(text, language_for_id(language))
    assert (nesting.closers(), nesting.quote, nesting.in_comment) == (")", quote, in_comment)
