"""Gives the caller's side its denoiser: at an endpoint, in the resident process, or in this one."""

import atexit
import functools
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from spanfill.engine.errors import InputError
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import (
    Denoiser,
    FillRequest,
    IsCancelled,
    ModelChoice,
    ModelInfo,
    Progress,
    Stage,
    never,
    no_progress,
)
from spanfill.engine.models.supply.catalog import BASE, in_gigabytes, known_model
from spanfill.engine.models.supply.consent import settle_offer
from spanfill.engine.models.supply.download import is_downloaded
from spanfill.engine.models.wrapper import DenoiserWrapper, Method, Request, Result
from spanfill.engine.resident.address import Address, NoTransport, current_address, has_transport
from spanfill.engine.resident.client import EngineClient
from spanfill.engine.resident.host import Host, Runtime
from spanfill.engine.resident.wire import Call, Reply

_lock = threading.Lock()


class HostedDenoiser(DenoiserWrapper):
    """Holds no model, so the host is free to drop one and load it again."""

    def __init__(self, service: Host | EngineClient, blank: Call, progress: Progress = no_progress) -> None:
        """Blocks until the model is ready. `blank` is the call that all of this denoiser's work goes in."""
        self._service, self._blank, self._progress = service, blank, progress
        self._lock = threading.Lock()
        self._heard_until = time.time()
        self._take_news(service.answer(blank, progress, never))

    def forward(
        self, method: Method[Request, Result], requests: Sequence[Request], cancelled: IsCancelled
    ) -> list[Result]:
        # A context that is encoded ahead gives way to keystrokes.
        is_ahead = all(isinstance(one, FillRequest) and not one.max_tokens for one in requests)
        background = self._blank.background or is_ahead
        call = replace(self._blank, method=method.name, requests=tuple(requests), background=background)
        return list(self._take_news(self._service.answer(call, self._only_notices, cancelled)).results)

    def _only_notices(self, stage: Stage, message: str, fraction: float | None) -> None:
        if stage == "notice":  # a progress bar for a later load would never be closed
            self._progress(stage, message, fraction)

    def _take_news(self, reply: Reply) -> Reply:
        with self._lock:
            self.info: ModelInfo = reply.info
            news = [notice for notice in reply.notices if notice.time > self._heard_until]
            self._heard_until = news[-1].time if news else self._heard_until
        for notice in news:
            self._progress("notice", notice.message, None)
        return reply


def open_denoiser(
    settings: Settings,
    progress: Progress = no_progress,
    *,
    background: bool = False,
    confirm: Callable[[str], bool | None] | None = None,
    await_partner: bool = True,
) -> Denoiser:
    """Blocks until the model is ready. Raises ModelError if it cannot be.

    `background` marks batch work, which gives way to keystrokes. `confirm` asks the user a question, on a
    thread of its own, so that the model serves while they think. After this returns, `progress` gets only
    notices, such as a change of model. Without `await_partner`, the denoiser serves alone until an `auto`
    partner is ready, or a partner's server is up.
    """
    if settings.endpoint:
        from spanfill.engine.models.endpoint import EndpointDenoiser  # httpx is slow to import

        open_judge = functools.partial(_open_judge, settings, progress, background)
        endpoint = EndpointDenoiser(
            settings.endpoint, model := _endpoint_model(settings), progress, open_judge
        )
        if not model:
            endpoint.discover()
        return endpoint
    if settings.partner_is_server:
        from spanfill.engine.models.endpoint.partner import ServerPartner, ServerPartnered

        partner, local = (
            ServerPartner(settings.partner, settings.partner_model, progress),
            replace(settings, partner="none"),
        )
        if await_partner:
            partner.prepare()
        return ServerPartnered(
            open_denoiser(local, progress, background=background, confirm=confirm), partner
        )
    blank = Call(
        made_absolute(settings.model_choice), background, settings.idle_minutes, awaits_partner=await_partner
    )
    denoiser = _open_hosted(blank, settings.resident, progress)
    if confirm and denoiser.info.offer:
        threading.Thread(target=settle_offer, args=(denoiser.info, confirm), daemon=True).start()
    return denoiser


def _open_judge(settings: Settings, progress: Progress, background: bool) -> Denoiser:
    """Opens the model that scores an endpoint's answers. Its load shows no progress, only a notice."""
    cost = "" if is_downloaded(BASE) else f" (a download of {in_gigabytes(BASE.download_bytes)})"
    progress(
        "notice", f"the endpoint gives no log probabilities, so {BASE.name} scores its answers{cost}", None
    )
    local = replace(settings, endpoint="", model=BASE.name, adapter="", partner="none")
    return open_denoiser(local, background=background)


def _endpoint_model(settings: Settings) -> str:
    """A request that names a model is never answered by another."""
    if settings.model == "auto":
        return settings.endpoint_model
    if settings.endpoint_model not in ("", settings.model):
        raise InputError(
            f"`model` is {settings.model}, but `endpoint_model` is {settings.endpoint_model}: "
            "leave `model` on auto, or clear `endpoint`"
        )
    return settings.model


def _open_hosted(blank: Call, resident: bool, progress: Progress) -> Denoiser:
    if resident and has_transport():
        try:
            with _lock:
                client = _engine_client(current_address())
            return HostedDenoiser(client, blank, progress)
        except NoTransport as error:
            progress("notice", f"the model runs in this process, unshared, because {error}", None)
    with _lock:
        host = _local_host(os.getpid())
    return HostedDenoiser(host, blank, progress)


@functools.cache
def _engine_client(address: Address) -> EngineClient:
    """Shared, so that opening a denoiser again does not wipe the count of crashes."""
    return EngineClient(address)


@functools.cache
def _local_host(process: int) -> Host:
    """A forked child gets its own, since it inherits none of the host's threads."""
    host = Host(Runtime())
    atexit.register(host.scheduler.wait_for_step, 10)
    return host


def made_absolute(choice: ModelChoice) -> ModelChoice:
    """The same choice, in terms that mean the same in any working directory and environment."""
    adapter, threads = choice.adapter, os.environ.get("OMP_NUM_THREADS", "")
    return replace(
        choice,
        model=_absolute_name(choice.model),
        partner="none" if choice.partner in ("none", "") else _absolute_name(choice.partner),
        adapter=adapter and os.path.abspath(os.path.expanduser(adapter)),
        threads=choice.threads or (int(threads) if threads.isdecimal() else 0),
    )


def _absolute_name(model: str) -> str:
    if known := known_model(model):
        return known.name
    if model != "auto" and os.path.isdir(folder := os.path.expanduser(model)):
        return os.path.realpath(folder)
    return model
