import itertools

import pytest

from spanfill.engine.errors import InputError
from spanfill.training.repositories import lone_lines

FUNCTION = '''def area(side):
    """Of a square.

    side: in metres
    """
    size = side * side
    return size
'''


def test_a_lone_line_is_code_of_a_documented_function_with_nothing_around_it(tmp_path):
    (tmp_path / "shapes.py").write_text(f"import os\n\n{FUNCTION}\ndef bare():\n    a = 1\n    return a\n")
    (tmp_path / "broken.py").write_text("def f(:\n")
    lines = list(itertools.islice(lone_lines([tmp_path]), 20))
    assert {line.above + line.code + line.below for line in lines} == {FUNCTION}
    assert {line.code for line in lines} == {"size = side * side", "return size"}


def test_a_clone_without_such_functions_is_refused(tmp_path):
    with pytest.raises(InputError, match="no short Python function"):
        next(lone_lines([tmp_path]))
