"""`classifier` and `regressor`: over text, columns or both, from scratch or on a pretrained encoder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from maatml.registry import Row, Task, register_architecture, register_predictor
from maatml_supervised.predictor import SupervisedPredictor
from maatml_supervised.settings import SupervisedTraining

if TYPE_CHECKING:
    from maatml.engine.learner import Learner

register_predictor("classifier")(SupervisedPredictor)
register_predictor("regressor")(SupervisedPredictor)


@register_architecture("classifier", kind="classification", training=SupervisedTraining, headline="accuracy")
def classifier(task: Task[SupervisedTraining], rows: Sequence[Row]) -> "Learner":
    from maatml_supervised.learner import SupervisedLearner
    from maatml_supervised.targets import Classes

    return SupervisedLearner(task, rows, Classes.of(task, rows))


@register_architecture("regressor", kind="regression", training=SupervisedTraining, headline="rmse")
def regressor(task: Task[SupervisedTraining], rows: Sequence[Row]) -> "Learner":
    from maatml_supervised.learner import SupervisedLearner
    from maatml_supervised.targets import Quantity

    return SupervisedLearner(task, rows, Quantity.of(task, rows))
