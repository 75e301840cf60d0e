"""`spanfill models`: lists the named models, or downloads one."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from spanfill.cli.options import settings_from, terminal_progress
from spanfill.engine.errors import InputError, ModelError
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.supply.catalog import (
    BASE,
    MODELS,
    PARTNERS,
    QUALITY_MEASURE,
    in_gigabytes,
    known_model,
)
from spanfill.engine.models.supply.consent import ASK_ABOVE_BYTES, answer_for, record_answer
from spanfill.engine.models.supply.download import cached_folder, download, is_downloaded
from spanfill.engine.models.supply.families import require_supported
from spanfill.engine.models.supply.records import forget_checks, passed_check

_STATES = {True: "on disk", False: "not on disk"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions.add_parser(
        "list", help="show each named model's size, quality and licence, and whether it is on disk"
    )
    pull = actions.add_parser("pull", help="download a model, or check and mend the files on disk")
    pull.add_argument(
        "model",
        nargs="?",
        metavar="NAME|HUB_ID",
        help="the model to download; default: those in your settings",
    )
    pull.add_argument("--force", action="store_true", help="even if this machine's GPU cannot hold it")


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "list":
        _list()
    else:
        settings = settings_from(arguments)
        name = _automatic_choice(settings) if settings.model == "auto" else settings.model
        _pull(name, require_supported if arguments.force else _fitting_the_gpu(name, settings))
        if arguments.model is None and not settings.partner_is_server:
            _pull_partner(settings)
    return 0


def _list() -> None:
    rows = [("NAME", "SIZE", "STATE", "HUB ID", "ROLE", "QUALITY", "LICENCE")]
    rows += [
        (
            m.name,
            in_gigabytes(m.download_bytes),
            _STATES[is_downloaded(m)],
            m.hub_id,
            role,
            m.quality,
            m.licence,
        )
        for role, models in (("model", MODELS), ("partner", PARTNERS))
        for m in models
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    print(f"\nQUALITY is the share of {QUALITY_MEASURE}.")
    print("We measured ours in spanfill. Published figures are the authors', from their own setup.")


def _fitting_the_gpu(name: str, settings: Settings) -> Callable[[Path, str], object]:
    """A machine with no GPU may be fetching for one that has."""
    if cached_folder(name) or known_model(name) == BASE:  # not worth the seconds that importing torch takes
        return require_supported
    from spanfill.engine.models.devices.hardware import choose_device
    from spanfill.engine.models.supply.capacity import if_it_fits

    device = choose_device() if settings.device != "cpu" else None
    return if_it_fits(device, require_supported) if device and device.type != "cpu" else require_supported


def _pull(name: str, vet: Callable[[Path, str], object] = require_supported) -> None:
    known = known_model(name)
    if not known and Path(name).expanduser().is_dir():
        raise InputError(f"{name} is a folder, so there is nothing to download")
    if known:
        print(f"{known.name}: {in_gigabytes(known.download_bytes)}; licence: {known.licence}", flush=True)
    with terminal_progress() as progress:
        folder = download(name, progress, vet)
    forget_checks(known.name if known else name)  # its files may have been mended
    if known and known.download_bytes > ASK_ABOVE_BYTES:
        record_answer(known, True)  # asking for it by name is agreeing to it
    print(f"{known.name if known else name} is in {folder}")


def _pull_partner(settings: Settings) -> None:
    if settings.partner == settings.model == "auto":
        from spanfill.engine.models.devices.hardware import choose_device
        from spanfill.engine.models.supply.capacity import preferred_partners

        device = choose_device(settings.device)
        for partner in preferred_partners(device):
            if answer_for(partner) and passed_check(partner.name, str(device)) is not False:
                try:
                    _pull(partner.name)
                    return
                except ModelError as error:
                    print(f"spanfill: {error}", file=sys.stderr)
    elif settings.partner not in ("auto", "none", "") and not Path(settings.partner).expanduser().is_dir():
        _pull(settings.partner)


def _automatic_choice(settings: Settings) -> str:
    from spanfill.engine.models.devices.hardware import choose_device, use_threads
    from spanfill.engine.models.supply.capacity import preferred_models  # imports torch, which takes seconds

    use_threads(settings.threads)
    models = preferred_models(choose_device(settings.device))
    chosen = next(model for model in models if answer_for(model))
    if chosen != models[0]:
        size = in_gigabytes(models[0].download_bytes)
        print(f"This machine can also run a stronger model ({size}): `spanfill models pull {models[0].name}`")
    return chosen.name
