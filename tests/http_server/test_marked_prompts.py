"""Holes that are written into `prompt`. The requests are built as Zed's and Continue's sources build them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanfill.engine.models.markers import FAMILIES, markers_for
from spanfill.http_server.prompts import read_prompt
from tests.scripted import ScriptedDenoiser, voted

ABOVE, BELOW = "def add(a, b):\n    return ", "\n\n\nprint(add(1, 2))\n"
SHAPES = "def zorble(width, height):\n    return width * height\n"
# By Zed's `prompt_format`: its prompt and its stops.
ZED = {
    "qwen": ("<|fim_prefix|>{}<|fim_suffix|>{}<|fim_middle|>", ["<|endoftext|>", "<|fim_prefix|>"]),
    "star_coder": ("<fim_prefix>{}<fim_suffix>{}<fim_middle>", ["<|endoftext|>", "<fim_prefix>"]),
    "code_llama": ("<PRE> {} <SUF>{} <MID>", ["<PRE>", "<SUF>", "<MID>"]),
    "deepseek_coder": (
        "<｜fim▁begin｜>{}<｜fim▁hole｜>{}<｜fim▁end｜>",
        ["<｜fim▁begin｜>"],
    ),
    "codestral": ("[SUFFIX]{1}[PREFIX]{0}", ["[PREFIX]", "[SUFFIX]"]),
    "glm": ("<|code_prefix|>{}<|code_suffix|>{}<|code_middle|>", ["<|endoftext|>", "<|code_prefix|>"]),
}
OTHER_LAYOUTS = [
    "<fim_prefix><fim_suffix>{1}<fim_middle>{0}",
    "<|fim_suffix|>{1}<|fim_prefix|>{0}<|fim_middle|>",
    "<|fim_prefix|>{}<|fim_suffix|>{}<|fim_middle|>\n",
    "<PRE> <SUF>{1} <MID>{0}",
    "<s> <PRE> {} <SUF>{} <MID>",
    "<PRE>{}<SUF>{}<MID>",
    "<s>[SUFFIX]{1}[PREFIX] {0}",
    "[SUFFIX]{1}[PREFIX]{0}[MIDDLE]",
    "<｜begin▁of▁sentence｜><｜fim▁begin｜>{}<｜fim▁hole｜>{}<｜fim▁end｜>",
]
STARCODER_HOLE, QWEN_HOLE = ZED["star_coder"][0], ZED["qwen"][0]
# Each has lib/shapes.py above src/main.py.
REPOSITORIES = [
    "<|repo_name|>app\n<|file_sep|>lib/shapes.py\n{2}<|file_sep|>src/main.py\n" + QWEN_HOLE,
    "<repo_name>app<file_sep>lib/shapes.py\n{2}<file_sep><fim_prefix>src/main.py\n{}<fim_suffix>{}<fim_middle>",
    "<fim_prefix><reponame>app<filename>lib/shapes.py\n{2}<filename>src/main.py<gh_stars>10\n{}<fim_suffix>{}"
    "<fim_middle>",
    "lib/shapes.py\n{2}<|file_separator|>src/main.py\n" + QWEN_HOLE,
    "[SUFFIX]{1}[PREFIX]+++++ lib/shapes.py \n{2}\n\n+++++ src/main.py\n{0}",
]


def continues_request(prefix, suffix, path, mark, snippets=()):
    """With `provider: openai` and a model whose name it does not know."""
    texts = [f"Path: {name}\n{text}".strip() for name, text in snippets]
    header = "\n".join(f"{mark} {line}" for text in texts for line in text.split("\n"))
    return {
        "model": "auto",
        "prompt": STARCODER_HOLE.format(f"{header}\n{mark} {path}\n{prefix}", suffix or "\n"),
        "max_tokens": 4096,
        "temperature": 0.01,
        "stream": True,
        "stop": [
            "<fim_prefix>",
            "<file_sep>",
            "<|endoftext|>",
            "</code>",
            "/src/",
            "#- coding: utf-8",
            "```",
        ],
    }


def zeds_request(prefix, suffix, prompt_format="qwen"):
    layout, stops = ZED[prompt_format]
    return {"model": "auto", "prompt": layout.format(prefix, suffix), "max_tokens": 64, "stop": stops}


def streamed_text(response):
    events = [line.removeprefix("data: ") for line in response.text.split("\n\n")[:-2]]
    return "".join(json.loads(event)["choices"][0]["text"] for event in events)


def sides(prompt, suffix=""):
    place = read_prompt(prompt, suffix)
    return place.prefix, place.suffix


@pytest.mark.parametrize("prompt_format", ZED)
def test_zed(serve, prompt_format):
    denoiser = ScriptedDenoiser("a +* b", "a + b")
    reply = serve(denoiser).post("/v1/completions", json=zeds_request(ABOVE, BELOW, prompt_format)).json()
    assert (reply["choices"][0]["text"], reply["choices"][0]["checked"]) == ("a + b", True)
    canvas = denoiser.requests[0].canvas
    assert (canvas.prefix + canvas.typed, canvas.tail + canvas.suffix) == (ABOVE, BELOW)
    # Zed drops a reply that lacks any of these.
    assert [type(reply[name]) for name in ("id", "object", "created", "model")] == [str, str, int, str]
    assert set(reply["usage"]) == {"prompt_tokens", "completion_tokens", "total_tokens"}


@pytest.mark.parametrize("snippets", [[], [("lib/shapes.py", SHAPES), ("Untitled.txt", "os.path")]])
def test_continue_names_the_file_and_sends_others_as_comments(serve, snippets):
    denoiser = ScriptedDenoiser("1 +* 2)", "1, 2)")
    body = continues_request("# see also\n# example.org\narea = zorble(", "", "src/main.py", "#", snippets)
    assert streamed_text(serve(denoiser).post("/v1/completions", json=body)) == "1, 2)"
    canvas = denoiser.requests[0].canvas
    assert canvas.prefix == "# see also\n# example.org\n"
    assert voted(denoiser.requests[0]) == ("width" if snippets else "")


@pytest.mark.parametrize(
    ("path", "mark"),
    [
        ("[id]/page.tsx", "//"),
        ("my app/a b.py", "#"),
        ("package.json", "//"),
        ("a/b.lua", "--"),
        ("README.md", ""),
    ],
)
@pytest.mark.parametrize("snippets", [[], [("a.py", "x = 1\n\ny = 2")]])
def test_continues_header_is_no_part_of_the_file(path, mark, snippets):
    place = read_prompt(continues_request("x", "y", path, mark, snippets)["prompt"], "")
    assert (place.prefix, place.filename) == ("x", path)
    assert [(chunk.filename, chunk.text.rstrip()) for chunk in place.chunks] == snippets


def test_a_comment_that_ends_in_a_files_name_is_no_header():
    code = "\n// ported from tools/sum.py\nconst total = "
    assert read_prompt(zeds_request(code, ";")["prompt"], "").prefix == code


def test_continues_header_is_read_beside_a_suffix_too():
    place = read_prompt("\n// src/sum.js\nconst total = ", ";\n")
    assert (place.prefix, place.filename) == ("const total = ", "src/sum.js")


@pytest.mark.parametrize("layout", OTHER_LAYOUTS)
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_every_order_gives_the_same_hole(layout, line_break):
    hole = tuple(side.replace("\n", line_break) for side in (ABOVE, BELOW))
    assert sides(layout.format(*hole)) == hole


@pytest.mark.parametrize("layout", REPOSITORIES)
def test_other_files_are_kept_apart(layout):
    place = read_prompt(layout.replace("{}", "{0}", 1).replace("{}", "{1}").format(ABOVE, BELOW, SHAPES), "")
    assert (place.prefix, place.suffix, place.filename) == (ABOVE, BELOW, "src/main.py")
    assert [(chunk.filename, chunk.text.strip()) for chunk in place.chunks] == [
        ("lib/shapes.py", SHAPES.strip())
    ]


def test_files_need_no_names_and_no_hole():
    place = read_prompt(f"<file_sep>{SHAPES}<file_sep>" + STARCODER_HOLE.format("os.path\n", ""), "")
    assert (place.prefix, [chunk.text for chunk in place.chunks]) == ("os.path\n", [SHAPES])
    place = read_prompt(f"<|repo_name|>app\n<|file_sep|>a.py\n{SHAPES}<|file_sep|>my b.py\n{ABOVE}", "")
    assert (place.prefix, place.filename, len(place.chunks)) == (ABOVE, "my b.py", 1)


CODE = st.text(" \t\n\r(){}<>|[]\"'ab=é", max_size=12)


@given(st.sampled_from(FAMILIES), CODE, CODE)
def test_what_we_write_we_read(marks, above, below):
    assert sides(marks.prompt(f"x{above}", below)) == (f"x{above}", below)


@pytest.mark.parametrize("marks", [family for family in FAMILIES if family.repository_layout])
def test_a_repository_that_we_write_we_read(marks):
    place = read_prompt(marks.prompt(ABOVE, BELOW, "src/main.py", [("lib/shapes.py", SHAPES)]), "")
    assert (place.prefix, place.suffix, place.filename) == (ABOVE, BELOW, "src/main.py")
    assert [(chunk.filename, chunk.text) for chunk in place.chunks] == [("lib/shapes.py", SHAPES)]


@pytest.mark.parametrize(
    ("name", "tokens", "prompt", "end"),
    [
        (
            "Mellum-4b-base",
            "<fim_suffix> <|endoftext|>",
            "<fim_suffix>B<fim_prefix>A<fim_middle>",
            "<filename>",
        ),
        ("mine", "<fim_suffix> <|endoftext|>", STARCODER_HOLE.format("A", "B"), "<|endoftext|>"),
        ("mine", "<fim_suffix> <file_sep>", STARCODER_HOLE.format("A", "B"), "<file_sep>"),
        ("mine", "<fim_suffix> <|end_of_text|>", STARCODER_HOLE.format("A", "B"), "<|end_of_text|>"),
        ("mine", "<|fim_suffix|> <|end_of_text|>", QWEN_HOLE.format("A", "B"), "<|end_of_text|>"),
        ("mine", "<|fim_suffix|> <|endoftext|>", QWEN_HOLE.format("A", "B"), "<|fim_pad|>"),
        ("mine", "<[fim-suffix]>", "<[fim-suffix]>B<[fim-prefix]>A<[fim-middle]>", "<[end▁of▁sentence]>"),
    ],
)
def test_the_tokens_and_then_the_name_tell_the_family(name, tokens, prompt, end):
    marks = markers_for(name, tokens.split())
    assert marks.prompt("A", "B") == prompt and end in marks.ends


def test_marks_that_code_mentions_stay_text():
    table = 'MARKS = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "[SUFFIX]", "[PREFIX]")\nx = '
    for layout, _ in ZED.values():
        assert sides(layout.format(table, table)) == (table, table)
    for text in (table, "<PRE>\nsome HTML ", "# <fim_prefix>a<fim_suffix>b<fim_middle>\nx = "):
        assert sides(text) == (text, "")
    marked = QWEN_HOLE.format("a", "b")
    assert sides(marked, "\n") == (marked, "\n")


def test_a_cursor_in_doubt_gets_an_empty_answer(serve):
    body = zeds_request("# <|fim_suffix|> is a mark\nx = ", "\n")
    assert serve(ScriptedDenoiser("1")).post("/v1/completions", json=body).json()["choices"][0]["text"] == ""


def test_echo_gives_the_prompt_as_it_was_sent(serve):
    body = {**zeds_request(ABOVE, BELOW), "echo": True}
    reply = serve(ScriptedDenoiser("a + b")).post("/v1/completions", json=body).json()
    assert reply["choices"][0]["text"] == body["prompt"] + "a + b"
