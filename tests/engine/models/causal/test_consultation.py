"""The partner's opinions, against stock transformers on tiny checkpoints with random weights."""

import contextlib
import itertools
import json
from dataclasses import replace

import pytest
import torch
from tokenizers import Tokenizer, models, normalizers

from spanfill.engine.errors import Cancelled, InputError, ModelError
from spanfill.engine.models.causal import loading
from spanfill.engine.models.causal import partner as partners
from spanfill.engine.models.causal.consultation import Consultation
from spanfill.engine.models.causal.edges import before_tail
from spanfill.engine.models.causal.prompt import LEAD_IN_TOKENS, prompt_for
from spanfill.engine.models.interface import Canvas, ConsultRequest, FillRequest, Passage, never
from spanfill.engine.models.supply.checkpoint import Checkpoint
from tests.engine.models.causal import toy

ABOVE = "".join(f"v{row} = {row * 7}\n" for row in range(20))
CANVAS = Canvas(ABOVE, "y = u", "", "\n  z = f(y) + g(y) * 2 + h(y, z) * 3 + 4\n")


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "choose_dtype", lambda _: torch.float32)

    def make(layout="llama", controls=(), int8=False, **settings):
        model, tokenizer = toy.write(tmp_path, layout, controls, **settings)
        monkeypatch.setattr(loading, "prefers_int8", lambda _: int8)
        return partners.load_partner(Checkpoint(str(tmp_path)), torch.device("cpu")), model, tokenizer

    return make


def stock_rows(model, tokenizer, text):
    """Each token's log probability, and the last row."""
    tokens = tokenizer.encode(text).ids
    with torch.no_grad():
        rows = model(torch.tensor([tokens])).logits[0].log_softmax(-1)
    return [float(row[token]) for row, token in zip(rows, tokens[1:], strict=False)], rows[-1]


def rows_run(partner, monkeypatch):
    network, counts = partner._cache.network, []
    run = network.run

    def counted(tokens, *rest):
        hidden = run(tokens, *rest)
        counts.append(len(tokens))
        return hidden

    monkeypatch.setattr(network, "run", counted)
    return counts


@pytest.mark.parametrize("layout", ["llama", "qwen2", "qwen3", "granite", "starcoder2", "gpt2"])
def test_texts_judged_in_one_tree_differ_as_whole_files_do(make, layout):
    partner, model, tokenizer = make(layout)
    texts = ("se(1)", "se(22)", "s", " x", "")  # `use` and `us` swallow the typed `u`
    opinions = partner.consult(ConsultRequest(CANVAS, texts, max_tokens=0))
    below = CANVAS.suffix[: 3 + LEAD_IN_TOKENS - 1]  # its first token is the break and one space
    whole = [sum(stock_rows(model, tokenizer, f"{toy.END}{ABOVE}y = u{t}{below}")[0]) for t in texts]
    ours = [opinion.score.log_probability + opinion.lead_in for opinion in opinions]
    assert [opinion.text for opinion in opinions] == list(texts)
    assert [value - ours[0] for value in ours] == pytest.approx([v - whole[0] for v in whole], abs=1e-3)


@pytest.mark.parametrize("layout", ["llama", "qwen2"])
def test_int8_is_close_to_the_stock_model_at_every_token(make, layout):
    partner, model, tokenizer = make(layout, int8=True)
    text = "y = f(a, b) + g(c) * 2 + h(d, e) * 3 + 4"
    (opinion,) = partner.consult(ConsultRequest(Canvas(ABOVE, "", "", "\n"), (text,), max_tokens=0))
    ours = torch.tensor([value for _, _, value in opinion.score.tokens][1:])
    stock = torch.tensor(stock_rows(model, tokenizer, f"{toy.END}{ABOVE}{text}")[0][-len(ours) :])
    errors = (ours - stock).abs()  # nats
    assert len(errors) > 30 and errors.mean() < 0.1 and errors.max() < 1.0


def test_token_scores_cover_the_text_in_characters(make):
    partner, *_ = make()
    (opinion,) = partner.consult(ConsultRequest(replace(CANVAS, tail=")"), ("seé😀",), max_tokens=0))
    assert [(start, stop) for start, stop, _ in opinion.score.tokens] == [(0, 2), (2, 3), (3, 4)]
    assert opinion.score.log_probability < sum(value for *_, value in opinion.score.tokens) < 0


def test_a_model_that_fills_in_the_middle_sees_the_suffix_and_is_asked_to_stop(make):
    partner, model, tokenizer = make("qwen2", toy.FILL_MARKS)
    canvas = Canvas("a = 1\n", "b = f(", ")", "\nc = b\n")
    opinions = partner.consult(ConsultRequest(canvas, ("a", "12"), max_tokens=0))
    prompt = "<|fim_prefix|>a = 1\n<|fim_suffix|>)\nc = b\n<|fim_middle|>b = f("
    known = sum(stock_rows(model, tokenizer, prompt)[0])
    expected = [sum(stock_rows(model, tokenizer, prompt + text + toy.END)[0]) - known for text in ("a", "12")]
    assert [opinion.score.log_probability for opinion in opinions] == pytest.approx(expected, abs=1e-3)


def test_passages_come_in_the_models_repository_format_and_any_end_token_ends_a_middle(make):
    ends = ["<|repo_name|>", "<|file_sep|>", "<|fim_pad|>"]
    partner, model, tokenizer = make("qwen2", [*toy.FILL_MARKS, *ends])
    canvas = Canvas("a = 1\n", "b = f(", ")", "\n", passages=(Passage("lib.py", "f(2)"),), path="app.py")
    (opinion,) = partner.consult(ConsultRequest(canvas, ("a",), max_tokens=0))
    prompt = "<|repo_name|>project\n<|file_sep|>lib.py\nf(2)\n<|file_sep|>app.py\n"
    prompt += "<|fim_prefix|>a = 1\n<|fim_suffix|>)\n<|fim_middle|>b = f("
    values, last = stock_rows(model, tokenizer, f"{prompt}a")
    ending = float(last[list(map(tokenizer.token_to_id, [toy.END, *ends]))].logsumexp(0))
    assert opinion.score.log_probability == pytest.approx(values[-1] + ending, abs=1e-3)


@pytest.mark.parametrize("controls", [(), toy.FILL_MARKS])
def test_the_block_of_the_next_line_reads_only_what_was_typed_since(make, monkeypatch, controls):
    partner, *_ = make("qwen2", controls)
    request = FillRequest(Canvas(ABOVE, "", "", CANVAS.suffix), max_tokens=0, min_probability=0.1)
    partner.write(request)
    counts = rows_run(partner, monkeypatch)
    partner.write(replace(request, canvas=replace(request.canvas, prefix=f"{ABOVE}w = 1\n")))
    assert 0 < sum(counts) <= len("\nw = 1\n")


def test_text_that_looks_like_a_control_token_stays_text(make):
    partner, _, tokenizer = make("qwen2", toy.FILL_MARKS)
    text = toy.END + "".join(toy.FILL_MARKS) + "\ud800"
    prompt = prompt_for(partner._vocabulary, Canvas(f"{text}\n", text, "", f"\n{text}"), 1000)
    controls = [tokenizer.token_to_id(mark) for mark in toy.FILL_MARKS]
    assert [token for token in (*prompt.cached, *prompt.stem) if token >= min(controls) - 1] == controls


@pytest.mark.parametrize("int8", [False, True])
def test_an_answer_does_not_depend_on_what_was_asked_before(make, int8):
    partner, *_ = make(int8=int8)
    request = ConsultRequest(CANVAS, ("se(1)", "p"), max_tokens=6)
    first = partner.consult(request)
    for above in (ABOVE * 2, ABOVE[:90], "", ABOVE[:-3] + "\n"):
        partner.consult(replace(request, canvas=replace(CANVAS, prefix=above)))
        assert partner.consult(request) == first


def test_a_partner_that_is_interrupted_at_every_step_still_gets_to_the_same_answer(make):
    partner, *_ = make(int8=True, num_hidden_layers=9)
    request = ConsultRequest(replace(CANVAS, prefix=ABOVE * 2), ("se(1)", "p"), max_tokens=0)
    expected = partner.consult(request)

    def one_step(request):
        calls = itertools.count()
        with contextlib.suppress(Cancelled):
            return partner.consult(request, lambda: next(calls) > 0)

    other = replace(request, canvas=replace(CANVAS, prefix=ABOVE.replace("v", "w") * 2))
    assert one_step(other) is None  # it leaves a pass of the same shape unfinished
    answers = [one_step(request) for _ in range(30)]
    assert answers[0] is None and expected in answers


def test_the_prompt_is_mostly_kept_from_line_to_line(make, monkeypatch):
    partner, *_ = make()
    counts, lines = rows_run(partner, monkeypatch), [f"v{row} = {row * 7}\n" for row in range(140)]
    for row in range(100, 140):
        partner.consult(
            ConsultRequest(Canvas("".join(lines[row - 80 : row]), "v", "", "\n"), (), max_tokens=0)
        )
    assert sum(counts) < 40 * 384 / 3


def test_a_cancelled_prompt_is_kept_as_far_as_it_came(make, monkeypatch):
    partner, *_ = make()
    counts, request = rows_run(partner, monkeypatch), ConsultRequest(CANVAS, ("p",), max_tokens=0)
    with pytest.raises(Cancelled):
        partner.consult(request, lambda: len(counts) == 2)
    partner.consult(request)
    resumed, counts[:] = list(counts), []
    partner.consult(replace(request, canvas=replace(CANVAS, prefix="other\n")))
    counts.clear()
    partner.consult(request)
    assert resumed == counts


def test_lines_that_share_passes_are_what_each_start_would_give_alone(make):
    partner, model, _ = make()
    consultation = Consultation(
        partner._cache, partner._vocabulary, ConsultRequest(CANVAS, (), max_tokens=8), never
    )
    starts = [partner._vocabulary.encode(text) for text in (" us", " use(", " up")]
    lines = [list(start) for start in starts]
    with torch.inference_mode():
        consultation._own_fillings(lines)
    for start, line in zip(starts, lines, strict=True):
        known = [*consultation._prompt.cached, *consultation._prompt.stem]
        with torch.no_grad():
            greedy = model(torch.tensor([[*known, *line]])).logits[0].argmax(-1).tolist()
        assert len(line) > len(start) and line[len(start) :] == greedy[len(known) + len(start) - 1 : -1]


def test_too_much_text_is_refused(make):
    with pytest.raises(InputError, match="2048 at most"):
        make()[0].consult(ConsultRequest(CANVAS, ("a" * 3000,)))


@pytest.mark.parametrize(
    ("line", "tail", "kept"),
    [
        ("a, g(b))", ")", "a, g(b)"),
        ("x, y):", ", b):", "x"),
        ("name", '"]', None),
        ("done()  ", " ", "done()"),
    ],
)
def test_its_own_line_stops_where_the_tail_starts(line, tail, kept):
    assert before_tail(line, tail) == kept


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "homemade"}, "cannot be a partner: transformers .* has no causal model"),
        ({"model_type": "qwen3", "layer_types": ["linear_attention"] * 2}, "recurrent"),
        ({"quantization_config": {"bits": 4}}, "quantized"),
        ({"attention_bias": True}, "the weights have no model.layers.0.self_attn.k_proj.bias"),
        ({"attention_bias": True, "intermediate_size": 64}, "the weights have no model.layers.0.mlp"),
        ({"intermediate_size": 64}, "config.json is damaged"),
    ],
)
def test_a_checkpoint_that_cannot_run_says_why(tmp_path, change, cause):
    toy.write(tmp_path, "llama")
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match=cause):
        partners.load_partner(Checkpoint(str(tmp_path)), torch.device("cpu"))


@pytest.mark.parametrize("layout", ["mamba", "bloom"])
def test_a_model_that_cannot_run_a_tree_is_refused(make, layout):
    with pytest.raises(ModelError, match="cannot be a partner: it does not take an attention mask"):
        make(layout)


def test_a_sentencepiece_model_judges_as_with_its_own_tokenizer(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "choose_dtype", lambda _: torch.float32)
    merges = [("▁", "▁"), ("u", "s"), ("us", "e"), ("▁", "use")]
    pieces = [
        "<unk>",
        "<s>",
        "</s>",
        *(f"<0x{byte:02X}>" for byte in range(256)),
        *"▁usey=",
        *map("".join, merges),
    ]
    tokenizer = Tokenizer(
        models.BPE({text: at for at, text in enumerate(pieces)}, merges, byte_fallback=True)
    )
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.add_special_tokens(pieces[:3])
    (model := toy.stock_model("mistral", bos_token_id=1, eos_token_id=2)).save_pretrained(tmp_path)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    partner = partners.load_partner(Checkpoint(str(tmp_path)), torch.device("cpu"))
    texts = ("se(é)", "s  y")
    opinions = partner.consult(ConsultRequest(Canvas("s = y\n", "y = u", "", "\nuse"), texts, max_tokens=0))
    ours = [opinion.score.log_probability + opinion.lead_in for opinion in opinions]
    whole = [sum(stock_rows(model, tokenizer, f"<s>s = y\ny = u{text}\nuse")[0]) for text in texts]
    assert ours[1] - ours[0] == pytest.approx(whole[1] - whole[0], abs=1e-3)
