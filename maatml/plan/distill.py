"""The `distill` section."""

from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from maatml.settings import Name, Settings


class Distill(Settings):
    """How a teacher labels a pool of prompts."""

    prompt_source: Name | None = None
    """The pool: a table like the dataset's with no need of targets, or a .txt file with a prompt a line."""
    endpoint: Name | None = None
    """The base URL of an OpenAI-compatible API, such as http://localhost:8000/v1. There is no default."""
    teacher_model: Name | None = None
    """The model that the endpoint is asked for."""
    api_key_env: Name | None = None
    """The name of the environment variable that holds the key. Unset, none is sent."""
    system_prompt: Name | None = None
    """What the teacher is told in place of the prompt spec's `system`."""
    temperature: NonNegativeFloat | None = 0.0
    """null leaves it to the endpoint."""
    max_tokens: PositiveInt | None = None
    out: Name = "datasets/distilled.jsonl"
    """Where the labelled rows go. List it under dataset.seed_samples to train on them."""
    concurrency: int = Field(8, ge=1, le=256)
    """Requests under way at once."""
    timeout: PositiveFloat = 120
    """Seconds that one request may take."""
    retries: int = Field(4, ge=0, le=20)
    """Further tries after a time-out, a lost connection, or a status of 408, 429 or 5xx."""

    @field_validator("endpoint")
    @classmethod
    def _is_a_bare_url(cls, endpoint: str | None) -> str | None:
        if endpoint is not None:
            url = urlsplit(endpoint)
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError("it must be a URL that starts with http:// or https://")
            if "@" in url.netloc or url.query or url.fragment:
                raise ValueError("it is recorded, so it may hold no password or query: use api_key_env")
        return endpoint

    @field_validator("api_key_env")
    @classmethod
    def _is_no_key(cls, name: str | None) -> str | None:
        if name and not (name.isidentifier() and name.isupper()):
            raise ValueError("it must name an environment variable, such as TEACHER_KEY, and not be the key")
        return name

    @field_validator("out")
    @classmethod
    def _is_json_lines(cls, out: str) -> str:
        if not out.endswith(".jsonl"):
            raise ValueError("it must end in .jsonl")
        return out
