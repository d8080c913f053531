"""Guesses at an answer's next tokens. The model checks each one, so they change speed alone.

They come from the row's own prompt and the answers so far. Training targets would guess as well, but
would have to travel in the export.
"""

from collections.abc import Sequence

from maatml_language.attention import Tokens

_CONTEXTS = (4, 2, 1)


class Continuations:
    """The token that last followed each short run of tokens."""

    def __init__(self) -> None:
        self.after: dict[tuple[int, ...], int] = {}

    def learn(self, tokens: Tokens, start: int) -> None:
        for place in range(max(start, 1), len(tokens)):
            for size in _CONTEXTS:
                self.after[tuple(tokens[max(place - size, 0) : place])] = tokens[place]


def draft(tokens: Tokens, sources: Sequence[Continuations], length: int) -> Tokens:
    recent, guesses = tokens[-_CONTEXTS[0] :], list[int]()
    while len(guesses) < length:
        known = (source.after.get(tuple(recent[-size:])) for size in _CONTEXTS for source in sources)
        if (guess := next((token for token in known if token is not None), None)) is None:
            break
        guesses.append(guess)
        recent.append(guess)
    return guesses
