"""Gluon's trainer for some named parameters, with a state that can be stored as plain arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from elit_bert.config import TrainingConfig
from elit_bert.gluon.backend import Context, mx, to_tensor


class Optimizer:
    def __init__(
        self, parameters: Mapping[str, Any], config: TrainingConfig, contexts: Sequence[Context]
    ) -> None:
        self._parameters, self._config, self._contexts = parameters, config, contexts
        self._start(steps_done=0)

    def _start(self, steps_done: int) -> None:
        config = self._config
        options = {"clip_gradient": config.clip or None, "begin_num_update": steps_done}
        if config.optimizer == "adam":
            options |= {"beta1": config.beta1, "beta2": config.beta2, "epsilon": config.epsilon}
        else:
            options["momentum"] = config.momentum
        parameters = list(self._parameters.values())
        # A store only adds up the devices' gradients; each then makes the same update.
        store = {"kvstore": "device" if self._contexts[1:] else None, "update_on_kvstore": False}
        self._trainer = mx.gluon.Trainer(parameters, config.optimizer, options, **store)

    def step(self, rate: float) -> None:
        self._trainer.set_learning_rate(rate)
        self._trainer.step(1)

    # Trainer.save_states writes a pickle, so the moments are read and set directly.
    def save_state(self) -> dict[str, np.ndarray]:
        arrays = {}
        for index, name in enumerate(self._parameters):
            moments = self._trainer._updaters[0].states.get(index)  # Adam: 2, momentum: 1
            for order, moment in enumerate(moments if isinstance(moments, tuple) else [moments], 1):
                if moment is not None:
                    arrays[f"{name}:moment{order}"] = moment.asnumpy()
        return arrays

    def load_state(self, arrays: Mapping[str, np.ndarray], steps_done: int) -> None:
        self._start(steps_done)
        for index, name in enumerate(self._parameters):
            keys = [key for key in (f"{name}:moment1", f"{name}:moment2") if key in arrays]
            for updater, device in zip(self._trainer._updaters, self._contexts, strict=True):
                if moments := tuple(to_tensor(arrays[key], device) for key in keys):
                    updater.states[index] = moments if len(moments) > 1 else moments[0]
                    updater.states_synced[index] = True
