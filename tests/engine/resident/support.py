import os
import time
from pathlib import Path

from spanfill.engine.denoisers import HostedDenoiser
from spanfill.engine.models.interface import Canvas, FillRequest, ModelChoice, never, no_progress
from spanfill.engine.resident.address import current_address
from spanfill.engine.resident.client import EngineClient
from spanfill.engine.resident.process import find_engine
from spanfill.engine.resident.wire import Call
from tests.engine.resident.scripted_engine import COMMAND


def request(typed="x = ", answer=""):
    return FillRequest(Canvas("", typed, answer, "\n"))


def connect(model="toy", *, progress=no_progress, idle_minutes=1, command=COMMAND, **options):
    client = EngineClient(current_address(), command, **options)
    return HostedDenoiser(client, Call(ModelChoice(model), idle_minutes=idle_minutes), progress)


def filled(denoiser, typed="x = ", answer="", cancelled=never):
    return denoiser.fill([request(typed, answer)], cancelled)[0].candidates[0].text


def engine():
    found = find_engine(current_address())
    return found and found.process


def events():
    path = Path(os.environ["XDG_RUNTIME_DIR"], "events")
    return path.read_text().splitlines() if path.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
