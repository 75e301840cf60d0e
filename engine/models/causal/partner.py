"""A loaded causal model."""

import threading
from dataclasses import replace

import jinja2
import torch

from spanfill.engine.models.causal.chat import write_draft
from spanfill.engine.models.causal.consultation import Consultation
from spanfill.engine.models.causal.edges import continued
from spanfill.engine.models.causal.loading import load_network
from spanfill.engine.models.causal.network import CausalNetwork
from spanfill.engine.models.causal.prompt import prompt_for
from spanfill.engine.models.causal.tree import PromptCache
from spanfill.engine.models.causal.vocabulary import CausalVocabulary
from spanfill.engine.models.causal.writing import write_block
from spanfill.engine.models.devices.hardware import reporting_out_of_memory
from spanfill.engine.models.interface import (
    Candidate,
    Canvas,
    ChatRequest,
    ConsultRequest,
    FillRequest,
    IsCancelled,
    Opinion,
    never,
)
from spanfill.engine.models.mixing import Mixer
from spanfill.engine.models.qwen2.chat import chat_template, prompt_tokens
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.models.supply.families import require_causal


class Partner:
    memory_bytes = 0  # the loader measures it

    def __init__(
        self,
        name: str,
        network: CausalNetwork,
        vocabulary: CausalVocabulary,
        device: torch.device,
        positions: int,
        template: jinja2.Template | None = None,
    ) -> None:
        self.name, self.can_chat = name, template is not None
        self._template = template
        self._vocabulary, self._device, self._positions = vocabulary, device, positions
        self._cache = PromptCache(network)
        self._mixer = Mixer(vocabulary, vocabulary.stop)
        self._read: Canvas | None = None  # the last one that a prompt was made from
        self._lock = threading.Lock()

    def write(self, request: FillRequest, cancelled: IsCancelled = never) -> Candidate:
        request = replace(request, context_tokens=min(request.context_tokens, self._positions // 3))
        with self._lock, torch.inference_mode(), reporting_out_of_memory(self.name, self._device):
            # Only a request with a least probability is for a key, and may depend on earlier ones.
            canvas = continued(self._read, request.canvas) if request.min_probability else None
            if canvas is None:
                canvas = self._read = request.canvas
            prompt = prompt_for(self._vocabulary, replace(canvas, tail=""), request.context_tokens)
            return write_block(self._cache, self._vocabulary, self._mixer, prompt, request, cancelled)

    def consult(self, request: ConsultRequest, cancelled: IsCancelled = never) -> list[Opinion]:
        # The rest of the positions is for what a prompt has beyond its budget, and for the texts.
        request = replace(request, context_tokens=min(request.context_tokens, self._positions // 3))
        with self._lock, torch.inference_mode(), reporting_out_of_memory(self.name, self._device):
            return Consultation(self._cache, self._vocabulary, request, cancelled).opinions()

    def chat(self, request: ChatRequest, cancelled: IsCancelled = never) -> str:
        """For drafts only."""
        assert self._template and request.draft
        prompt = prompt_tokens(self._template, self._vocabulary, request.messages)
        limit = min(request.max_tokens, self._positions - len(prompt))
        with self._lock, torch.inference_mode(), reporting_out_of_memory(self.name, self._device):
            return write_draft(self._cache, self._vocabulary, prompt, request.draft, limit, cancelled)


def load_partner(checkpoint: Checkpoint, device: torch.device, allow_int8: bool = True) -> Partner:
    require_causal(checkpoint.folder, checkpoint.name)
    network, tokens, positions = load_network(checkpoint, device, allow_int8)
    vocabulary = CausalVocabulary(checkpoint, tokens)
    return Partner(checkpoint.name, network, vocabulary, device, positions, chat_template(checkpoint))
