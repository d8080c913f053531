"""The keys under `training` for `classifier` and `regressor`."""

import math
from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from maatml.registry import Settings, Share, Training


class FromScratch(Settings):
    """What the unset keys of `training` stand for when there is no base model."""

    learning_rate: NonNegativeFloat = 0.025
    batch_size: PositiveInt = 512
    epochs: PositiveFloat = 12
    min_steps: PositiveInt = 300
    """Few rows are passed over more than `epochs` times, to reach this many steps."""
    max_steps: PositiveInt = 4000
    """Many rows are passed over fewer times, to stay within this many steps, but at least once."""


class OnEncoder(FromScratch):
    """What the unset keys of `training` stand for when `base_model` names a pretrained encoder."""

    learning_rate: NonNegativeFloat = 1e-4
    batch_size: PositiveInt = 32
    epochs: PositiveFloat = 2
    min_steps: PositiveInt = 100


class SupervisedTraining(Training):
    epochs: PositiveFloat | None = None  # type: ignore[assignment]
    """Passes over the training rows. Unset, it follows `scratch` or `encoder`, and the number of rows."""
    batch_size: PositiveInt | None = None  # type: ignore[assignment]
    """Rows in one forward pass, on each device. Unset, it follows `scratch` or `encoder`."""
    learning_rate: NonNegativeFloat | None = None  # type: ignore[assignment]
    """The peak rate of the network, or of a pretrained encoder. Unset, it follows `scratch` or `encoder`."""
    weight_decay: NonNegativeFloat = 0.01
    warmup_ratio: Share = 0.05
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of the units dropped at each step, in the layers trained from scratch."""
    ngram_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.7
    """The share of a text's n-grams dropped at each step."""
    penalty: NonNegativeFloat = 1.0
    """Scales the penalty on the weights of n-grams and columns, which fades with more rows."""
    hidden_size: PositiveInt = 128
    """The width of the layers trained from scratch."""
    max_ngrams: PositiveInt = 100_000
    """How many word and character n-grams a network from scratch knows: the commonest are kept."""
    calibrate: bool = True
    """Fit one number on val that tempers overconfident probabilities, or shrinks overfitted values."""
    model_id: Annotated[str, Field(min_length=1)] | None = None
    """Overrides `base_model`."""
    head_learning_rate: NonNegativeFloat = 1e-2
    """The peak rate of the new layers over a pretrained encoder."""
    max_input_tokens: PositiveInt = 512
    """A pretrained encoder reads this many tokens of a text, or as many as it can if that is fewer."""
    grad_checkpointing: bool = False
    """Recompute a pretrained encoder's activations, to save memory."""
    scratch: FromScratch = FromScratch()
    encoder: OnEncoder = OnEncoder()

    def settled(self, rows: int, *, pretrained: bool) -> Self:
        """These settings with nothing left unset."""
        usual = self.encoder if pretrained else self.scratch
        batch_size = self.batch_size or usual.batch_size
        per_epoch = math.ceil(rows / batch_size)
        epochs = max(
            min(usual.epochs, max(1, usual.max_steps // per_epoch)), math.ceil(usual.min_steps / per_epoch)
        )
        rate = usual.learning_rate if self.learning_rate is None else self.learning_rate
        return self.model_copy(
            update={"batch_size": batch_size, "epochs": self.epochs or epochs, "learning_rate": rate}
        )
