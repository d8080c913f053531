"""Writes datasets/tickets.csv: synthetic support tickets, some of them vague or misfiled."""

import csv
import random
from pathlib import Path

COMPLAINTS = {
    "billing": [
        "I was charged twice for",
        "the invoice is wrong for",
        "please refund",
        "my card was declined for",
    ],
    "delivery": ["the courier never brought", "tracking is stuck for", "where is", "change the address for"],
    "account": [
        "I cannot log in to see",
        "reset my password so I can order",
        "my profile lost",
        "close my account and",
    ],
    "repair": ["a part broke on", "there is a rattle in", "no power reaches", "the warranty should cover"],
}
VAGUE = ["I have a question about", "something is off with", "can you help with"]
GOODS = [
    "the kettle",
    "my desk lamp",
    "the blue headphones",
    "a blender",
    "the heater",
    "my bike pump",
    "the fan",
]
OPENINGS = ["", "", "Hello, ", "Hi team, ", "Second message: ", "Sorry to bother you, "]
CLOSINGS = ["", "", " Thanks.", " This is urgent.", " Please call me."]


def ticket(rng: random.Random, number: int) -> dict[str, str]:
    queue, channel = rng.choice(sorted(COMPLAINTS)), rng.choice(["email", "email", "chat", "phone"])
    complaint = rng.choice(
        VAGUE if rng.random() < (0.12 if channel == "chat" else 0.05) else COMPLAINTS[queue]
    )
    text = f"{rng.choice(OPENINGS)}{complaint} {rng.choice(GOODS)}, order {rng.randrange(10**5)}."
    text += rng.choice(CLOSINGS)
    filed = rng.choice(sorted(COMPLAINTS)) if rng.random() < 0.01 else queue
    return {
        "ticket": f"T{number:04}",
        "customer": f"C{rng.randrange(400):03}",
        "channel": channel,
        "text": text,
        "queue": filed,
    }


if __name__ == "__main__":
    rng = random.Random(0)
    rows = [ticket(rng, number) for number in range(1200)]
    with (Path(__file__).parent / "datasets" / "tickets.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
