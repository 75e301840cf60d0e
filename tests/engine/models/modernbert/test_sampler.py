"""The search, driven by a model that knows a few fillings and their probabilities exactly."""

import math
from collections import Counter

import pytest
import torch

from spanfill.engine.models.interface import Canvas, FillRequest
from spanfill.engine.models.modernbert.readout import Readout
from spanfill.engine.models.modernbert.sampler import BeamSearch

pytestmark = pytest.mark.model  # for its tokenizer


@pytest.fixture
def search(vocabulary):
    readout = Readout(vocabulary, torch.device("cpu"))

    def predict(answers, start, wanted):
        logits = torch.full((4, len(vocabulary.bytes_of)), -30.0)
        for slot in range(4):
            odds = Counter()
            for answer, probability in answers.items():
                if answer[: len(start)] == start:
                    odds[answer[min(len(start) + slot, len(answer) - 1)]] += probability
            for token, probability in odds.items():
                logits[slot, token] = math.log(probability)
        scores = readout.log_probabilities(logits)
        predictions = readout.predictions(scores)
        return [readout.constrained(scores[0], wanted), *predictions[1:]] if wanted else predictions

    def run(fillings, typed=b"", **options):
        answers = {(*vocabulary.encode(text), vocabulary.end_of_span): p for text, p in fillings.items()}
        state = BeamSearch(FillRequest(Canvas("", "", "", ""), **options), vocabulary, typed)
        while starts := state.wanted():
            state.advance({start: predict(answers, start, state.still_to_write(start)) for start in starts})
        found = {
            one.text: round(math.exp(one.log_probability), 2) for one in state.candidates() if one.finished
        }
        return found, state.steps

    return run


def test_a_right_guess_is_committed_in_one_pass(search):
    assert search({"a = b + c + d": 1}) == ({"a = b + c + d": 1.0}, 3)


def test_the_likeliest_filling_beats_the_likeliest_first_token(search):
    fillings = {"a + b": 0.3, "a - c": 0.3, "x * y": 0.4}
    assert next(iter(search(fillings)[0].items())) == ("x * y", 0.4)
    assert next(iter(search(fillings, effort="low")[0])) != "x * y"


def test_several_candidates_come_ranked(search):
    found, _ = search({"a + b": 0.5, "c - d": 0.3, "e": 0.2}, candidates=3)
    assert list(found.items()) == [("a + b", 0.5), ("c - d", 0.3), ("e", 0.2)]


def test_a_half_typed_word_is_continued_and_conditions_the_probability(search):
    found, _ = search({" return a": 0.1, " raise b": 0.6, " x": 0.3}, typed=b" retu")
    assert next(iter(found.items())) == ("rn a", 1.0)


def test_a_rejected_filling_is_steered_round(search):
    assert list(search({"a + b": 0.7, "a - c": 0.3}, rejected=("a + b",))[0]) == ["a - c"]


def test_a_right_draft_saves_passes_and_a_wrong_one_changes_nothing(search):
    fillings = {"a + b": 0.16, **{f"{x} {sign} {y}": 0.07 for x in "ac" for sign in "+-" for y in "def"}}
    plain, right, wrong = (search(fillings, effort="low", drafts=d) for d in ((), ("a + b",), ("z z",)))
    assert plain[0] == right[0] == wrong[0]
    assert right[1] == 1


def test_the_line_limit_and_the_token_limit_hold(search):
    assert list(search({"a = 1\nb = 2": 1}, max_lines=1)[0]) == ["a = 1"]
    assert list(search({"a = 1\nb = 2": 1})[0]) == ["a = 1\nb = 2"]
    assert search({"a + b + c + d + e": 1}, max_tokens=3)[0] == {}


def test_an_unlikely_empty_filling_does_not_end_the_search(search):
    assert "a" in search({"": 0.4, "a": 0.35, "b": 0.25})[0]


def test_the_search_does_not_stop_at_an_open_bracket(search):
    assert next(iter(search({"f(a": 0.6, "f(a)": 0.4})[0])) == "f(a)"
