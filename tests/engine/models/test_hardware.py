"""Devices and processors that this machine does not have."""

import pytest
import torch

from spanfill.cli.main import main
from spanfill.engine.errors import ModelError
from spanfill.engine.models.devices import linear
from spanfill.engine.models.devices.hardware import choose_device
from spanfill.engine.models.interface import ModelChoice
from spanfill.engine.models.supply.loader import load_denoiser

CPU = torch.device("cpu")


@pytest.fixture
def card_without_kernels(monkeypatch):
    ones = torch.ones

    def refusing(*size, device=None, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider...")
        return ones(*size, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", refusing)


def test_a_gpu_that_runs_no_kernel_gives_way_to_the_cpu_with_one_notice(card_without_kernels, untrained):
    events = []
    denoiser = load_denoiser(ModelChoice(str(untrained("dream"))), lambda *event: events.append(event))
    (notice,) = (message for stage, message, _ in events if stage == "notice")
    assert denoiser.info.device == "cpu"
    assert notice.startswith("using the CPU") and "(CUDA error: no kernel image is available)" in notice


def test_a_named_gpu_that_runs_no_kernel_is_an_error(card_without_kernels, capsys):
    with pytest.raises(ModelError, match="install a build of torch for this GPU"):
        choose_device("cuda")
    assert main(["doctor", "--device", "cuda"]) == 1 and "no kernel image" in capsys.readouterr().out


@pytest.mark.parametrize("has_dot_product", [True, False])
def test_arm_takes_int8_at_full_range_where_it_has_a_dot_product(monkeypatch, has_dot_product):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"neon": True, "dot": has_dot_product})
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    assert linear.prefers_int8(CPU) is has_dot_product and not linear.has_int8_linear(CPU)
    assert (linear.quantized(torch.ones(1, 2))[0].max() == 127) == has_dot_product
