"""Updates an adapter's factors with orthogonalised momentum (Muon), and its end-of-span row with Adam."""

from typing import Any

import torch
from torch import Tensor

from spanfill.engine.models.modernbert.adapter import END_WEIGHT

_MOMENTUM, _ADAM_BETAS = 0.9, (0.9, 0.98)  # chosen, not fitted
_LEAST_EIGENVALUE = 1e-5  # of the largest; below it is float32's noise
_ADAM_RMS = 0.2  # the size of a typical Adam update, so that a learning rate means the same for both


class Optimizer:
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self._factors = {name: tensor for name, tensor in tensors.items() if name != END_WEIGHT}
        self._momenta = {name: torch.zeros_like(tensor) for name, tensor in self._factors.items()}
        self._adam = torch.optim.Adam([tensors[END_WEIGHT]], betas=_ADAM_BETAS)

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for name, factor in self._factors.items():
            assert factor.grad is not None
            momentum = self._momenta[name].mul_(_MOMENTUM).add_(factor.grad)
            direction = _orthogonalised(factor.grad.add_(momentum, alpha=_MOMENTUM))
            factor.sub_(direction, alpha=learning_rate * _ADAM_RMS * max(factor.shape) ** 0.5)
            factor.grad = None
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()
        self._adam.zero_grad()

    def state(self) -> dict[str, Any]:
        return {"momenta": self._momenta, "adam": self._adam.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, momentum in self._momenta.items():
            momentum.copy_(state["momenta"][name])
        self._adam.load_state_dict(state["adam"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Sets the singular values to one. The short side is the adapter's rank, so this is exact and cheap."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    values, vectors = torch.linalg.eigh((matrix @ matrix.T).cpu())
    floor = values[-1] * _LEAST_EIGENVALUE + 1e-20
    whitening: Tensor = (vectors * values.clamp(min=floor).rsqrt()) @ vectors.T
    return whitening.to(matrix.device) @ matrix
