"""vLLM refuses any `suffix`, so the hole is written into the prompt."""

from typing import ClassVar

from spanfill.engine.models.endpoint.link import Json, Link
from spanfill.engine.models.endpoint.server import Server
from spanfill.engine.models.interface import Progress


class Vllm(Server):
    chat_options: ClassVar[Json] = {"chat_template_kwargs": {"enable_thinking": False}}

    def __init__(self, link: Link, model: str, progress: Progress, checkpoint: str) -> None:
        """`model` may be any alias of `checkpoint`."""
        super().__init__(link, model, progress)
        self._checkpoint = checkpoint

    async def prepare(self) -> None:
        await self._learn_markers(f"{self.model}\n{self._checkpoint}")
