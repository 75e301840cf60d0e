"""`spanfill models`: lists the named models, or downloads one."""

import argparse
import sys
from pathlib import Path

from spanfill.cli.options import settings_from, terminal_progress
from spanfill.engine.errors import InputError, ModelError
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.supply.catalog import MODELS, PARTNERS, in_gigabytes, known_model
from spanfill.engine.models.supply.consent import ASK_ABOVE_BYTES, answer_for, record_answer
from spanfill.engine.models.supply.download import download, is_downloaded
from spanfill.engine.models.supply.families import require_supported
from spanfill.engine.models.supply.partner_records import forget_check, passed_check

_STATES = {True: "on disk", False: "not on disk"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions.add_parser("list", help="show each named model's size and licence, and whether it is on disk")
    pull = actions.add_parser("pull", help="download a model, or check and mend the files on disk")
    pull.add_argument("model", nargs="?", metavar="NAME|HUB_ID", help="default: those in your settings")


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "list":
        _list()
    else:
        settings = settings_from(arguments)
        _pull(_automatic_choice(settings) if settings.model == "auto" else settings.model)
        if arguments.model is None:
            _pull_partner(settings)
    return 0


def _list() -> None:
    rows = [("NAME", "SIZE", "STATE", "HUB ID", "ROLE", "LICENCE")]
    rows += [
        (m.name, in_gigabytes(m.download_bytes), _STATES[is_downloaded(m)], m.hub_id, role, m.licence)
        for role, models in (("model", MODELS), ("partner", PARTNERS))
        for m in models
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _pull(name: str) -> None:
    known = known_model(name)
    if not known and Path(name).expanduser().is_dir():
        raise InputError(f"{name} is a folder, so there is nothing to download")
    if known:
        print(f"{known.name}: {in_gigabytes(known.download_bytes)}; licence: {known.licence}", flush=True)
    with terminal_progress() as progress:
        folder = download(name, progress, require_supported)
    if known and known in PARTNERS:
        forget_check(known)  # its files may have been mended
    if known and known.download_bytes > ASK_ABOVE_BYTES:
        record_answer(known, True)  # asking for it by name is agreeing to it
    print(f"{known.name if known else name} is in {folder}")


def _pull_partner(settings: Settings) -> None:
    if settings.partner == settings.model == "auto":
        from spanfill.engine.models.devices.hardware import choose_device
        from spanfill.engine.models.supply.partnering import preferred_partners

        device = choose_device(settings.device)
        for partner in preferred_partners(device):
            if answer_for(partner) and passed_check(partner, str(device)) is not False:
                try:
                    _pull(partner.name)
                    return
                except ModelError as error:
                    print(f"spanfill: {error}", file=sys.stderr)
    elif settings.partner not in ("auto", "none", "") and not Path(settings.partner).expanduser().is_dir():
        _pull(settings.partner)


def _automatic_choice(settings: Settings) -> str:
    from spanfill.engine.models.devices.hardware import choose_device, use_threads
    from spanfill.engine.models.supply.auto import preferred_models  # imports torch, which takes seconds

    use_threads(settings.threads)
    models = preferred_models(choose_device(settings.device))
    chosen = next(model for model in models if answer_for(model))
    if chosen != models[0]:
        size = in_gigabytes(models[0].download_bytes)
        print(f"This machine can also run a stronger model ({size}): `spanfill models pull {models[0].name}`")
    return chosen.name
