"""A Lightning Trainer that prints nothing, ignores Slurm, and leaves signals to its caller."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]


class _CallersSignals(Callback):
    """Lightning swallows SIGTERM while it predicts, and turns it into exit code 0 while it trains."""

    def __init__(self) -> None:
        self.handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}

    def restore(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number, handler in self.handlers.items():
                if handler is not None:
                    signal.signal(number, handler)

    def on_train_start(self, *_: object) -> None:
        self.restore()

    def on_predict_start(self, *_: object) -> None:
        self.restore()


@contextmanager
def quiet_trainer(
    devices: Sequence[torch.device], callbacks: Sequence[Callback] = (), **options: Any
) -> Iterator[Trainer]:
    environment = LightningEnvironment()
    environment.set_global_rank(0)  # On import Lightning takes it from SLURM_PROCID, and then logs nothing.
    signals = _CallersSignals()
    with _silenced():
        try:
            yield Trainer(
                accelerator=devices[0].type,
                devices=[device.index for device in devices] if devices[0].type == "cuda" else len(devices),
                plugins=[environment],
                callbacks=[signals, *callbacks],
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                use_distributed_sampler=False,
                **{"logger": False, **options},
            )
        except SystemExit as stop:
            # Lightning turns Ctrl-C into exit code 1, which here means a failed gate.
            if isinstance(stop.__context__, KeyboardInterrupt):
                raise stop.__context__ from None
            raise
        finally:
            signals.restore()


@contextmanager
def _silenced() -> Iterator[None]:
    names = ("lightning", "lightning.pytorch", "lightning.fabric")
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"lightning(_utilities)?\.")
        for logger in levels:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)
