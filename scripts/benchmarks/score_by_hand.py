"""What a team would write in place of `maatml score`: the same metrics, each with a bootstrap interval.

Run as `python score_by_hand.py TASK TABLE RESAMPLES`.
"""

import sys

import numpy as np

_CHUNK = 50


def calibration_error(claimed: np.ndarray, happened: np.ndarray) -> float:
    bins = np.minimum((claimed * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, happened - claimed)).sum() / len(claimed))


def binary(target: np.ndarray, probability: np.ndarray) -> list[float]:
    from sklearn import metrics

    (tn, fp), (fn, tp) = metrics.confusion_matrix(target, probability >= 0.5)
    return [
        (tp + tn) / len(target),
        tp / (tp + fp),
        tp / (tp + fn),
        2 * tp / (2 * tp + fp + fn),
        fp / (fp + tn),
        metrics.roc_auc_score(target, probability),
        metrics.average_precision_score(target, probability),
        metrics.log_loss(target, probability),
        metrics.brier_score_loss(target, probability),
        calibration_error(probability, target),
    ]


def multiclass(target: np.ndarray, probabilities: np.ndarray) -> list[float]:
    from sklearn import metrics

    answer = probabilities.argmax(axis=1)
    _, _, f1, support = metrics.precision_recall_fscore_support(target, answer)
    return [
        metrics.accuracy_score(target, answer),
        f1.mean(),
        np.average(f1, weights=support),
        metrics.roc_auc_score(target, probabilities, multi_class="ovr"),
        metrics.log_loss(target, probabilities),
        metrics.brier_score_loss(target, probabilities),
        calibration_error(probabilities.max(axis=1), answer == target),
    ]


def with_scipy(task: str, table: np.ndarray, resamples: int) -> np.ndarray:
    from scipy.stats import bootstrap

    target = table[:, 0].astype(int)
    measure = binary if task == "binary" else multiclass
    given = table[:, 1] if task == "binary" else table[:, 1:] / table[:, 1:].sum(axis=1, keepdims=True)
    found = bootstrap(
        (np.arange(len(target)),),
        lambda rows: np.array(measure(target[rows], given[rows])),
        n_resamples=resamples,
        batch=_CHUNK,
        vectorized=False,
        method="percentile",
    )
    return np.array(found.confidence_interval)


def with_numpy(table: np.ndarray, resamples: int) -> np.ndarray:
    """Many resamples at a time. Spearman keeps the whole sample's ranks, which spares a sort for each."""
    rng, (target, prediction) = np.random.default_rng(0), table.T
    error, ranks = np.abs(prediction - target), table.argsort(axis=0).argsort(axis=0).T / len(table)
    found = []
    for _ in range(0, resamples, _CHUNK):
        rows = rng.integers(len(table), size=(_CHUNK, len(table)))
        errors, x, y = error[rows], ranks[0][rows], ranks[1][rows]
        squared = np.square(errors).mean(axis=1)
        spearman = ((x * y).mean(axis=1) - x.mean(axis=1) * y.mean(axis=1)) / (x.std(axis=1) * y.std(axis=1))
        found.append(
            [np.sqrt(squared), errors.mean(axis=1), 1 - squared / target[rows].var(axis=1), spearman]
        )
    return np.percentile(np.hstack(found), [2.5, 97.5], axis=1)


if __name__ == "__main__":
    task, path, resamples = sys.argv[1:]
    columns = range(1, 7 if task == "multiclass" else 3)
    table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=columns)
    print(
        with_numpy(table, int(resamples)) if task == "regression" else with_scipy(task, table, int(resamples))
    )
