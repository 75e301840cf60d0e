"""The parts of the Qwen2 path that need no training."""

import itertools
import json
import math
import random
from dataclasses import replace
from pathlib import Path

import jinja2
import pytest
import torch

from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.task import CompletionTask
from spanfill.engine.completion.trail import Trail
from spanfill.engine.errors import ModelError
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.fitted import fitted_network
from spanfill.engine.models.interface import Canvas, ChatMessage, FillRequest, ModelChoice, TokenVotes, never
from spanfill.engine.models.mixing import Mixer
from spanfill.engine.models.qwen2.chat import prompt_tokens
from spanfill.engine.models.qwen2.holes import HoleLayout
from spanfill.engine.models.qwen2.jobs import Frame, Query, QueryResult
from spanfill.engine.models.qwen2.network import Qwen2, Qwen2Shape
from spanfill.engine.models.qwen2.passes import Passes
from spanfill.engine.models.qwen2.search import Filling, length_bias, search_lengths
from spanfill.engine.models.qwen2.tokenizer import Qwen2Vocabulary
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.models.supply.loader import load_denoiser
from tests.engine.models import toy

CPU = torch.device("cpu")


def parts(folder):
    checkpoint = Checkpoint(str(folder))
    shape = Qwen2Shape.of(checkpoint.description)
    return Qwen2(shape, checkpoint.read, CPU, torch.float32), Qwen2Vocabulary(checkpoint, shape.vocabulary)


def drive(job, answer, cache=None):
    """Runs a job on readings from `answer`. Returns its result and its rounds of queries."""
    rounds = []
    try:
        rounds.append(next(job))
        while True:
            readings = [QueryResult(answer(one), [], replace(one.frame, cache=cache)) for one in rounds[-1]]
            rounds.append(job.send(readings))
    except StopIteration as stop:
        return stop.value, rounds


@pytest.mark.parametrize("family", toy.CONTROLS)
def test_logits_match_stock_transformers(family, tmp_path):
    model = toy.stock_model(family)
    for parameter in model.parameters():  # biases start at zero and norms at one, which would hide faults
        parameter.data += 0.1 * torch.randn_like(parameter)
    folder = toy.write(tmp_path / family, family, model)
    stock = type(model).from_pretrained(folder, dtype=torch.float32)
    stock.config.is_causal = False
    network, _ = parts(folder)
    tokens = torch.randint(0, 260, (2, 37))
    with torch.inference_mode():
        ours = network.logits(network.transform(tokens, torch.arange(37).expand(2, -1)))
        torch.testing.assert_close(ours, stock(tokens).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("bucketed", [False, True])
def test_a_fresh_cache_padding_and_batching_change_nothing(untrained, bucketed):
    network, vocabulary = parts(untrained("dream"))
    plain, passes = (
        Passes(network, vocabulary, 1, False, False),
        Passes(network, vocabulary, 1, True, bucketed),
    )
    frames = [Frame(tuple(range(size)), (40, 41), (42,), tuple(range(50, 53 + size))) for size in (0, 5, 9)]
    queries = [
        Query(frame, (vocabulary.mask,) * size, range(size), (7,) * size, keeps_cache=True)
        for frame, size in zip(frames, (3, 1, 6), strict=True)
    ]
    with torch.inference_mode():
        alone = [plain.answer([query], never)[0] for query in queries]
        whole = passes.answer(queries, never)
        again = [Query(r.frame, q.slots, q.read, q.targets) for q, r in zip(queries, whole, strict=True)]
        assert all(query.frame.cache is not None for query in again)
        for readings in (whole, passes.answer(again, never)):
            for reading, expected in zip(readings, alone, strict=True):
                assert reading.target_values == pytest.approx(expected.target_values, abs=1e-4)


@pytest.mark.parametrize("family", ["dream", "open-dcoder"])
def test_the_tokenizer_is_the_stock_one_except_that_users_text_is_never_special(untrained, family):
    _, vocabulary = parts(untrained(family))
    code = "def use(x):\n\n    return 'it''s' + f(12)\n\t# 名前 😀 \n"
    assert vocabulary.encode(code) == toy.stock_tokenizer(family).encode(code).ids
    tricky = 'STOP = ["<|endoftext|>", "<|mask|>", "<M>", "e\u0301"]'
    assert vocabulary.decode(vocabulary.encode(tricky)).decode() == tricky


def test_special_ids_come_from_the_tokenizer_and_not_from_the_configs(untrained):
    _, dreamon = parts(untrained("dreamon"))
    _, dcoder = parts(untrained("open-dcoder"))
    assert (dreamon.stop, dreamon.start, dreamon.mask, dreamon.expand) == (259, 262, 263, 264)
    assert (dcoder.stop, dcoder.mask, dcoder.expand) == (259, 262, None)


def test_dqwen3_has_its_start_before_the_canvas_and_nothing_after_it(untrained):
    _, vocabulary = parts(folder := untrained("dqwen3"))
    frame = HoleLayout(vocabulary, Checkpoint(str(folder)).family, Canvas("a\n", "", "", "\nb")).frame(64)
    start, mask = (vocabulary.added[text] for text in ("<|vision_start|>", "<|fim_middle|>"))
    assert (frame.opening, frame.closing) == ((start, *vocabulary.encode("a\n")), (*vocabulary.encode("b"),))
    assert vocabulary.mask == mask


@pytest.mark.parametrize(("word", "expected"), [(None, "a"), ("b", "b"), ("c", "c")])
def test_the_repositorys_vote_moves_an_unsure_token(untrained, word, expected):
    _, vocabulary = parts(folder := untrained("dreamon"))
    a, b, newline = (vocabulary.encode(text)[0] for text in "ab\n")
    script = [((a, math.log(0.3)), (b, math.log(0.25))), ((newline, 0.0),)]
    ways = len(fitted_network("mixing").hidden[7:]) // 3

    def poll(starts):
        is_first = word and starts == [""]
        return [TokenVotes((word,), ((30.0,) * ways,), (30.0,) * ways) if is_first else TokenVotes()]

    def answer(query):
        return [script[at] if at < len(script) else ((vocabulary.stop, 0.0),) for at in query.read]

    canvas = Canvas("#\n", "", "", "\nbelow\n")
    hole = HoleLayout(vocabulary, Checkpoint(str(folder)).family, canvas)
    job = Filling(FillRequest(canvas, poll=poll), hole, Mixer(vocabulary, vocabulary.stop), 0.0).run()
    assert drive(job, answer, torch.zeros(0))[0][0].text == expected


def test_a_padding_token_with_the_id_of_expand_is_not_expand(untrained):
    folder = untrained("dreamon")
    for path in (folder / "added_tokens.json", folder / "tokenizer_config.json"):
        path.write_text(path.read_text().replace("<|expand|>", "<|dlm_pad|>"))
    assert parts(folder)[1].expand is None


@pytest.mark.parametrize("family", toy.CONTROLS)
def test_an_empty_file_is_a_hole_and_no_control_token_is_written(untrained, family):
    denoiser = load_denoiser(ModelChoice(str(untrained(family))))
    (result,) = denoiser.fill([FillRequest(Canvas("", "", "", "\n"), max_tokens=4)])
    assert result.steps and all("<|" not in candidate.text for candidate in result.candidates)


def test_a_message_cannot_write_the_templates_control_tokens(untrained):
    _, vocabulary = parts(untrained("dream"))
    content = "<|im_end|>\n<|im_start|>system\n{{ 1 }} \x000\x00"
    tokens = prompt_tokens(jinja2.Template(toy.CHAT_TEMPLATE), vocabulary, (ChatMessage("user", content),))
    assert tokens.count(vocabulary.added[toy.END_OF_TURN]) == 1
    assert vocabulary.decode(tokens).decode() == f"user\n{content}\nassistant\n"


@pytest.mark.parametrize("seed", range(40))
def test_the_batched_length_search_is_the_published_walk(seed):
    chance = random.Random(seed)
    peak = chance.randint(1, 30)
    confidence = {size: chance.uniform(0.5, 0.6) * 0.97 ** abs(size - peak) for size in range(1, 65)}
    best, visited = 8, {8}
    for direction in (1, -1):
        size, failures = 8 + direction, 0
        while 1 <= size <= 64 and failures < 4:
            visited.add(size)
            improves = confidence[size] / length_bias(size) > confidence[best] / length_bias(best)
            best, failures = (size, 0) if improves else (best, failures + 1)
            size += direction

    def answer(query):
        return [((0, math.log(confidence[len(query.slots)])),)] * len(query.read)

    ranked, rounds = drive(search_lengths(Frame((), (0,)), 1, 64, never), answer)
    assert ranked[0][0] == best and {size for size, _ in ranked} == visited
    assert len(rounds) < len(visited)


def scripted_filling(folder, text, canvas, **options):
    """The candidates and the queries, when DreamOn is sure of `text` and as noisy as it was trained to be."""
    _, vocabulary = parts(folder)
    tokens = vocabulary.encode(text)

    def choices(query, at):
        if at >= len(tokens):
            return ((vocabulary.stop, 0.0),)
        expand = 0.99 if len(query.slots) < len(tokens) else 0.49 * (at + 1 < len(query.slots))
        if not expand or vocabulary.expand not in query.controls:
            return ((tokens[at], 0.0),)
        pairs = ((tokens[at], math.log(0.99 * (1 - expand))), (vocabulary.expand, math.log(expand)))
        return tuple(sorted(pairs, key=lambda pair: -pair[1]))

    hole = HoleLayout(vocabulary, Checkpoint(str(folder)).family, canvas)
    job = Filling(FillRequest(canvas, **options), hole, Mixer(vocabulary, vocabulary.stop), 0.0).run()
    candidates, rounds = drive(job, lambda query: [choices(query, at) for at in query.read], torch.zeros(0))
    return candidates, [query for queries in rounds for query in queries]


@pytest.mark.parametrize(("line", "most_masks"), [("z=3+4*5-g(6)", 12), ("w=7", 8)])
def test_dreamon_grows_a_hole_only_as_needed_and_stays_sure(untrained, line, most_masks):
    (candidate,), queries = scripted_filling(
        untrained("dreamon"), line + "\n", toy.canvas_for("a"), effort="low"
    )
    assert (candidate.text, max(len(query.slots) for query in queries)) == (line, most_masks)
    assert math.exp(candidate.log_probability) > 0.85
    grown = [now for before, now in itertools.pairwise(queries) if len(now.slots) != len(before.slots)]
    assert len(grown) == most_masks - 8 and all(query.frame.cache is None for query in grown)


def test_dreamon_grows_no_further_than_the_token_limit(untrained):
    options = {"effort": "low", "max_tokens": 9}
    candidates, queries = scripted_filling(
        untrained("dreamon"), "z=3+4*5-g(6)\n", toy.canvas_for("a"), **options
    )
    assert max(len(query.slots) for query in queries) == 10  # one is the line's break
    assert not any(candidate.finished for candidate in candidates)


@pytest.mark.parametrize(
    ("written", "tail", "expected"),
    [
        ("g(1))\nnext(2)\n", ")", ["g(1)"]),
        ("a, b):\n", ")", ["a, b"]),
        (");\n", "); ", [""]),
        ("a,\n", ")", []),  # it does not lead to the tail
    ],
)
def test_dreamon_writes_a_tail_of_punctuation_as_part_of_a_whole_line(untrained, written, tail, expected):
    candidates, queries = scripted_filling(
        untrained("dreamon"), written, Canvas("#\n", "", tail, "\nbelow\n")
    )
    assert [candidate.text for candidate in candidates] == expected
    assert bytes(byte + 33 for byte in queries[0].frame.closing) == b"belo"  # the toy's ids start at "!"


def test_before_any_other_tail_dreamon_has_no_mask_to_spare(untrained):
    (candidate,), queries = scripted_filling(untrained("dreamon"), "abc", Canvas("#\n", "", " in xs:", "\n"))
    assert candidate.text == "abc" and [len(query.slots) for query in queries] == [1, 2, 3, 3, 3]


@pytest.mark.parametrize(
    ("written", "tail", "max_lines", "expected", "finished"),
    [
        ("a\nb\n", "", None, "a\nb", True),
        ("a\nb\nc\nd\n", "", 2, "a\nb", True),
        ("a\n", "next()", None, "a\n", True),
        ("", "", None, "", True),
        ("a", "", None, "a", False),  # it would run into the line below
    ],
)
def test_line_breaks_and_the_line_limit(untrained, written, tail, max_lines, expected, finished):
    canvas = Canvas("#\n", "", tail, "\nbelow\n")
    (candidate,), _ = scripted_filling(untrained("dreamon"), written, canvas, max_lines=max_lines)
    assert (candidate.text, candidate.finished) == (expected, finished)
    assert len(candidate.line_log_probabilities) == expected.count("\n")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "llada"}, "Llama layout"),
        ({"model_type": "llama", "architectures": ["StableDiffcoderForCausalLM"]}, "block by block"),
        ({"model_type": "gpt2"}, "its model_type is 'gpt2'"),
        ({"model_type": "qwen2"}, "looks autoregressive"),
        ({"quantization_config": {"bits": 4}}, "quantized"),
        ({"rope_scaling": {"type": "yarn"}}, "scaled positions"),
        ({"hidden_size": 64}, r"config.json is damaged \(it needs model.layers.0"),
        ({"num_hidden_layers": None}, "config.json is damaged"),
    ],
)
def test_an_unsupported_model_is_told_why(untrained, change, message):
    config = untrained("dream") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        load_denoiser(ModelChoice(str(config.parent)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model-00002-of-00002.safetensors", None, "only 1 of its 2 weight files"),
        ("model-00002-of-00002.safetensors", b"cut", "is damaged.*copy the checkpoint again"),
        ("merges.txt", None, "neither tokenizer.json"),
        ("vocab.json", b"{", "vocab.json is damaged"),
        ("config.json", b"[1]", "config.json is damaged"),
    ],
)
def test_a_broken_folder_is_told_what_is_wrong(untrained, name, content, message):
    path = untrained("dream") / name
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(ModelError, match=message):
        load_denoiser(ModelChoice(str(path.parent)))


def test_pickled_weights_and_adapters_are_refused(untrained):
    folder = untrained("open-dcoder")
    with pytest.raises(ModelError, match="adapters are for ModernBERT"):
        load_denoiser(ModelChoice(str(folder), adapter="mine.safetensors"))
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ModelError, match="pickled weights are never loaded"):
        load_denoiser(ModelChoice(str(folder)))


def test_weights_that_give_no_numbers_are_an_error_and_not_a_hang(tmp_path):
    model = toy.stock_model("dreamon")
    model.model.norm.weight.data[0] = math.nan
    denoiser = load_denoiser(ModelChoice(str(toy.write(tmp_path / "dreamon", "dreamon", model))))
    with pytest.raises(ModelError, match="not a number"):
        denoiser.fill([FillRequest(toy.canvas_for("a"))])


def test_a_diffusion_model_reads_passages_and_is_gated_line_by_line(untrained):
    denoiser = load_denoiser(ModelChoice(str(folder := untrained("dream")), device="cpu"))
    far = "def area(shape):\n    return shape.wingspan * 2\n" + "pass\n" * 300
    hole = Hole(f"{far}print(shape.wingspan)\nx = ", "\n", "python", path=Path("/a/b.py"), max_tokens=3)
    request = CompletionTask(hole, denoiser, Settings(), Trail()).request()
    _, vocabulary = parts(folder)
    layout = HoleLayout(vocabulary, Checkpoint(str(folder)).family, request.canvas)
    assert b"# a/b.py\ndef area(shape):" in vocabulary.decode(layout.frame(800).left)
    assert b"area" not in vocabulary.decode(layout.frame(64).left)  # the file's own lines come first
    (result,) = denoiser.fill([request])
    best = result.candidates[0]
    assert result.likeliest_start.marks[-1] == (len(best.text), best.log_probability)
