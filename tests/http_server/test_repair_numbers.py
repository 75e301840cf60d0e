import pytest

from tests.scripted import ScriptedDenoiser

HUGE = "9" * 400
NUMBERS = {
    "json": (
        "%s",
        ["1e999", "-1e999", "NaN", "Infinity", HUGE, "9" * 5000, '"1e999"', f'"{"9" * 5000}"', "1e-999"],
    ),
    "yaml": ("- %s", [".inf", ".nan", HUGE, "0x" + "f" * 5000]),
    "toml": ("a = %s", ["inf", "nan", "0x" + "f" * 5000]),
}
KEYWORDS = [
    '"multipleOf": 0.5',
    '"multipleOf": 1e999',
    f'"multipleOf": {HUGE}',
    '"type": "integer", "maximum": 3, "default": 1e999',
    '"type": "string", "minLength": 1e999',
    '"enum": [1e999, 2]',
    '"const": NaN',
    '"type": "array", "uniqueItems": true',
    '"$schema": "http://json-schema.org/draft-03/schema#", "divisibleBy": 0.5',
]


@pytest.mark.parametrize("language", NUMBERS)
def test_no_number_is_an_internal_error(serve, language):
    client = serve(ScriptedDenoiser())
    form, numbers = NUMBERS[language]
    for number in numbers:
        text = (form % number).replace('"', '\\"')
        for keywords in KEYWORDS:
            schema = {"json": "{%s}", "yaml": '{"items": {%s}}', "toml": '{"properties": {"a": {%s}}}'}[
                language
            ]
            fields = f'"text": "{text}", "language": "{language}", "schema": {schema % keywords}'
            body = f'{{{fields}, "unsafe_fixes": true}}'
            reply = client.post("/v1/repair", content=body, headers={"content-type": "application/json"})
            assert reply.status_code in (200, 400), (number[:20], keywords[:60], reply.text[:200])


def test_a_number_that_cannot_be_divided_is_not_called_valid(serve):
    body = {"text": "[2e400]", "language": "json", "schema": {"items": {"multipleOf": 2.5}}}
    reply = serve(ScriptedDenoiser()).post("/v1/repair", json=body).json()
    assert (reply["text"], reply["valid"]) == ("[2e400]", False) and "too large" in reply["skipped"]
