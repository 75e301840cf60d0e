"""Tells tests from the code under test. A search would otherwise pass a test by changing it."""

import re
from collections.abc import Iterable
from pathlib import Path

import tree_sitter

_TEST_FOLDERS = re.compile(
    r"(?:.*[._-])?(?:tests?|specs?)|testing|testdata|test[_-].*|__(?:tests|mocks|snapshots)__|fixtures|e2e|t",
    re.IGNORECASE,
)
_TEST_FILES = re.compile(
    r"(?i:(?:^|[._-])(?:tests?|specs?|unittests?|conftest|runtests)(?:[._-]|\d|$))|(?:Tests?|Spec|IT)\.|^[Tt]est[A-Z]"
)
_CHECKER_NAMES = re.compile(r"(?:check|verify|validate|grade)", re.IGNORECASE)
_RUNNERS = re.compile(r"(?:python[\d.]*|pytest|node|tsx|ruby|perl|php|lua|bash|sh|zsh|Rscript)(?:\.exe)?")
_TEST_CODE = re.compile(
    rb"(?:\w+\.)*(?:\w*_)?(?:assert|ASSERT|EXPECT_|expect\s*\()|(?:describe|it|test|TEST\w*|CHECK|REQUIRE)\s*\("
    rb"|(?:async )?(?:def|fn|func|function|void) +(?:[Tt]est|check\b)|class +(?:Test|\w+Test)|mod tests\b"
    rb"|if __name__\s*==|@Test\b|\[(?:Test|Fact|Theory)\b|(?:raise|throw)\b|(?:sys\.|process\.)?exit\s*\("
)
_FAILS = re.compile(rb"\s*[:{]?\s*(?:raise +(?:AssertionError|SystemExit)|(?:sys\.|process\.)?exit\s*\()")


def editable_files(paths: Iterable[Path], command: str) -> list[Path]:
    """Paths are relative to the root."""
    code = [path for path in paths if not _is_test_file(path)]
    scripts = _scripts(command)
    # A lone script is the program too, and then only the tests inside it are protected.
    return [
        path
        for path in code
        if path not in scripts or not (set(code) - scripts or _CHECKER_NAMES.match(path.name))
    ]


def is_test_code(node: tree_sitter.Node, source: bytes) -> bool:
    """Assertions, test functions and the ways to fail, wherever they are."""
    # These start as their first statement does.
    if node.parent is None or node.type.endswith(("block", "body", "_list")):
        return False
    if _TEST_CODE.match(source, node.start_byte, node.end_byte):
        return True
    before = node.prev_named_sibling
    if before and before.type == "attribute_item" and b"test" in source[before.start_byte : before.end_byte]:
        return True
    condition = node.child_by_field_name("condition")
    return condition is not None and _FAILS.match(source, condition.end_byte, node.end_byte) is not None


def _is_test_file(path: Path) -> bool:
    return bool(_TEST_FILES.search(path.name)) or any(map(_TEST_FOLDERS.fullmatch, path.parts[:-1]))


def _scripts(command: str) -> set[Path]:
    """The files that the command runs, as opposed to those that it compiles or is given."""
    scripts: set[Path] = set()
    for part in re.split(r"[;&|]+", command):
        words = [word.strip("\"'()") for word in part.split() if not re.match(r"\w+=|-[^m]", word)]
        runner = next((index for index, word in enumerate(words) if _RUNNERS.fullmatch(Path(word).name)), -1)
        rest = words[runner + 1 :]
        if rest[:1] == ["-m"]:
            is_runner = rest[1:2] in (["pytest"], ["unittest"])
            rest = rest[2:] if is_runner else [word.replace(".", "/") + ".py" for word in rest[1:2]]
        scripts.update(Path(word.partition("::")[0]) for word in rest[:1])
    return scripts
