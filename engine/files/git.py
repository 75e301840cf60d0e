"""Asks git about a repository. It never fetches, and runs no monitor that the repository names."""

import os
import subprocess
from pathlib import Path

from spanfill.engine.errors import InputError

_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")  # their paths start at the repository's top
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}  # a partial clone would fetch what it lacks


def run_git(folder: Path, *arguments: str, seconds: float | None = None) -> bytes:
    """Its output. Raises InputError if there is no git, no repository, or no answer within `seconds`."""
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=false", *arguments]
    environment = {name: os.environ[name] for name in os.environ if name not in _HOOK_VARIABLES} | _OFFLINE
    try:
        run = subprocess.run(command, input=b"", capture_output=True, env=environment, timeout=seconds)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise InputError(f"git cannot read {folder}: {error}") from None
    if run.returncode:
        raise InputError(f"git cannot read {folder}: {run.stderr.decode(errors='replace').strip()}")
    return run.stdout


def ask_git(folder: Path, *arguments: str, seconds: float = 2) -> bytes:
    """For what the caller can do without: empty where `run_git` would raise."""
    try:
        return run_git(folder, *arguments, seconds=seconds)
    except InputError:
        return b""
