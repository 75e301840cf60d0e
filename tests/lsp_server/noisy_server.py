"""`spanfill`, with a model that loads loudly and then takes as long as SECONDS_A_CALL says."""

import os
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", ".."))

from spanfill.cli.main import main
from spanfill.engine import denoisers
from tests.scripted import ScriptedDenoiser


def load(*_, **__):
    print("printed by the loader", flush=True)
    os.write(1, b"written to descriptor 1\n")
    subprocess.run("cat; echo said by a child", shell=True, check=True)
    for _ in range(100):
        print("x" * 100_000, file=sys.stderr)
    return ScriptedDenoiser("1", step_seconds=float(os.environ.get("SECONDS_A_CALL", "0")))


denoisers.open_denoiser = load
sys.exit(main())
