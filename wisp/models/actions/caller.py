"""The caller of an action on models, and the way that its changes reach the settings."""

from typing import Any

import trio
from attrs import frozen

from wisp.audit.events.model_actions import Source
from wisp.audit.events.turns import ConfigChange
from wisp.audit.recorder import Recorder
from wisp.config.edit import store
from wisp.config.load import load
from wisp.config.settings import Settings
from wisp.models.registry import Adopt, Registry


@frozen
class Acting:
    """Who asked for an action. If a model did, `approval` is the id of the person's approval."""

    models: Registry
    audit: Recorder
    source: Source
    approval: str | None = None

    async def stored(self) -> Settings:
        """Read the settings as they are in the file now, with no flag applied."""
        return load((await self.models.host()).home).settings

    async def change(self, path: tuple[str, ...], value: Any) -> None:
        """Store one setting, audit the change, and put it into force for this process's models."""
        old = await trio.to_thread.run_sync(store, (await self.models.host()).home, path, value)
        if old != value:
            await self.audit.record(ConfigChange(".".join(path), old, value, self.source, self.approval))
        await self.models.settings.ask(Adopt(await self.stored()))
