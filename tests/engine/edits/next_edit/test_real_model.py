import pytest

from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.edits.next_edit.predictor import filled, predict
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.context import build_canvas
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import FillRequest, ModelChoice
from spanfill.engine.models.modernbert import contexts
from spanfill.engine.models.supply.loader import load_denoiser
from spanfill.engine.syntax.languages import language_for_id

pytestmark = pytest.mark.model
PYTHON = language_for_id("python")
CODE = """def area(width, height):
    return width * height


def describe(box):
    return area(box.width)
"""


def test_the_model_writes_a_new_argument_and_keeps_the_completions_context(monkeypatch):
    monkeypatch.setattr(contexts, "_MOST_BYTES", 0)  # so that any context that is stored evicts the last
    denoiser = load_denoiser(ModelChoice("modernbert-base", device="cpu"))
    typing = FillRequest(build_canvas("import os\nhome = ", "\n", PYTHON), max_tokens=0)
    denoiser.fill([typing])
    page = Page(CODE, PYTHON, (Change(0, "def area(width):", "def area(width, height):"),))
    edit = filled(predict(page), page, Infiller(lambda: denoiser, Settings(time_limit_ms=0)))
    assert edit.new == "    return area(box.width, box.height)"
    encode, were_ready = contexts.ContextStore._encode, []
    monkeypatch.setattr(
        contexts.ContextStore,
        "_encode",
        lambda store, context, stop: were_ready.append(bool(context.encoded)) or encode(store, context, stop),
    )
    denoiser.fill([typing])
    assert were_ready == [True]
