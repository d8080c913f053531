"""Asking an OpenAI-compatible endpoint for many chat completions at once."""

import asyncio
import os
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec

from maatml.errors import refuse
from maatml.plan.distill import Distill
from maatml.progress import log
from maatml.records.distillation import Reply
from maatml.task import spoken

Request = tuple[str, dict[str, Any]]
"""Its name in the cache, and its body."""

MAX_REPLY_BYTES = 16 << 20
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0
_FAILURES_IN_A_ROW = 24
_SHORTEST_SECRET = 12
"""A shorter key is a placeholder, such as EMPTY, that an honest reply may hold."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass
class _Failure(Exception):
    """Its cause is in our own words: a server's may quote the prompt or the key."""

    cause: str
    may_pass: bool = False
    wait: float = 0.0


@dataclass
class Teacher:
    settings: Distill
    endpoint: str
    failures: Counter[str] = field(default_factory=Counter)
    _in_a_row: int = 0

    def __post_init__(self) -> None:
        name, url = self.settings.api_key_env, urlsplit(self.endpoint)
        self._key = os.environ.get(name, "").strip() if name else ""
        if name and not (self._key and self._key.isascii() and self._key.isprintable()):
            raise refuse("the variable that distill.api_key_env names holds no key", fix="Export it first.")
        is_local = url.hostname in _LOOPBACK
        if self._key and url.scheme == "http" and not is_local:
            log.warning("The key goes to %s unencrypted.", url.hostname)
        self._proxy = None if is_local or proxy_bypass(url.netloc) else getproxies().get(url.scheme)
        self._url = self.endpoint.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"

    def ask(self, requests: Iterable[Request], keep: Callable[[str, Reply | None], None]) -> None:
        """Hand `keep` each reply as it comes, or None for a request that got none."""
        work = self._ask_all(iter(requests), keep)
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            # A notebook's thread already runs a loop.
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(asyncio.run, work).result()
        return asyncio.run(work)

    async def _ask_all(self, requests: Iterator[Request], keep: Callable[[str, Reply | None], None]) -> None:
        async def work(session: aiohttp.ClientSession) -> None:
            for name, body in requests:
                keep(name, await self._persist(session, body))

        async with aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
            timeout=aiohttp.ClientTimeout(total=self.settings.timeout),
            connector=aiohttp.TCPConnector(limit=0),
        ) as session:
            try:
                async with asyncio.TaskGroup() as workers:
                    for _ in range(self.settings.concurrency):
                        workers.create_task(work(session))
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

    async def _persist(self, session: aiohttp.ClientSession, body: dict[str, Any]) -> Reply | None:
        for attempt in range(self.settings.retries + 1):
            try:
                reply = await self._once(session, body)
            except _Failure as caught:
                failure = caught
            else:
                self._in_a_row = 0
                return reply
            if not failure.may_pass or attempt == self.settings.retries:
                break
            backoff = _FIRST_WAIT * 2**attempt * random.uniform(0.5, 1)
            await asyncio.sleep(min(max(failure.wait, backoff), _LONGEST_WAIT))
        self.failures[failure.cause] += 1
        # Prompts that the endpoint will never take must not keep a later run from reaching the others.
        self._in_a_row += failure.may_pass
        if self._in_a_row >= _FAILURES_IN_A_ROW:
            raise refuse(
                f"{self.endpoint} failed {self._in_a_row} prompts in a row, the last with: {failure.cause}",
                fix="The replies so far are kept. Run it again to go on.",
            )
        return None

    async def _once(self, session: aiohttp.ClientSession, body: dict[str, Any]) -> Reply:
        try:
            # A redirect would take the prompts to a host that the user did not name.
            async with session.post(
                self._url, json=body, allow_redirects=False, proxy=self._proxy
            ) as response:
                self._check(response)
                content = bytearray()
                async for part in response.content.iter_any():
                    content += part
                    if len(content) > MAX_REPLY_BYTES:
                        raise _Failure(f"a reply of over {MAX_REPLY_BYTES >> 20} MiB")
        except TimeoutError:
            raise _Failure("a time-out", may_pass=True) from None
        except aiohttp.ClientSSLError:
            raise refuse(f"there is no secure connection to {self.endpoint}: check its certificate") from None
        except aiohttp.ClientError:
            raise _Failure("no connection", may_pass=True) from None
        return self._reply(content)

    def _check(self, response: aiohttp.ClientResponse) -> None:
        status = response.status
        if status in (401, 403):
            fix = "distill.api_key_env names the variable that holds the key."
            raise refuse(f"{self.endpoint} refuses access (status {status})", fix=fix)
        if status == 402:
            fix = "The replies so far are kept. Add credit, and run it again."
            raise refuse(f"{self.endpoint} asks for payment (status 402)", fix=fix)
        if status in (404, 405) or 300 <= status < 400:
            fix = "Check distill.endpoint, which often ends in /v1, and distill.teacher_model."
            raise refuse(f"{self._url} answers with status {status}", fix=fix)
        if status != 200:
            wait = response.headers.get("Retry-After", "")
            may_pass = status in (408, 429) or status >= 500
            raise _Failure(f"status {status}", may_pass, float(wait) if wait.isdecimal() else 0.0)

    def _reply(self, content: bytearray) -> Reply:
        try:
            document = msgspec.json.decode(content)
        except (ValueError, RecursionError):
            document = None
        match document:
            case {"choices": [{"message": dict() as message} as choice, *_]} if isinstance(
                text := spoken(message.get("content")), str
            ):
                if len(self._key) >= _SHORTEST_SECRET and self._key in text:
                    raise _Failure("a reply that holds the key")
                return Reply(text, choice.get("finish_reason") in ("length", "content_filter"))
        raise _Failure("a reply that is no chat completion", may_pass=True)
