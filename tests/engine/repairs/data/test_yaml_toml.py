import pytest

from tests.engine.repairs.data.checks import check_safe, check_unfixable, check_unsafe, check_untouched


@pytest.fixture(params=["\n", "\r\n"], ids=["lf", "crlf"])
def ended(request):
    return lambda text: text.replace("\n", request.param)


@pytest.mark.parametrize(
    ("filename", "text", "expected"),
    [
        ("a.yaml", "```yaml\na: 1\n```\n", "a: 1\n"),
        ("a.yaml", "a:\n\tb: 1\n\tc:\n\t\t- é\n", "a:\n  b: 1\n  c:\n    - é\n"),
        ("a.yaml", "a: 1\nb 2\nc: 3\n", "a: 1\nb: 2\nc: 3\n"),
        ("a.yaml", "é: 😀\nb:2\nc = 3\nd: 4\n", "é: 😀\nb: 2\nc: 3\nd: 4\n"),
        ("a.yaml", "a: @scope/x\nb: *.py\n", 'a: "@scope/x"\nb: "*.py"\n'),
        ("a.yaml", "title: Note: read this\n", 'title: "Note: read this"\n'),
        ("a.yaml", "a: 'it's'\n", "a: 'it''s'\n"),
        ("a.yaml", 'a: ["x" "y"]  # two\n', 'a: ["x", "y"]  # two\n'),
        ("a.yaml", "a: 1\n b: 2\nc: 3\n", "a: 1\nb: 2\nc: 3\n"),
        ("a.yaml", "a: ${{ x }}\n---\nb: !Ref c\nd 1\n", "a: ${{ x }}\n---\nb: !Ref c\nd: 1\n"),
        ("a.toml", "```toml\na = 1\n```\n", "a = 1\n"),
        ("a.toml", "[t]\na: True\nb = 2,\n", "[t]\na = true\nb = 2\n"),
        ("a.toml", 'a = [\n  "x"  # one\n  "y",\n]\n', 'a = [\n  "x",  # one\n  "y",\n]\n'),
        ("a.toml", 'a = {"b": 1, c: "d"}\n', 'a = {"b" = 1, c = "d"}\n'),
        ("a.yaml", "a: 1\nb:\xa0x\nc: 2\n", "a: 1\nb: x\nc: 2\n"),
        ("a.toml", "a =\xa01\n", "a = 1\n"),
    ],
)
def test_safe_fixes(filename, text, expected, ended):
    check_safe(filename, ended(text), ended(expected))


@pytest.mark.parametrize(
    ("filename", "text", "expected"),
    [
        ("a.yaml", "Here you go:\n\n```yaml\na: 1\n```\nDone.\n", "a: 1\n"),
        ("a.yaml", 'a: 1\nb: "hel', 'a: 1\nb: "hel"'),
        ("a.yaml", "a: [1, {b: 2", "a: [1, {b: 2}]"),
        ("a.yaml", "- a: 1\nb: 2\n  c: 3\n", "- a: 1\n- b: 2\n  c: 3\n"),
        ("a.toml", 'a = #fff" # c\nb = "x"]\n', 'a = "#fff" # c\nb = ["x"]\n'),
        ("a.yaml", "a: 1\nnam", "a: 1\nnam:"),
        ("a.yaml", 'a: "x\nb: "y"\nc: 1\n', 'a: "x"\nb: "y"\nc: 1\n'),
        ("a.yaml", "a: [1, 2\nb: 3\n", "a: [1, 2]\nb: 3\n"),
        ("a.yaml", "a:\n    b: 1\n   c: 2\n", "a:\n    b: 1\n    c: 2\n"),
        ("a.yaml", 'a: "C:\\dir\\new"\n', 'a: "C:\\\\dir\\\\new"\n'),
        ("a.toml", 'a = "x\nb = 1\n', 'a = "x"\nb = 1\n'),
        ("a.toml", "a = 'x\nb = 1\n", "a = 'x'\nb = 1\n"),
        ("a.toml", 'a = [1, 2\nb = ["x', 'a = [1, 2]\nb = ["x"]'),
        ("a.toml", 'a = """one\ntwo', 'a = """one\ntwo"""'),
        ("a.toml", "a = 1\n[too", "a = 1\n[too]"),
        ("a.toml", "version = 1.2.3 # c\n", 'version = "1.2.3" # c\n'),
        ("a.toml", 'a = "C:\\dir\\new"\n', "a = 'C:\\dir\\new'\n"),
        ("a.toml", "# é\n[tool\na = 1\n", "# é\n[tool]\na = 1\n"),
    ],
)
def test_guesses_are_unsafe(filename, text, expected, ended):
    check_unsafe(filename, ended(text), ended(expected))


@pytest.mark.parametrize(
    ("filename", "text"), [("a.toml", "a = 1\na = 2\n"), ("a.toml", "a = null\n"), ("a.toml", "a =\nb = 1\n")]
)
def test_reported_but_not_guessed_at(filename, text):
    check_unfixable(filename, text)


def test_the_contents_of_a_block_scalar_stay():
    script = "run: |\n  if x:\n  \ty: z: 1\n"
    check_safe("a.yaml", script + "b:2\nc: 3\n", script + "b: 2\nc: 3\n")


@pytest.mark.parametrize(
    ("filename", "text", "skipped"),
    [
        ("a.yaml", "a: !Sub '${x}'\nb: !!python/object:os.system {}\nc: !reference [x, y]\n", ""),
        ("a.yaml", "%YAML 1.2\n---\na: 1\n...\n---\n- *elsewhere\n", ""),
        ("a.yaml", "%YAML 1.3\n---\n: empty key\n", ""),
        ("a.yaml", "a: |\n  ```json\n  {\n  ```\n", ""),
        ("a.yaml", "\ufeff# nothing\n", ""),
        ("a.yaml", "{{- if .Values.x }}\na: {{ .Values.y | quote }}\n{{- end }}\n", "template"),
        ("a.yaml", "{% for x in y %}\n- {{ x }}\n{% endfor %}\n", "template"),
        ("a.yaml", 'a: "{{ include "name" . }}"\n', "template"),
        ("a.yaml", "version: @project.version@\n", "template"),
        ("a.yaml", "<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> x\n", "merge-conflict"),
        pytest.param("a.yaml", "[" * 5000, "deeply", id="deep"),
        ("a.toml", 'a = {\n  b = "\\e\\x41",\n}\nt = 07:32\n', ""),
        ("a.toml", "a = {{ cookiecutter.x }}\n", "template"),
    ],
)
def test_left_alone(filename, text, skipped, ended):
    check_untouched(filename, ended(text), skipped)
