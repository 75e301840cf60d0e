"""Tries a partner on a few easy lines. A wrong layout or a bad kernel raises no error; this finds it."""

from spanfill.engine.models.interface import Canvas, ConsultRequest, Partnered

# (the lines above, what is typed, the rest of the line). A pattern above settles each.
_LINES = (
    (
        "class Point:\n    def __init__(self, x, y, z):\n        self.x = x\n        self.y = y\n",
        "        self.z",
        " = z",
    ),
    ('def main():\n    print("hello")\n\n\n', 'if __name__ == "__ma', 'in__":'),
    ("import os\nimport sys\n\n", "import numpy as", " np"),
    ("function sum(items) {\n  let total = 0;\n", "  for (let i = 0; i < items.len", "gth; i++) {"),
)


def passes(partner: Partnered) -> bool:
    """A model that is wired wrongly gets none right, and a sound one may miss a few."""
    right = 0
    for above, typed, rest in _LINES:
        (given, *_) = partner.consult(ConsultRequest(Canvas(above, typed, "", "\n"), (rest,), max_tokens=12))
        right += given.is_own
    return 2 * right >= len(_LINES)
