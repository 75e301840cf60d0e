"""The routes, as the real `openai` client sees them."""

import json

import openai
import pydantic
import pytest

from spanfill.engine.errors import ModelError
from spanfill.engine.models.interface import Candidate
from tests.scripted import ScriptedDenoiser

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client says so of `completions`

HOLE = {"model": "scripted", "prompt": "def add(a, b):\n    return ", "suffix": "\n"}
QUESTION = {"model": "scripted", "messages": [{"role": "user", "content": "Who?"}]}


class Person(pydantic.BaseModel):
    name: str
    age: int


@pytest.fixture
def client_of(serve, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def connect(denoiser, key="", given="any"):
        return openai.OpenAI(base_url=f"{serve(denoiser, key).base_url}/v1", api_key=given, max_retries=0)

    return connect


def test_a_completion_is_the_best_verified_guess_however_unsure(client_of):
    denoiser = ScriptedDenoiser(("a + + (", 0.5), ("a + b", 0.1))
    answer = client_of(denoiser).completions.create(**HOLE, max_tokens=20, seed=7, temperature=0.2)
    assert [(choice.text, choice.finish_reason) for choice in answer.choices] == [("a + b", "stop")]
    assert (answer.model, answer.object) == ("scripted", "text_completion")
    read, written = denoiser.count_tokens([HOLE["prompt"] + "\n", "a + b"])
    assert answer.usage.to_dict() == {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
    }
    assert (denoiser.requests[0].max_tokens, denoiser.requests[0].time_limit_ms) == (20, None)


def test_there_are_n_choices_for_each_prompt(client_of):
    client = client_of(ScriptedDenoiser("a + b", "a - b"))
    answer = client.completions.create(**{**HOLE, "prompt": [HOLE["prompt"]] * 2}, n=3)
    assert [choice.text for choice in answer.choices] == ["a + b", "a - b", "a + b"] * 2
    assert [choice.index for choice in answer.choices] == list(range(6))


def test_a_seed_draws_among_the_verified_guesses_and_repeats(client_of):
    client = client_of(ScriptedDenoiser(("a + b", 0.4), ("a + + (", 0.3), ("a - b", 0.2)))

    def texts(**options):
        return [client.completions.create(**HOLE, seed=seed, **options).choices[0].text for seed in range(30)]

    drawn = texts(temperature=1)
    assert drawn == texts(temperature=1)
    assert 0 < drawn.count("a - b") == 30 - drawn.count("a + b") < 15
    assert texts(temperature=0.01) == texts() == ["a + b"] * 30
    assert client.completions.create(**HOLE, temperature=2).choices[0].text == "a + b"


def test_stop_and_max_tokens_end_the_text(client_of):
    client = client_of(ScriptedDenoiser("a + b"))
    (stopped,) = client.completions.create(**HOLE, stop=["", "b", " +"]).choices
    assert (stopped.text, stopped.finish_reason) == ("a", "stop")
    assert client.completions.create(**HOLE, max_tokens=0).choices[0].text == ""
    client = client_of(ScriptedDenoiser(Candidate("max(a,", -0.1, finished=False)))
    assert client.completions.create(**HOLE, max_tokens=3).choices[0].finish_reason == "length"


def test_a_stream_joins_to_the_same_text_and_ends_with_usage(client_of):
    client = client_of(ScriptedDenoiser("a + b"))
    *chunks, last = client.completions.create(**HOLE, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].text for chunk in chunks) == "a + b"
    assert [chunk.choices[0].finish_reason for chunk in chunks] == [None, "stop"]
    assert (last.choices, last.usage) == ([], client.completions.create(**HOLE).usage)


def test_errors_become_the_clients_own_classes(client_of):
    def fail(request):
        raise ModelError("the engine crashed")

    client = client_of(ScriptedDenoiser(fail))
    with pytest.raises(openai.NotFoundError) as unknown:
        client.completions.create(**{**HOLE, "model": "gpt-4"})
    assert (unknown.value.code, unknown.value.param) == ("model_not_found", "model")
    with pytest.raises(openai.BadRequestError) as bad:
        client.completions.create(**HOLE, max_tokens=-1)
    assert bad.value.param == "max_tokens"
    with pytest.raises(openai.InternalServerError, match="the engine crashed"):
        client.completions.create(**HOLE, stream=True)
    with pytest.raises(openai.BadRequestError, match="dream-coder-7b-instruct"):
        client.chat.completions.create(**QUESTION)
    with pytest.raises(openai.AuthenticationError):
        client_of(ScriptedDenoiser(), key="right", given="wrong").models.list()


def test_the_served_model_is_listed_first(client_of):
    client = client_of(ScriptedDenoiser(), key="k", given="k")
    assert [model.id for model in client.models.list()] == ["scripted", "open-dcoder-0.5b"]
    assert client.models.retrieve("scripted").id == "scripted"


def test_chat_passes_on_its_options_and_streams(client_of):
    denoiser = ScriptedDenoiser(reply=lambda request: f"seed {request.seed}. More")
    client = client_of(denoiser)
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        *QUESTION["messages"],
    ]
    answer = client.chat.completions.create(
        model="auto", messages=messages, n=2, seed=5, stop=".", temperature=1, max_completion_tokens=50
    )
    assert [choice.message.content for choice in answer.choices] == ["seed 5", "seed 6"]
    request = denoiser.requests[0]
    assert (request.messages[0].role, request.max_tokens, request.temperature) == ("system", 50, 1)
    chunks = client.chat.completions.create(**QUESTION, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "seed 0. More"


def test_a_schema_is_enforced_by_repair(client_of):
    denoiser = ScriptedDenoiser(reply='Here:\n```json\n{\'name\': "Ada", "age": 36,\n```')
    answer = client_of(denoiser).chat.completions.parse(**QUESTION, response_format=Person)
    assert answer.choices[0].message.parsed == Person(name="Ada", age=36)


def test_what_repair_cannot_mend_goes_back_to_the_model(client_of):
    denoiser = ScriptedDenoiser(reply=lambda request: '{"a": 1}' if len(request.messages) > 1 else "")
    answer = client_of(denoiser).chat.completions.create(**QUESTION, response_format={"type": "json_object"})
    assert json.loads(answer.choices[0].message.content) == {"a": 1}


def test_an_answer_that_never_fits_or_a_bad_schema_is_an_error(client_of):
    client = client_of(ScriptedDenoiser(reply="[1, 2]"))

    def ask(schema):
        shape = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
        client.chat.completions.create(**QUESTION, response_format=shape)

    with pytest.raises(openai.UnprocessableEntityError, match="still does not fit the schema"):
        ask({"not": {}})
    with pytest.raises(openai.BadRequestError, match="schema is not valid"):
        ask({"type": "no such type"})
