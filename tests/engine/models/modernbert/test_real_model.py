import os
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.errors import Cancelled, ModelError
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.context import build_canvas
from spanfill.engine.models.context import fit
from spanfill.engine.models.interface import FillRequest, ModelChoice, ScoreRequest
from spanfill.engine.models.modernbert.adapter import Adapter
from spanfill.engine.models.modernbert.network import Shape
from spanfill.engine.models.supply.catalog import MODELS
from spanfill.engine.models.supply.loader import load_denoiser
from spanfill.engine.syntax.languages import language_for_id

pytestmark = pytest.mark.model
POINT = "class Point:\n    def __init__(self, x, y):\n        self.x = x\n        ‸\n"


@pytest.fixture(scope="module")
def denoiser(checkpoint):
    """Loaded with the network off, since the checkpoint is on disk by now."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the loader used the network"))
        return load_denoiser(ModelChoice("modernbert-base", device="cpu"))


def fill(denoiser, marked, language="python"):
    return Completer(denoiser, Settings()).complete(Hole(*marked.split("‸"), language, explicit=True))


def canvas(marked):
    return build_canvas(*marked.split("‸"), language_for_id("python"))


@pytest.mark.parametrize(
    ("marked", "language", "text"),
    [
        (POINT, "python", "self.y = y"),
        (POINT.replace("\n", "\r\n"), "python", "self.y = y"),
        (POINT.replace("    ", "\t"), "python", "self.y = y"),
        (POINT.replace("‸", "sel‸"), "python", "f.y = y"),
        (POINT.replace("‸", "self.y = y‸"), "python", ""),
        ("function add(a, b) {\n  return a + ‸;\n}\n", "javascript", "b"),
    ],
)
def test_easy_holes_are_filled(denoiser, marked, language, text):
    assert fill(denoiser, marked, language).text == text


def test_control_tokens_in_a_file_are_plain_text(denoiser, vocabulary):
    marked = 'STOP = ["<|endoftext|>", "[SEP]", "[MASK]", "|||EMAIL_ADDRESS|||", "e\u0301"]\nn = len(‸)\n'
    tokens = fit(vocabulary, canvas(marked), 384).tokens
    assert tokens.count(vocabulary.mask) == 8
    assert vocabulary.decode(tokens).decode() == marked.replace("n = len(‸)", "")
    assert fill(denoiser, marked).text == "STOP"


def test_the_same_hole_gives_the_same_answer_with_or_without_the_cache(denoiser):
    request = FillRequest(canvas("def area(width, height):\n    ‸\n"), candidates=3)
    (first,), (second,) = denoiser.fill([request]), denoiser.fill([request])
    assert first.candidates == second.candidates


def test_holes_that_share_passes_get_their_own_answers(denoiser):
    requests = [FillRequest(canvas(POINT.replace("y", name))) for name in ("y", "size")]
    assert [one.candidates[0].text for one in denoiser.fill(requests)] == ["self.y = y", "self.size = size"]


def test_a_cancel_stops_between_steps(denoiser):
    answers = iter([False, False, True])
    with pytest.raises(Cancelled):
        denoiser.fill([FillRequest(canvas("def median(values):\n    ‸\n"))], lambda: next(answers))


def test_scores_rank_texts_and_point_at_the_odd_token(denoiser):
    ((right, wrong),) = denoiser.score([ScoreRequest(canvas(POINT), ("self.y = y", "self.y = banana"))])
    start, stop, _ = min(wrong.tokens, key=lambda token: token[2])
    assert right.log_probability > wrong.log_probability + 3
    assert "self.y = banana"[start:stop] == " banana"


def test_the_shipped_adapter_has_a_card(checkpoint):
    card = Adapter.read(MODELS[0].adapter, Shape.of(checkpoint.description)).card
    assert card["command"].startswith("spanfill train")
    assert card["minutes"] > 0
    assert {bool(package["licence"]) for package in card["data"]} == {True}


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (None, "not an adapter"),
        ('{"format_version": 2, "canvas_version": 1}', "upgrade spanfill"),
        ('{"format_version": 1, "canvas_version": 1, "card": {}, "calibration": {}}', "does not fit"),
    ],
)
def test_a_wrong_adapter_is_explained(checkpoint, tmp_path, header, cause):
    save_file({"a": torch.zeros(1)}, tmp_path / "a", header and {"spanfill": header})
    with pytest.raises(ModelError, match=cause):
        Adapter.read(tmp_path / "a", Shape.of(checkpoint.description))


def test_loading_and_filling_leave_no_telemetry_behind(checkpoint, tmp_path):
    """ONNX Runtime's telemetry would keep a device's id and a queue of events in the cache folder."""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "CI": ""}
    script = f"import spanfill.engine as e; e.fill('x = ', '', 'python', model={str(checkpoint.folder)!r}, "
    subprocess.run([sys.executable, "-P", "-c", f"{script}resident=False)"], env=environment, check=True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
