import json
import urllib.request

import pytest

from spanfill.engine.errors import InputError
from spanfill.engine.files.settings import Settings
from tests.engine.repairs.data.checks import (
    check_safe,
    check_unfixable,
    check_unsafe,
    check_untouched,
    diagnose,
    repair,
)
from tests.engine.repairs.recording import Recording
from tests.scripted import ScriptedDenoiser


def members(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def saying(*fillings, **options):
    denoiser = ScriptedDenoiser(*fillings, **options)
    return lambda: denoiser


PORT = {"type": "integer", "minimum": 1}
SERVER = members(server=members(["port"], port=PORT))


@pytest.mark.parametrize(
    ("filename", "text", "expected"),
    [
        ("a.json", '{"port": "80", "v": 1.10,}', '{"port": 80, "v": "1.10"}'),
        ("a.yaml", "port: '80'  # c\nv: 1.10\n", 'port: 80  # c\nv: "1.10"\n'),
        ("a.toml", 'port = "80" # c\nv = 1.10\n', 'port = 80 # c\nv = "1.10"\n'),
        ("a.jsonl", '{"port": 1}\n{"port": "2"}\n', '{"port": 1}\n{"port": 2}\n'),
        ("a.json", "```json\n{'port': '80'}\n```\n", '{"port": 80}\n'),
    ],
)
def test_a_change_of_quotes_is_safe_and_needs_no_model(filename, text, expected):
    schema = members(port=PORT, v={"type": "string"})
    check_safe(filename, text, expected, schema=schema, get_denoiser=lambda: pytest.fail("model loaded"))


@pytest.mark.parametrize(
    ("filename", "text", "expected"),
    [
        ("a.json", '{"server": {"port": "?", "p": 1.10}}', '{"server": {"port": 80, "p": 1.10}}'),
        ("a.json", '{"server":{"a":1}}', '{"server":{"a":1,"port":80}}'),
        ("a.json", '{"server": {\r\n\t"a": 1\r\n}}', '{"server": {\r\n\t"a": 1,\r\n\t"port": 80\r\n}}'),
        ("a.json", '{"server": {"port": ', '{"server": {"port": 80}}'),
        (
            "a.yaml",
            "server:\n  a: [1]  # c\n\n# d\nb: 2\n",
            "server:\n  a: [1]  # c\n  port: 80\n\n# d\nb: 2\n",
        ),
        ("a.yaml", "server:\n  a: |\n    x\nb: 2\n", "server:\n  a: |\n    x\n  port: 80\nb: 2\n"),
        ("a.yaml", "b: 1\n---\nserver:\n  port:\n", "b: 1\n---\nserver:\n  port: 80\n"),
        ("a.toml", "[server]\na = 1 # c\n\n[b]\n", "[server]\na = 1 # c\nport = 80\n\n[b]\n"),
        ("a.toml", "server.a = 1\n", "server.a = 1\nserver.port = 80\n"),
        ("a.toml", "server = {a = 1}\n", "server = {a = 1, port = 80}\n"),
    ],
)
def test_only_the_offending_value_or_missing_member_is_refilled(filename, text, expected):
    check_unsafe(filename, text, expected, schema=SERVER, get_denoiser=saying("80"))


def test_a_filling_that_fails_is_rolled_back_and_the_model_is_asked_again():
    get_denoiser = saying(lambda request: ["8080"] if request.rejected else ["0", '"x"', "oops"])
    result = repair(
        "a.json", '{"server": {"port": -1}}', schema=SERVER, unsafe=True, get_denoiser=get_denoiser
    )
    assert result.text == '{"server": {"port": 8080}}'
    first, second = get_denoiser().requests
    assert (first.canvas.typed, first.canvas.tail) == ('{"server": {"port": ', "}}")
    assert second.rejected == ("0", '"x"', "oops")


def test_the_model_is_asked_as_the_settings_say():
    denoiser, settings = Recording("80"), Settings(effort="high", context_tokens=99)
    schema = members(["port", "on"], port=PORT, on={"type": "boolean"})
    assert not repair("a.json", "{}", lambda: denoiser, settings, schema=schema, unsafe=True).remaining
    assert [(request.effort, request.context_tokens) for request in denoiser.requests] == [("high", 99)]
    assert [request.context_tokens for request in denoiser.scored] == [99]


def test_a_document_that_cannot_validate_keeps_none_of_the_guesses():
    schema = members(a=PORT, b={"type": "string", "pattern": "^z+$"})
    check_unfixable("a.json", '{"a": 0, "b": "x"}', schema=schema, get_denoiser=saying("5"))
    check_unfixable("a.json", '{"a": 0}', schema=schema)


def test_contents_are_never_thrown_away():
    check_unfixable("a.json", '{"a": [1, 2]}', schema=members(a=PORT), get_denoiser=saying("5"))
    check_unfixable("a.json", '{"x": 1}', schema=members(a=PORT) | {"additionalProperties": False})


def test_what_the_schema_alone_suggests():
    schema = members(["level", "db"], level={"enum": ["info", "debug"]}, db={"$ref": "#/$defs/db"})
    schema |= {"additionalProperties": False, "$defs": {"db": members(["port"], port=PORT | {"default": 5})}}
    check_unsafe("a.json", '{"levle": "INFO"}', '{"level": "info", "db": {"port": 5}}', schema=schema)


def test_the_model_chooses_among_an_enum_and_fills_strings_inside_their_quotes():
    schema = members(
        ["name"], kind={"enum": ["cat", "dog"]}, name={"anyOf": [{"type": "null"}, {"type": "string"}]}
    )
    get_denoiser = saying('Rex", "x": 1', score=lambda canvas, text: -1.0 if "dog" in text else -5.0)
    check_unsafe(
        "a.json", '{"kind": 7}', '{"kind": "dog", "name": "Rex"}', schema=schema, get_denoiser=get_denoiser
    )


def test_tables_in_a_toml_array():
    schema = members(s={"items": members(port=PORT)})
    text = '[[s]]\nport = 1\nd = 1979-05-27 07:32:00\n[[s]]\nx = """\n[[s]]\n"""\nport = "2"\n'
    check_safe("a.toml", text, text.replace('"2"', "2"), schema=schema)


def test_yaml_that_some_reader_finds_valid_is_left_alone():
    schema = members(["on"], a={"type": "boolean"}, b={"type": "string"}, c={"type": "string"}, d=PORT)
    check_untouched("a.yaml", "---\non: 1\na: yes\nb: no\nc: 2020-01-01\nd: !Ref x\n---\n", schema=schema)
    check_untouched("a.yaml", "d: {{ port }}\n", "template", schema=schema)
    check_untouched("a.yaml", "on: 1\nd: ${PORT}\na: '{{ flag }}'\n", schema=schema)


def test_a_value_shared_through_an_anchor_is_not_changed_for_one_of_its_users():
    check_unfixable("a.yaml", "x: &v '80'\nport: *v\n", schema=members(port=PORT))


def test_problems_name_the_path_and_mark_the_value():
    text = '{"server": {"port": "x"}}'
    (problem,) = diagnose("a.json", text, schema=SERVER).problems
    assert (text[problem.start : problem.stop], problem.code) == ('"x"', "schema")
    assert problem.message == "$.server.port: 'x' is not of type 'integer'"


def test_a_remote_reference_is_an_error_and_is_not_fetched(monkeypatch):
    fetched = []
    monkeypatch.setattr(urllib.request, "urlopen", lambda *request, **_: fetched.append(request))
    with pytest.raises(InputError, match="never fetched"):
        repair("a.json", "{}", schema={"$ref": "https://schemas.invalid/a.json"})
    assert not fetched


@pytest.mark.parametrize("schema", [{"type": "strnig"}, [], {"$schema": 1}, {"pattern": "("}])
def test_a_bad_schema_is_an_error(schema):
    with pytest.raises(InputError, match=r"[Ss]chema"):
        repair("a.json", '"x"', schema=schema)


@pytest.mark.model
def test_the_real_model_supplies_a_value_that_validates():
    from spanfill.engine.models.interface import ModelChoice, no_progress
    from spanfill.engine.models.supply.loader import load_denoiser

    denoiser = load_denoiser(ModelChoice("modernbert-base"), no_progress)
    rows = [{"id": 1, "port": 8080, "on": True}] * 3 + [{"id": 1, "port": "?"}]
    schema = {"items": members(["on"], port=PORT, on={"type": "boolean"})}
    result = repair(
        "a.json", json.dumps(rows, indent=2), schema=schema, unsafe=True, get_denoiser=lambda: denoiser
    )
    assert result.fixes and not result.remaining and json.loads(result.text)[:3] == rows[:3]
