"""Training one network as plain torch modules, for an activation that no batch of models can share.

Each hidden layer has its own copy of the activation, in training mode.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import Gate
from minwidth.activation.definition.learning import learnt_parameters
from minwidth.activation.definition.training_mode import in_training
from minwidth.methods.trained.descent import OPTIMISERS, Trainer, without_subnormals
from minwidth.problem.arrays import Array


def trained_alone(
    trainer: Trainer,
    activation: Activation,
    start: Sequence[Array],
    rate: float,
    points: tuple[Tensor, Tensor],
) -> nn.Module:
    """The network in eval mode, after `trainer`'s recipe on inputs and outputs (1, d, n)."""
    x, y = points
    layers = [in_training(activation, x.dtype) for _ in range(trainer.architecture.depth)]
    learnt = learnt_parameters(activation, layers[0])
    for layer in layers[1:]:  # a network has one set of learnt parameters
        layer.load_state_dict(learnt, strict=False, assign=True)
    held = {id(p) for layer in layers for p in layer.parameters()} - set(map(id, learnt.values()))
    hidden = [Gate(layer) if activation.gate else layer for layer in layers]
    network = trainer.architecture.module(start, hidden, x.dtype).to(x.device).train()
    moving = [p.requires_grad_() for p in network.parameters() if id(p) not in held]
    optimiser = OPTIMISERS[trainer.optimiser](moving)
    with torch.enable_grad(), without_subnormals():
        for decay, inputs, wanted in trainer.schedule(x, y):
            optimiser.param_groups[0]["lr"] = rate * decay
            optimiser.zero_grad()
            outputs = network(inputs[0].T.contiguous()).T[None]
            torch.autograd.backward(trainer.losses(outputs, wanted).mean())
            optimiser.step()
    return network.eval().requires_grad_(False)
