"""What the tests of all three editors share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
SPANFILL = Path(sys.executable).parent / "spanfill"
PATIENCE_SECONDS = 120  # only a failing test waits this long
# A busy machine must not turn a suggestion into a timeout. One thread leaves a core to the editor.
SETTINGS = {"model": "modernbert-base", "time_limit_ms": 60_000, "threads": 1}

# A hole that any adapter fills the same way: TYPED is typed at the end of UNFINISHED.
UNFINISHED = """\
class Box:
    def __init__(self, name, width, height, depth):
        self.name = name
        self.width = width
        self.height = height
"""
TYPED, SUGGESTED = "self.de", "pth = depth"
FINISHED = f"{UNFINISHED}        {TYPED}{SUGGESTED}\n"

BROKEN = "def double(number)\n    return number * 2\n"
REPAIRED = "def double(number):\n    return number * 2\n"

MISTAKEN = UNFINISHED.replace("width = width", "width = height")  # on line 4
# Once the first `items` is `products`, the others follow. A rule finds them, so no adapter can differ.
TO_RENAME = """\
def total(items):
    count = len(items)
    return sum(items) / count
"""
RENAMED = TO_RENAME.replace("items", "products")

# The file's vote makes the last line certain. The editor closes the bracket and the quote by itself.
_READER = 'def {}(row):\n    check(row)\n    name = row.get("name", None)\n    return name\n\n\n'
READERS = "".join(map(_READER.format, ("load", "show", "save", "send"))) + "def keep(row):\n    check(row)\n"
READING = '    name = row.get("name", None)'

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROSE, INSTRUCTION = "The cat sat on the mat.\n", "replace cat with dog"

CUT_OFF = '{"sizes": [1, 2\n'


def tool(name, program=None):
    path = ROOT / ".tools" / name / "bin" / (program or name)
    if not path.exists():
        pytest.fail(f"{path} is missing: run editors/install-tools.sh")
    return path


def path_with(*folders):
    return os.pathsep.join([*map(str, folders), os.environ["PATH"]])


def wait_for(read, wanted=bool, seconds=PATIENCE_SECONDS):
    """Polls until `read()` equals `wanted`, or passes it if it is a function. Returns that value."""
    accepts = wanted if callable(wanted) else lambda value: value == wanted
    deadline = time.monotonic() + seconds
    while not accepts(value := read()):
        assert time.monotonic() < deadline, f"waited for {wanted!r}, and last saw {value!r}"
        time.sleep(0.05)
    return value


def engine_pid():
    """Of the tests' own resident engine: tests/conftest.py gives them a private runtime folder."""
    answer = subprocess.run([SPANFILL, "status", "--json"], capture_output=True, text=True)
    return json.loads(answer.stdout)["pid"]


def kill(pid):
    assert pid, "there is no process to kill"
    process = psutil.Process(pid)
    process.kill()
    wait_for(lambda: _has_ended(process))


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def servers_under(pid):
    def is_server(process):
        try:
            return process.cmdline()[-2:] == [str(SPANFILL), "lsp"]
        except psutil.Error:
            return False

    return [child.pid for child in psutil.Process(pid).children(recursive=True) if is_server(child)]
