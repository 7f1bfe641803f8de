import os
from pathlib import Path

from wisp.config.context_settings import FactSettings
from wisp.context import views
from wisp.context.composer import Composer
from wisp.context.outputs import sweep_pairs
from wisp.context.views import save_pair
from wisp.journal.entries import PromptEntry, RequestFrame
from wisp.journal.record import Record
from wisp.session.services import Options
from wisp.session.session import open_session


async def test_a_start_sweeps_old_pairs_and_keeps_what_a_person_saved(home):
    composer, record = Composer("", (), FactSettings()), Record().after(PromptEntry("hello"))
    save_pair(home.contexts, "old-condensation1", composer, (record, RequestFrame(1)), (record, RequestFrame(1)))
    saved = views.save(home.contexts, "a-condensation1-turn1", composer, record, RequestFrame(1))
    for path in home.contexts.iterdir():
        os.utime(path, (0, 0))
    recent = save_pair(
        home.contexts, "recent-condensation1", composer, (record, RequestFrame(1)), (record, RequestFrame(1))
    )
    sweep_pairs(home.contexts, 0)
    assert len(list(home.contexts.iterdir())) == 10
    async with open_session(Options("respond")):
        assert {path.with_suffix(".md") for path in home.contexts.iterdir()} == {saved, *map(Path, recent)}
