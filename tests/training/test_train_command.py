"""`spanfill train` on a tiny ModernBERT that has the real tokenizer."""

import shutil
import signal

import pytest
import torch
from safetensors.torch import load_file
from transformers import ModernBertConfig, ModernBertForMaskedLM

from spanfill.cli.main import main
from spanfill.cli.train import _verdict
from spanfill.engine.models.interface import Canvas, FillRequest
from spanfill.engine.models.modernbert.adapter import Adapter
from spanfill.engine.models.modernbert.loader import load_modernbert
from spanfill.engine.models.modernbert.network import Shape
from spanfill.engine.models.supply.checkpoint import Checkpoint

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workshop")
    torch.manual_seed(0)
    config = ModernBertConfig(
        hidden_size=32, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2
    )
    ModernBertForMaskedLM(config).save_pretrained(folder / "model")
    shutil.copy(Checkpoint("modernbert-base").folder / "tokenizer.json", folder / "model")
    (folder / "code").mkdir()
    for number in range(4):
        functions = (f"def f{number}_{n}(a):\n    b = a + 1\n    return b\n\n\n" for n in range(6))
        (folder / "code" / f"m{number}.py").write_text("".join(functions))
    return folder


@pytest.fixture
def train(workshop, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(out, steps, *more):
        options = ["--validation-examples", "2", "--calibration-holes", "2", "--validate-every", "3"]
        model = ["--model", str(workshop / "model"), "--device", "cpu", "--learning-rate", "0.03"]
        return main(
            [
                "train",
                str(workshop / "code"),
                "--out",
                str(out),
                "--steps",
                str(steps),
                *options,
                *model,
                *more,
            ]
        )

    return run


def test_training_learns_resumes_exactly_and_gives_an_adapter_that_loads(workshop, train, tmp_path):
    assert [train(tmp_path / "whole", 6), train(tmp_path / "parts", 3), train(tmp_path / "parts", 6)] == [
        0
    ] * 3
    torch.testing.assert_close(load_file(tmp_path / "parts"), load_file(tmp_path / "whole"), atol=0, rtol=0)

    checkpoint = Checkpoint(str(workshop / "model"))
    adapter = Adapter.read(tmp_path / "whole", Shape.of(checkpoint.description))
    early, late = adapter.card["validation"]
    assert late["loss"] < early["loss"]
    assert {"slope", "intercept"} <= set(adapter.calibration)
    denoiser = load_modernbert(checkpoint, str(tmp_path / "whole"), torch.device("cpu"))
    assert denoiser.fill([FillRequest(Canvas("a = 1\n", "", "", "\n"), max_tokens=2)])[0].steps > 0


def test_a_run_that_the_first_release_stopped_goes_on(train, tmp_path, capsys):
    assert train(tmp_path / "old", 1) == 0
    state = torch.load(tmp_path / "old.resume") | {"version": 1, "optimizer": {"momenta": {}, "adam": {}}}
    torch.save(state, tmp_path / "old.resume")
    capsys.readouterr()
    assert train(tmp_path / "old", 2) == 0
    printed = capsys.readouterr().err
    assert "step 2:" in printed and "step 1:" not in printed


def test_it_ends_by_comparing_with_the_adapter_that_it_started_from(train, tmp_path, capsys):
    assert train(tmp_path / "old", 1) == train(tmp_path / "new", 1, "--adapter", str(tmp_path / "old")) == 0
    figures, advice = capsys.readouterr().out.splitlines()
    assert figures.startswith("Of 2 holes") and f"Keep {tmp_path / 'old'}" in advice


@pytest.mark.parametrize(
    ("won", "lost", "said"), [(20, 5, "helped"), (12, 8, "chance"), (4, 0, "chance"), (2, 14, "worse")]
)
def test_only_a_difference_beyond_chance_counts(tmp_path, won, lost, said):
    rights = [(True, False)] * won + [(False, True)] * lost + [(True, True)] * 50
    verdict = _verdict(rights, tmp_path / "new", "the shipped adapter")
    assert said in verdict and ("adapter = " in verdict) == (said == "helped")


def test_minutes_that_have_run_out_leave_one_step_and_no_holes(train, tmp_path, capsys):
    assert train(tmp_path / "brief", 50, "--minutes", "1e-9") == 0
    printed = capsys.readouterr().err
    assert "step 1:" in printed and "no time was left" in printed and (tmp_path / "brief").exists()


def test_a_file_in_the_way_is_never_overwritten(train, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("keep me")
    assert train(tmp_path / "notes.txt", 1) == 2
    assert "not an adapter" in capsys.readouterr().err
    assert (tmp_path / "notes.txt").read_text() == "keep me"


def test_a_folder_without_code_is_named(tmp_path, capsys):
    assert main(["train", str(tmp_path), "--out", str(tmp_path / "a")]) == 2
    assert "needs two source files" in capsys.readouterr().err
