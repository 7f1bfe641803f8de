"""Run Apple's model with apple-fm-sdk, in an engine process since the SDK needs asyncio and blocks its loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import apple_fm_sdk as fm

from wisp.base.wire import Json
from wisp.journal.usage import Usage
from wisp.models.apple.schema_dialect import for_apple
from wisp.models.engine.bridge import Client, props
from wisp.models.engine.chat_request import ChatRequest
from wisp.models.protocol import ModelUnavailable, Overflow

_REMEDIES = {
    "APPLE_INTELLIGENCE_NOT_ENABLED": "turn on Apple Intelligence in System Settings",
    "DEVICE_NOT_ELIGIBLE": "this Mac cannot run Apple Intelligence; use system",
    "MODEL_NOT_READY": "macOS is still downloading the model; try again later",
}


class AppleRuntime:
    def __init__(self) -> None:
        self._model = fm.SystemLanguageModel()
        available, reason = self._model.is_available()
        if not available:
            raise ModelUnavailable(_REMEDIES.get(reason.name, "Apple's model is not available; use system"))
        self.props = props(self._model.context_size)

    def generate(self, request: ChatRequest, client: Client) -> None:
        try:
            for index in range(request.count):
                client.end(index, asyncio.run(self._write(request, partial(client.text, [index]))))
        except fm.ExceededContextWindowSizeError:
            raise Overflow(self._model.context_size) from None

    async def _write(self, request: ChatRequest, send: Callable[[str], None]) -> Usage | None:
        instructions, prompt = _instructions_and_prompt(request.messages)
        session = fm.LanguageModelSession(instructions=instructions, model=self._model)
        options = fm.GenerationOptions(
            temperature=request.sampling.temperature, maximum_response_tokens=request.max_tokens
        )
        text = ""
        if request.schema is not None:
            reply = asyncio.create_task(session.respond(prompt, json_schema=for_apple(request.schema), options=options))
            while not (await asyncio.wait([reply], timeout=0.2))[0]:
                send("")  # This raises once the client has left.
            text = reply.result().to_json()
            send(text)
        else:
            async for snapshot in session.stream_response(prompt, options):  # Each is the whole reply so far.
                send(snapshot[len(text) :])
                text = snapshot
        with suppress(fm.FoundationModelsError):  # Early releases of macOS 26 cannot count tokens.
            counts = [await self._model.token_count(part or " ") for part in (f"{instructions}\n{prompt}", text)]
            return Usage(*counts)
        return None


def _instructions_and_prompt(messages: list[Json]) -> tuple[str, str]:
    """Flatten a conversation. Each request gets a new session, so earlier turns go into the prompt as text."""
    instructions = "".join(message["content"] for message in messages if message["role"] == "system")
    *earlier, last = (message for message in messages if message["role"] != "system")
    if not earlier:
        return instructions, last["content"]
    history = "".join(f"{message['role']}: {message['content']}\n\n" for message in earlier)
    return instructions, f"The conversation so far:\n\n{history}user: {last['content']}"
