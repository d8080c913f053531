"""Write the synthetic utterances. No phrasing of val or the benchmark occurs in the training rows."""

import json
import random
import string
from pathlib import Path

SLOTS = {
    "city": "Lisbon Oslo Nairobi Lima Hanoi Perth Quito Dublin Osaka Tunis Denver Riga Accra Porto",
    "day": "today tomorrow tonight Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "genre": "jazz blues techno folk reggae salsa opera funk soul punk ambient gospel",
    "room": "kitchen bedroom office garage hallway attic bathroom garden",
    "people": "two three four five six eight 2 3 4 7 10 12",
    "cuisine": "Thai Greek Italian Mexican Indian Korean French Turkish vegan",
}
# Of each intent, the last phrasing goes to the benchmark and the one before it to val.
PHRASINGS = {
    "GetWeather": [
        "what's the weather in {city} {day}",
        "will it rain {day} in {city}",
        "forecast for {city}",
        "how cold does it get {day}",
        "do I need a coat in {city}",
        "is it windy in {city} {day}",
        "tell me if {city} will be sunny {day}",
    ],
    "PlayMusic": [
        "play some {genre} in the {room}",
        "put on {genre}",
        "I want to hear {genre} music",
        "start a {genre} playlist on the {room} speaker",
        "turn the music on in the {room}",
        "queue up {genre} for the {room}",
        "let me listen to {genre} songs in the {room}",
    ],
    "BookRestaurant": [
        "book a table for {people} in {city} {day}",
        "reserve a {cuisine} place for {people}",
        "find us {cuisine} food in {city}",
        "I need a dinner reservation {day}",
        "{day} we are {people} for {cuisine} food",
        "get {people} seats at a {cuisine} spot",
        "make a booking {day} for {people} at a {cuisine} restaurant",
    ],
}


def rows(part: slice, each: int, generator: random.Random) -> list[dict[str, object]]:
    made = {}
    for intent, phrasings in PHRASINGS.items():
        for phrasing in phrasings[part] * each:
            names = [name for _, name, _, _ in string.Formatter().parse(phrasing) if name]
            slots = {name: generator.choice(SLOTS[name].split()) for name in names}
            made[phrasing.format(**slots)] = {"intent": intent, "slots": slots}
    return [{"request": text, "intent": it["intent"], "expected": it} for text, it in made.items()]


if __name__ == "__main__":
    generator = random.Random(0)
    parts = {"train": (slice(-2), 24), "val": (slice(-2, -1), 8), "benchmark_v001": (slice(-1, None), 40)}
    for name, (part, each) in parts.items():
        lines = "".join(json.dumps(row) + "\n" for row in rows(part, each, generator))
        (Path(__file__).parent / "datasets" / f"{name}.jsonl").write_text(lines, encoding="utf-8")
