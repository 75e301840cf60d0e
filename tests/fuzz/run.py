"""Fuzzes one decoder, outside CI. It needs atheris: python -m tests.fuzz.run frames -max_total_time=60

libFuzzer writes an input that fails to `crash-*`. Mend the fault, and add the input to test_decoders.py.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spanfill", "tomllib"]):
    from tests.fuzz.decoders import SEEDS, TARGETS

if __name__ == "__main__":
    target, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[target]):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, *flags], TARGETS[target])
        atheris.Fuzz()
