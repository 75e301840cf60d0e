"""The real resident process around a scripted model. A hole's typed text is an order to that model."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3]))

from spanfill.engine.errors import Cancelled, InputError, ModelError
from spanfill.engine.resident.host import Runtime
from spanfill.engine.resident.server import main
from tests.scripted import ScriptedDenoiser

COMMAND = (sys.executable, "-P", __file__)


def note(event):
    with Path(os.environ["XDG_RUNTIME_DIR"], "events").open("a") as file:
        print(event, file=file)


class ObedientDenoiser(ScriptedDenoiser):
    def __init__(self, choice):
        said = Path(choice.adapter).read_text() if choice.adapter else "42"
        super().__init__(lambda request: [request.canvas.tail or said], reply="hello")
        self.info = replace(self.info, name=choice.model)

    def fill(self, requests, cancelled):
        orders = " ".join(request.canvas.typed for request in requests)
        note("fill")
        if "crash" in orders:
            os.kill(os.getpid(), signal.SIGKILL)
        if "refuse" in orders:
            raise InputError("refused")
        if "linger" in orders:
            note("lingering")
            try:
                ScriptedDenoiser(steps=6000, step_seconds=0.01).fill(requests, cancelled)
            except Cancelled:
                note("cancelled")
                raise
        return super().fill(requests, cancelled)


class ScriptedRuntime(Runtime):
    def load(self, choice, progress):
        note(f"load {choice.model}")
        if choice.model == "missing":
            raise ModelError("there is no model 'missing'")
        if choice.model == "talkative":
            progress("notice", "stepped down", None)
        return ObedientDenoiser(choice)

    def use_threads(self, count):
        pass

    def release_memory(self):
        pass

    def memory_is_short(self):
        return False


if __name__ == "__main__":
    main(ScriptedRuntime())
