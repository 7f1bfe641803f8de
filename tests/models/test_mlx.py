import json
import re

import jsonschema
import pytest
import trio
from attrs import evolve

from tests.support.models import ASK, SHAPE, SHAPED
from tests.support.puppet import ANSWER, CALL, THOUGHT
from wisp.config.models import MlxSettings
from wisp.config.settings import Settings
from wisp.models.actions.caller import Acting
from wisp.models.actions.pulls import plan_pull, start_pull
from wisp.models.protocol import Assistant, ModelError, ModelRequest, Overflow, ToolOutput, User
from wisp.models.registry import open_models
from wisp.models.sampling import sample

pytestmark = pytest.mark.mlx


async def test_smollm2_generates_follows_a_schema_and_reuses_its_prefix(home, audit):
    async with open_models(Settings(), home) as models:
        done, pulled = trio.open_memory_channel(1)
        plan = await plan_pull(models, "mlx:HuggingFaceTB/SmolLM2-135M-Instruct")
        await start_pull(Acting(models, audit, "cli"), plan, done.send)
        model = await models.open((await pulled.receive()).model)

        question = ModelRequest("Be brief.", (User("What is the capital of France?"),), temperature=0, max_tokens=10)
        first = await model.generate(question)
        assert "Paris" in first.text and first.usage.cached == 0

        history = (*question.messages, Assistant(first.text), User("Name a fruit."))
        second = await model.generate(evolve(SHAPED, system=question.system, messages=history))
        jsonschema.validate(json.loads(second.text), SHAPE)
        assert second.usage.cached >= first.usage.input

        counting = ModelRequest("", (User("Count to nine."),), temperature=0.1, begin="Well: 1, 2,", stop=", 5")
        async with sample(model, counting, 3) as replies:
            assert [reply.text async for reply in replies] == ["Well: 1, 2, 3, 4"] * 3
        async with sample(model, evolve(question, pattern="[a-f]{1,9}!", max_tokens=20, temperature=2), 6) as replies:
            words = [reply.text async for reply in replies]
        assert len(set(words)) > 1 and all(re.fullmatch("[a-f]+!", word) for word in words)


async def test_thinking_recovered_calls_overflow_and_a_cancel(home, checkpoint):
    async with open_models(Settings(mlx=MlxSettings(context_length=2048)), home) as models:
        model = await models.open(f"mlx:{checkpoint}")
        with trio.CancelScope() as scope:
            await model.generate(ASK, lambda _: scope.cancel())

        first = await model.generate(ASK)
        assert (first.thinking, [json.loads(call.arguments) for call in first.calls]) == (THOUGHT, [CALL["arguments"]])

        history = (*ASK.messages, Assistant("", first.calls), ToolOutput("read_file", "milk"))
        second = await model.generate(evolve(ASK, messages=history, think=False))
        assert (second.thinking, second.text) == ("", ANSWER)

        with pytest.raises(Overflow):
            await model.generate(evolve(ASK, system="x" * 3000))
        with pytest.raises(ModelError, match=r"the schema or pattern cannot be followed.*nowhere"):
            await model.generate(evolve(SHAPED, schema={"anyOf": [{"$ref": "#/nowhere"}]}))
