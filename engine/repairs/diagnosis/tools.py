"""Asks a language's own tool about a text. None of them runs the text, or sees the project."""

import functools
import importlib
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from spanfill.engine.repairs.diagnosis.checker import parsers_problem
from spanfill.engine.repairs.result import Problem
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.lines import LineIndex

SECONDS = 20  # for one answer; javac needs 3 on a busy machine
_FILE = "Source.java"  # javac takes no other suffix, and the rest take any
_ENVIRONMENT = {
    "BASH_ENV": "",
    "DENO_DIR": ".",
    "DENO_NO_PACKAGE_JSON": "1",
    "DENO_NO_UPDATE_CHECK": "1",
    "LC_ALL": "C",
    "NO_COLOR": "1",
    "RUSTUP_AUTO_INSTALL": "0",
}


@dataclass(frozen=True)
class Tool:
    command: str  # it finds the text on its standard input, and in _FILE
    complaint: str  # a pattern with `line` and `message`, and perhaps `column` (characters) or `byte`
    recent: str = ""  # valid code in the newest syntax; a tool that rejects it is too old to condemn a text
    before: str = ""  # put around the text
    after: str = ""
    is_quick: bool = True  # enough so to judge each edit of a search

    def complaints(self, text: str) -> list[Problem] | None:
        """None if the tool is missing or broken, or gives no answer in time."""
        name, *arguments = self.command.split()
        source = self.before + text + self.after
        if not (program := _find(name)) or (answer := _run((program, *arguments), source)) is None:
            return None
        status, output = answer
        if not (found := re.search(self.complaint, output, re.MULTILINE)):
            return None if status else []
        start = min(max(_offset(source, found) - len(self.before), 0), max(len(text.rstrip()) - 1, 0))
        return [parsers_problem(start, min(start + 1, len(text)), found["message"].strip())]

    def is_current(self) -> bool:
        return not self.recent or self.complaints(self.recent) == []


def _deno(extension: str) -> Tool:
    # Of the errors that it recovers from, most are about strict mode or ambient declarations, which depend
    # on the project. Babel lets a `}` stand in JSX text, and TypeScript does not.
    grammatical = r"Expected|Expression expected|Unterminated|Unexpected (?!.*Did you mean)"
    grammatical += "|.*&rbrace;" * (extension == "tsx")
    return Tool(
        f"deno lint --no-config --rules-tags= --rules-include=no-debugger --ext {extension} -",
        rf"^(?: +|warn: (?=SyntaxError: (?:{grammatical})))SyntaxError: (?P<message>.*)\n"
        r"(?:.*\n)*? +at file:.*:(?P<line>\d+):(?P<column>\d+)$",
    )


def _rustfmt(edition: int) -> Tool:
    return Tool(
        f"rustfmt --color never --config-path {os.devnull} --edition {edition}",
        r"^error(?:\[\w+\])?: (?P<message>.*)\n *--> <stdin>:(?P<line>\d+):(?P<column>\d+)",
        'unsafe extern "C" { safe fn f(); }\nconst trait T {}\nfn g<A: [const] T>() -> impl T + use<A> {}\n',
    )


_JAVAC = Tool(
    "javac -J-XX:TieredStopAtLevel=1 -J-Duser.language=en -encoding UTF-8 -proc:none"
    f" -XDshould-stop.ifError=PARSE -XDshould-stop.ifNoError=PARSE {_FILE}",
    r"^Source\.java:(?P<line>\d+): error: (?P<message>.*)",
    "import module java.base;\nvoid main() { int _ = 1; }\n",
    is_quick=False,
)
# Language id: the ways to read a text, of which one has to accept it.
TOOLS = {
    "javascript": (_deno("jsx"),),
    "typescript": (_deno("ts"), _deno("tsx")),
    "typescriptreact": (_deno("tsx"),),
    "go": (
        Tool(
            "gofmt",
            # It reads on past a generic method, which only some releases allow.
            r"^<standard input>:(?P<line>\d+):(?P<byte>\d+): "
            r"(?!method must have no type param)(?P<message>.*)",
            "package p\ntype A[T any] = []T\nvar _ = new(1)\n",
        ),
    ),
    # The last is for a file that `include!` reads.
    "rust": (*map(_rustfmt, (2021, 2024, 2015)), replace(_rustfmt(2021), before="fn f() {\n", after="\n}")),
    "java": (_JAVAC,),
    "shellscript": (
        Tool(
            f"bash -O extglob -n {_FILE}",
            r"^Source\.java: line (?P<line>\d+): (?!warning)(?P<message>.*)",
            "coproc a { b |& c; }\ncase a in a) ;;& esac\n[[ -v a ]]\n",
        ),
    ),
    # The line break hides a `#!` line, whose options could load a library.
    "ruby": (
        Tool(
            f"ruby --disable=gems,rubyopt -W0 -c {_FILE}",
            r"Source\.java:(?P<line>\d+): (?P<message>syntax error.*|unterminated .*)",
            "def f(*, **) = g(*, **)\na\n  && b\n",
            before="\n",
        ),
    ),
    "php": (
        Tool(
            f"php -n -d short_open_tag=0 -l {_FILE}",
            r"Parse error: +(?P<message>.*) in Source\.java on line (?P<line>\d+)",
            "<?php class A { public int $a { get => 1 |> f(...); } }\n",
        ),
    ),
    "lua": (
        Tool(
            f"luac -p {_FILE}", r"Source\.java:(?P<line>\d+): (?P<message>.*)", "local a <const> = 1 // 2\n"
        ),
    ),
}


@dataclass(frozen=True)
class Opinion:
    tool: Tool
    complaint: Problem | None  # the first; None if the text is valid


def ask_tool(text: str, language: Language) -> Opinion | None:
    """Of the way to read the text that gets furthest. None if no tool answers."""
    rejections = []
    for tool in TOOLS.get(language.id, ()):
        if (complaints := tool.complaints(text)) == []:
            return Opinion(tool, None)
        rejections += [(complaint, tool) for complaint in complaints or ()]
    if not rejections:
        return None
    complaint, tool = max(rejections, key=lambda pair: (not pair[1].after, pair[0].start))
    return Opinion(tool, complaint)


def _find(name: str) -> str | None:
    if name == "deno":
        try:
            return str(importlib.import_module("deno").find_deno_bin())
        except (ImportError, OSError):
            return None
    # A relative path would name a program of the project's own.
    return path if (path := shutil.which(name)) and os.path.isabs(path) else None


@functools.lru_cache(maxsize=16)  # a text is diagnosed, and then read again to be repaired
def _run(command: tuple[str, ...], source: str) -> tuple[int, str] | None:
    """In a private, empty folder, where no settings or toolchain of the project's are found."""
    try:
        with tempfile.TemporaryDirectory(prefix="spanfill-") as folder:
            Path(folder, _FILE).write_bytes(source.encode())
            run = subprocess.run(
                command,
                input=source.encode(),
                capture_output=True,
                cwd=folder,
                env=os.environ | _ENVIRONMENT,
                timeout=SECONDS,
            )
    except (OSError, subprocess.SubprocessError):
        return None
    # A formatter that succeeds prints the text, which may quote an error.
    output = run.stderr + (run.stdout if run.returncode else b"")
    return run.returncode, output.decode(errors="replace").replace("\r\n", "\n")


def _offset(source: str, found: re.Match[str]) -> int:
    place, lines = found.groupdict(), LineIndex(source)
    row = min(max(int(place["line"]), 1), len(lines)) - 1
    line = lines.line(row)
    if "byte" in place:
        return lines.offset(row, len(line.encode()[: int(place["byte"]) - 1].decode(errors="ignore")))
    return lines.offset(
        row, int(place["column"]) - 1 if "column" in place else len(line) - len(line.lstrip())
    )
