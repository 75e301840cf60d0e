"""`make gpu-check`, as far as a CPU can take it."""

import dataclasses
import functools
import operator
import re
import sys
import types

import pytest
import torch

from benchmarks import gpu_check
from benchmarks.side_by_side import Reporter, Section, run_parts
from spanfill.engine.models.supply import probe


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # the command sets it


def test_with_no_gpu_it_says_so(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert gpu_check.main(["--report", str(tmp_path / "report")]) == 2
    assert "there is no usable GPU" in capsys.readouterr().err
    assert "there is no usable GPU" in (tmp_path / "report").read_text()


def test_every_benchmark_runs_in_tiny_shapes_and_each_figure_is_written_at_once(tmp_path, monkeypatch):
    report = tmp_path / "report"

    def in_this_process(parts, seconds, on_line):
        sections = {name: Section(finished=True) for name in parts if name != "Tests"}

        def receive(name, message):
            kind, text = message
            assert kind != "failure", text
            if text:
                sections[name].lines.append(text)
                on_line(sections, name)
                assert text in report.read_text()

        for name in sections:
            parts[name](Reporter(types.SimpleNamespace(send=functools.partial(receive, name), recv=list)))
        return sections

    monkeypatch.setattr(gpu_check, "run_parts", in_this_process)
    monkeypatch.setattr(probe, "LARGE_SHAPE", dataclasses.replace(probe.LARGE_SHAPE, hidden_size=32, heads=2))
    monkeypatch.setattr(probe, "LARGE_MLP", 32)
    assert gpu_check.main(["--report", str(report), "--tiny", "--device", "cpu"]) == 0
    for figure in ("a line", "tokens a second", "a cached step", "judging 3 lines"):
        assert re.search(rf"^{figure} \(.*\): \d", report.read_text(), re.MULTILINE)


def test_one_parts_failure_leaves_the_others_running():
    parts = {"raises": len, "dies": sys.exit, "works": operator.methodcaller("say", "7 ms")}
    sections = run_parts(parts, 600, lambda *_: None)
    assert [section.failed for section in sections.values()] == [True, True, False]
    assert "Traceback" in sections["raises"].lines[0] and sections["works"].lines == ["7 ms"]


def test_when_the_time_runs_out_the_parts_are_stopped():
    assert run_parts({"late": repr}, 0, lambda *_: None) == {"late": Section(["the time ran out here"])}
