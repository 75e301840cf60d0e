"""Runs the commands of docs/benchmarks.md, and writes each one's output under it."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/benchmarks.md"
_BLOCK = re.compile(r"^```console\n\$ (?P<command>.*)\n(?P<output>(?:(?!```).*\n)*)```$", re.MULTILINE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", metavar="TEXT", help="run only the commands that hold one of these"
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of evaluation sets")
    arguments = parser.parse_args()
    os.environ["DATA"] = str(arguments.data.absolute())
    commands = [block["command"] for block in _BLOCK.finditer(PAGE.read_text(encoding="utf-8"))]
    failures = 0
    for command in commands:
        if arguments.only and not any(text in command for text in arguments.only):
            continue
        print(f"$ {command}", flush=True)
        if unset := [name for name in re.findall(r"\$(\w+)", command) if name not in os.environ]:
            print(f"left as it was: {unset[0]} is not set")
            continue
        shell = command.replace("python -m", f"{shlex.quote(sys.executable)} -m")
        run = subprocess.run(shell, shell=True, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
        print(run.stdout, flush=True)
        failures += bool(run.returncode)
        if not run.returncode:
            PAGE.write_text(
                with_output(PAGE.read_text(encoding="utf-8"), command, run.stdout), encoding="utf-8"
            )
    return int(bool(failures))


def with_output(page: str, command: str, output: str) -> str:
    lines = "".join(f"{line.rstrip()}\n" for line in output.strip("\n").splitlines())

    def rewritten(block: re.Match[str]) -> str:
        return f"```console\n$ {command}\n{lines}```" if block["command"] == command else block[0]

    return _BLOCK.sub(rewritten, page)


if __name__ == "__main__":
    sys.exit(main())
