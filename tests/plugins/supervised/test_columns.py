import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from maatml.digests import digest_folder

FEATURES = ["size", "colour", "floor", "open"]


def houses(count, seed):
    random = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        size, red, known = random.normal(), random.random() < 0.5, random.random() < 0.8
        rows.append(
            {
                "size": size * 1e6 if known else None,
                "colour": "red" if red else "blue",
                "floor": int(random.integers(3)),
                "open": bool(random.integers(2)),
                "y": 1e9 + 100 * ((size if red else -size) if known else 3),
            }
        )
    return rows


def rmse(predicted, rows):
    return np.sqrt(np.mean((predicted - np.array([row["y"] for row in rows])) ** 2))


def test_interactions_and_missing_values_are_learnt_at_any_scale(train):
    model, test = train(houses(400, 0), family="regressor", features=FEATURES), houses(200, 1)
    assert rmse(model.predict(test).outputs, test) < 15
    assert model.predict(test, batch_size=1).outputs == pytest.approx(model.predict(test).outputs, abs=1e-2)


def test_csv_text_and_typed_json_give_the_same_model(train):
    typed = houses(60, 0)
    saved = [
        {field: "NA" if cell is None else str(cell) for field, cell in row.items()}
        | {"floor": f" {row['floor']}.0", "colour": f"{row['colour']} "}
        for row in typed
    ]
    settings = {"family": "regressor", "features": FEATURES, "max_steps": 5}
    first, second = train(typed, name="typed", **settings), train(saved, name="saved", **settings)
    assert digest_folder(first.folder) == digest_folder(second.folder)
    assert first.predict(saved).outputs.tolist() == first.predict(typed).outputs.tolist()


def test_unfamiliar_cells_are_flagged_and_answered_within_reason(train):
    rows = [row | {"empty": None, "same": 1} for row in houses(100, 0)]
    model = train(rows, family="regressor", features=[*FEATURES, "empty", "same"], max_steps=30)
    changes = [{}, {"size": None}, {"size": -1e308}, {"colour": "green"}, {"size": "big"}, {"open": None}]
    answers = model.predict([rows[0] | change for change in changes])
    assert answers.flags["unfamiliar_cell"] == [False, False, False, True, True, True]
    assert np.all(np.abs(answers.outputs - 1e9) < 3000)


def test_a_constant_target_is_predicted_exactly(train):
    model = train([{"x": x, "y": 7} for x in range(9)], family="regressor", features=["x"], max_steps=2)
    assert model.predict([{"x": 3}]).outputs.tolist() == [7]


def test_text_and_columns_interact(train):
    random = np.random.default_rng(0)
    rows = [
        {"text": ["keep it", "flip it"][flip], "x": x, "y": int(x > 0) ^ int(flip)}
        for flip, x in zip(random.integers(0, 2, 400), random.normal(size=400), strict=True)
    ]
    assert train(rows[:300], features=["x"], max_steps=100).accuracy(rows[300:]) > 0.9


def test_what_does_not_carry_over_to_val_is_shrunk_toward_the_mean(train):
    def subjects(seed, count):
        levels = np.random.default_rng(seed).normal(size=(count, 4))
        return [dict(zip("abcy", level, strict=True)) for level in levels.tolist()] * 20

    settings = {"family": "regressor", "features": list("abc"), "val": subjects(3, 40), "max_steps": 100}
    rows, test = subjects(1, 12), subjects(2, 200)
    shrunk = rmse(train(rows, name="shrunk", **settings).predict(test).outputs, test)
    raw = rmse(train(rows, name="raw", calibrate=False, **settings).predict(test).outputs, test)
    assert shrunk < 1.05 * rmse(np.mean([row["y"] for row in rows]), test) < raw


@pytest.mark.parametrize("load", [load_wine, load_diabetes])
def test_small_tables_do_about_as_well_as_a_linear_model(train, load):
    table, target = load(return_X_y=True)
    features = [f"c{number}" for number in range(table.shape[1])]
    rows = [dict(zip([*features, "y"], row, strict=True)) for row in np.c_[table, target].tolist()]
    linear = make_pipeline(StandardScaler(), LogisticRegression() if load is load_wine else Ridge())
    linear.fit(table[::2], target[::2])
    if load is load_wine:
        accuracy = train(rows[::2], features=features).accuracy(rows[1::2])
        assert accuracy > linear.score(table[1::2], target[1::2]) - 0.03
    else:
        predicted = train(rows[::2], family="regressor", features=features).predict(rows[1::2]).outputs
        assert rmse(predicted, rows[1::2]) < 1.05 * rmse(linear.predict(table[1::2]), rows[1::2])


def test_a_category_is_the_same_however_its_accents_are_composed(train):
    rows = [{"city": city, "y": city[0]} for city in ("Z\u00fcrich", "Bern") * 8]
    answers = train(rows, features=["city"], max_steps=5).predict([rows[0], {"city": "Zu\u0308rich"}])
    assert answers.flags["unfamiliar_cell"] == [False, False]
    assert answers.outputs[1] == pytest.approx(answers.outputs[0])
