"""The `distill` section."""

from maatml.settings import Settings


class Distill(Settings):
    """How a teacher labels a pool of prompts."""
