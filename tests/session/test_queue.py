from functools import partial

import pytest
import trio
import trio.testing
from attrs import frozen
from hypothesis import given
from hypothesis import strategies as st

from actors import Actor, Later, Request, spawn
from wisp.session.turn_queue import CloseQueue, InTurn, ThreadClosed, TurnQueue


@frozen
class Work(Request):
    work: object

    async def handle(self, _):
        return Later(self.work)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8), st.booleans()), max_size=8))
def test_turns_never_overlap_and_keep_their_order_through_failures_and_cancellations(callers):
    log = []

    async def turn(number, seconds, fails):
        log.append(number)
        try:
            await trio.sleep(seconds)
            if fails:
                raise LookupError
        finally:
            log.append(number)

    async def call(queue, number, seconds, patience, fails):
        with trio.move_on_after(patience):
            try:
                await queue.ask(InTurn(Work(partial(turn, number, seconds, fails))))
            except LookupError:
                assert fails

    async def main():
        async with spawn(Actor()) as thread, spawn(TurnQueue(thread)) as queue, trio.open_nursery() as nursery:
            for number, caller in enumerate([*callers, (0, 100, False)]):
                nursery.start_soon(call, queue, number, *caller)
                await trio.testing.wait_all_tasks_blocked()

    trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))
    assert log == sorted(log)
    assert log[-2:] == [len(callers)] * 2


async def test_closing_waits_for_the_turn_and_refuses_the_queue(autojump_clock):
    async def refused():
        with pytest.raises(ThreadClosed):
            await queue.ask(InTurn(Work(trio.sleep_forever)))

    async with spawn(Actor()) as thread, spawn(TurnQueue(thread)) as queue, trio.open_nursery() as nursery:
        for call in (partial(queue.ask, InTurn(Work(partial(trio.sleep, 5)))), refused):
            nursery.start_soon(call)
            await trio.testing.wait_all_tasks_blocked()
        await queue.ask(CloseQueue())
        assert trio.current_time() == 5
        await refused()
