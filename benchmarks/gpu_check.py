"""Runs the GPU tests and benchmarks on random weights, with no network, and writes one report."""

import argparse
import functools
import os
import platform
import sys
import time
from pathlib import Path

import torch

from benchmarks import gpu_parts
from benchmarks.side_by_side import Section, run_parts
from spanfill.engine.errors import ModelError
from spanfill.engine.models.devices.hardware import choose_device, choose_dtype, total_memory
from spanfill.engine.models.supply.catalog import in_gigabytes
from spanfill.engine.models.supply.records import write_atomically


def main(argv: list[str] | None = None) -> int:
    """Returns 1 if a part failed or the time ran out, and 2 if there is no GPU."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.txt"))
    parser.add_argument("--seconds", type=float, default=540, help="what has not finished by then is stopped")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--tiny", action="store_true", help="tiny shapes, to try the command out on a CPU")
    arguments = parser.parse_args(argv)
    os.environ["HF_HUB_OFFLINE"] = "1"
    started, notices = time.monotonic(), []
    head = [f"{platform.platform()}, Python {platform.python_version()}, torch {torch.__version__}"]

    def write(sections: dict[str, Section], ending: str) -> None:
        bodies = ("\n".join((f"== {name}", *section.lines)) for name, section in sections.items())
        write_atomically(arguments.report, "\n\n".join(("\n".join(head), *bodies, f"{ending}\n")).encode())

    def on_line(sections: dict[str, Section], name: str) -> None:
        write(sections, "Not finished.")
        print(f"{time.monotonic() - started:4.0f} s  {name}: {sections[name].lines[-1]}", flush=True)

    try:
        write({}, "Not finished.")
    except OSError as error:
        parser.error(f"cannot write {arguments.report}: {error.strerror}")
    try:
        device = choose_device(arguments.device, lambda _, message, __: notices.append(message))
        if device.type == "cpu" and not arguments.tiny:
            raise ModelError(notices[0] if notices else "torch finds none, or was built for the CPU alone")
    except ModelError as error:
        write({}, ending := f"Nothing was checked, since there is no usable GPU: {error}.")
        print(ending, file=sys.stderr)
        return 2
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    head.append(
        f"{name}, {in_gigabytes(total_memory(device))}, {choose_dtype(device)}, {os.cpu_count()} cores"
    )
    head.append(f"Random weights{' in tiny shapes' * arguments.tiny}. Times are medians.")
    bench = gpu_parts.Bench(str(device), arguments.tiny)
    parts = {name: functools.partial(gpu_parts.run, part, bench) for name, part in gpu_parts.PARTS.items()}
    sections = run_parts(parts, arguments.seconds - (time.monotonic() - started), on_line)
    faults = [name for name, section in sections.items() if section.failed or not section.finished]
    verdict = f"Failed or unfinished: {', '.join(faults)}" if faults else "Every part ran"
    write(sections, ending := f"{verdict}, in {time.monotonic() - started:.0f} s.")
    print(f"{ending} The report is in {arguments.report}")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
