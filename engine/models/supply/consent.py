"""Asks before `auto` makes a large download, and keeps the answer. Imports no torch."""

from collections.abc import Callable

from spanfill.engine.models.interface import ModelInfo
from spanfill.engine.models.supply.catalog import PARTNERS, KnownModel, in_gigabytes, known_model
from spanfill.engine.models.supply.records import recall, remember

ASK_ABOVE_BYTES = 2_000_000_000
_TOPIC = "consent"


def settle_offer(info: ModelInfo, confirm: Callable[[str], bool | None]) -> None:
    """Puts a denoiser's offer to the user, once. `confirm` may return None for no answer.

    The denoiser, in whichever process it runs, sees a yes at its next request. It then fetches the model in
    the background and switches over.
    """
    model = known_model(info.offer)
    if model is None or answer_for(model) is not None:
        return
    size = in_gigabytes(model.download_bytes)
    merit = (
        f"a stronger partner for {info.name}" if model in PARTNERS else f"a stronger model than {info.name}"
    )
    agreed = confirm(
        f"This machine can run {model.name}, {merit}. Download it from "
        f"huggingface.co/{model.hub_id} (about {size}; licence: {model.licence})?"
    )
    if agreed is not None:
        record_answer(model, agreed)


def answer_for(model: KnownModel) -> bool | None:
    """Whether `auto` may download the model. None if the user has yet to say."""
    if model.download_bytes <= ASK_ABOVE_BYTES:
        return True
    answer = recall(_TOPIC).get(model.name)
    return answer if isinstance(answer, bool) else None


def record_answer(model: KnownModel, agreed: bool) -> None:
    remember(_TOPIC, model.name, agreed)
