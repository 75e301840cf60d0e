import contextlib
import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanfill.engine.errors import InputError
from spanfill.engine.models.interface import (
    Candidate,
    Canvas,
    Denoiser,
    FillRequest,
    FillResult,
    ModelChoice,
    ModelInfo,
    Partnered,
    Score,
)
from spanfill.engine.models.wrapper import METHODS, DenoiserWrapper
from spanfill.engine.resident import wire
from spanfill.engine.resident.wire import Call, Reply

FIELDS = st.sampled_from(
    ["choice", "model", "requests", "method", "canvas", "prefix", "max_tokens", "info", "results", "x"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=8,
)


def framed(payload):
    return struct.pack(">I", len(payload)) + payload


@given(st.binary() | st.binary().map(framed))
def test_any_bytes_give_a_frame_a_wait_or_a_wire_error(data):
    buffer = bytearray(data)
    with contextlib.suppress(wire.WireError):
        while frame := wire.take_frame(buffer):
            assert isinstance(frame[0], str)
        assert data.endswith(buffer)


@settings(max_examples=60)
@given(JSON, st.sampled_from([Call, Reply]))
def test_any_json_gives_a_value_or_a_wire_error(body, kind):
    with contextlib.suppress(wire.WireError):
        assert isinstance(wire.structure(body, kind), kind)


@given(st.data())
def test_a_damaged_call_gives_a_call_or_a_wire_error(data):
    frame = bytearray(
        wire.encode("call", Call(ModelChoice(), requests=(FillRequest(Canvas("a", "b", "c", "d")),)))
    )
    frame[data.draw(st.integers(4, len(frame) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(wire.WireError):
        assert isinstance(hash(wire.structure(wire.take_frame(frame)[1], Call)), int)


@pytest.mark.parametrize("data", [framed(b"[" * 100_000), framed(b'{"a":' + b"9" * 9000 + b"}"), b"\xff" * 4])
def test_deep_long_and_oversized_frames_are_refused(data):
    with pytest.raises(wire.WireError):
        wire.take_frame(bytearray(data))


@given(st.text(), st.integers(0, 400))
def test_a_call_survives_being_cut_anywhere(text, cut):
    request = FillRequest(Canvas(text, "\ud800", "", "\n", pinned=(2, 1)), max_lines=3, drafts=(text,))
    call = Call(ModelChoice("m"), background=True, requests=(request,))
    data = wire.encode("call", call)
    buffer = bytearray(data[:cut])
    assert wire.take_frame(buffer) is None
    buffer += data[cut:]
    assert wire.structure(wire.take_frame(buffer)[1], Call) == call


@pytest.mark.parametrize(
    ("method", "result"),
    [
        ("fill", FillResult((Candidate("a\n", -math.inf, (-0.5,), False),), 3)),
        ("score", [Score(-1.0, ((0, 1, -1.0),))]),
    ],
)
def test_a_reply_keeps_its_types_and_infinities(method, result):
    reply = Reply(ModelInfo("m", "cpu", "f", {"bias": 1.5}), (result,))
    _, body = wire.take_frame(bytearray(wire.encode("reply", reply)))
    assert wire.reply_to(Call(ModelChoice(), method=method), body) == reply


def test_wrappers_and_the_wire_carry_every_method_of_a_denoiser():
    def methods_of(kind):
        return {name for name, value in vars(kind).items() if callable(value) and not name.startswith("_")}

    offered = methods_of(Denoiser) | methods_of(Partnered)
    assert offered == methods_of(DenoiserWrapper) - {"forward"} == set(METHODS)


def test_a_call_too_large_to_send_is_the_callers_error(monkeypatch):
    monkeypatch.setattr(wire, "MAX_FRAME_BYTES", 10)
    with pytest.raises(InputError, match="ask for less"):
        wire.encode("call", "x" * 10)
