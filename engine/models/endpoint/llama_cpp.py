"""llama.cpp fills a hole only at `/infill`. Its OpenAI route drops `suffix` without a word."""

from typing import ClassVar

from spanfill.engine.models.endpoint.answer import RIVALS, Answer
from spanfill.engine.models.endpoint.link import Json, Refused
from spanfill.engine.models.endpoint.server import OpenAiServer, confidence_in, tokens_in
from spanfill.engine.models.markers import markers_by_name

_NO_MARKS = 501  # the status for a model without infilling tokens


class LlamaCpp(OpenAiServer):
    chat_options: ClassVar[Json] = {"chat_template_kwargs": {"enable_thinking": False}}

    async def prepare(self) -> None:
        """`/infill` puts the prefix first. Whether a model has its marks shows at the first hole."""
        if (markers := markers_by_name(self.model)) and markers.is_suffix_first:
            self._markers, self._takes_suffix = markers, False

    async def write(self, answer: Answer) -> None:
        def take(event: Json) -> None:
            answer.add(event["content"], tokens_in(event.get("completion_probabilities")))
            answer.is_finished = event.get("stop", True) and event.get("stop_type") != "limit"
            answer.confidence = confidence_in(event)

        link = self._link
        body = {**self._named, "n_predict": answer.max_tokens, "temperature": 0, "n_probs": RIVALS}
        if self._takes_suffix:
            # Not in `prompt`, where code that spells a special token would become one.
            files = [{"filename": one.path, "text": f"{one.text}\n"} for one in answer.canvas.passages]
            hole = {"input_prefix": answer.own_above, "input_suffix": answer.below, "input_extra": files}
            try:
                await self._stream(link.infill_path or f"{link.root}/infill", body | hole, answer, take)
                return
            except Refused as refusal:
                if refusal.status != _NO_MARKS:
                    raise
                self._takes_suffix = False
        if markers := self._markers:
            body |= {"prompt": answer.prompt(markers), "stop": markers.ends}
        else:
            body["prompt"] = self._prefix_alone(answer)
        await self._stream(f"{link.root}/completion", body, answer, take)
