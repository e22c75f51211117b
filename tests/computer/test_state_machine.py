"""Frames, the queue and held keys, against a model of the rules."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from tests.computer.harness import cancel, harness

roles = st.sampled_from(["ann", "bob"])
keys = st.lists(st.sampled_from(["Shift", "Control", "a"]), min_size=1, max_size=3, unique=True)


class Computer(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.loop, self.stack = asyncio.new_event_loop(), AsyncExitStack()
        self.run = self.loop.run_until_complete
        self.desk = self.run(self.stack.enter_async_context(harness(max_hold_ms=600000)))
        self.size = (200, 100)
        self.frames, self.latest, self.inputs = {}, {}, Counter()
        self.held = {"ann": [], "bob": []}

    def teardown(self):
        self.run(self.stack.aclose())
        self.run(self.loop.shutdown_default_executor())
        self.loop.close()
        assert not self.desk.driver.keys_down

    @rule(role=roles, crop=st.booleans())
    def screenshot(self, role, crop):
        frame = (self.size, 0, self.inputs.copy())
        arguments = {}
        if crop and role in self.latest:
            size, offset, inputs = self.frames[self.latest[role]]
            if size == self.size and offset == 0:
                frame, arguments = (size, 7, inputs), {"region": [7, 7, 40, 40]}
        self.latest[role] = self.run(self.desk("screenshot", role, **arguments)).frame_id
        self.frames[self.latest[role]] = frame

    @rule(size=st.sampled_from([(200, 100), (64, 48)]))
    def resize(self, size):
        self.run(self.desk("display/set", width=size[0], height=size[1]))
        self.size = size

    @rule(role=roles, frame_id=st.sampled_from([None, "f1", "f2", "f3"]))
    def click(self, role, frame_id):
        size, offset, inputs = self.frames.get(frame_id or self.latest.get(role), (None, None, None))
        arguments = {"role": role, "x": 3, "y": 4, "frame_id": frame_id}
        if size != self.size:
            assert self.run(self.desk.refusal("click", **arguments)).code == "stale_frame"
            return
        result = self.run(self.desk("click", **arguments))
        assert self.desk.driver.at == (3 + offset, 4 + offset)
        assert result.others_since_frame == sum(n for other, n in (self.inputs - inputs).items() if other != role)
        self.inputs[role] += 1

    @rule(presses=st.lists(st.tuples(roles, keys, st.booleans()), max_size=4))
    def press_behind_a_turn(self, presses):
        async def queue_up():
            async with self.desk.computer.queue.turn():
                calls = [await self.desk.start("keyboard_down", role=role, keys=keys) for role, keys, _ in presses]
                for call, (_, _, cancelled) in zip(calls, presses, strict=True):
                    if cancelled:
                        await cancel(call)
            await asyncio.gather(*(call for call in calls if not call.cancelled()))

        self.desk.driver.calls.clear()
        self.run(queue_up())
        kept = [(role, keys) for role, keys, cancelled in presses if not cancelled]
        assert self.desk.driver.inputs == [("keyboard.down", keys) for _, keys in kept]
        for role, keys in kept:
            self.held[role] = list(dict.fromkeys(self.held[role] + keys))
            self.inputs[role] += 1

    @rule(role=roles, named=st.none() | keys)
    def release(self, role, named):
        released = named or self.held[role]
        if not released:
            assert self.run(self.desk.refusal("keyboard_up", role=role)).code == "invalid_argument"
            return
        self.run(self.desk("keyboard_up", role, keys=named))
        assert self.desk.driver.inputs[-1] == ("keyboard.up", released)
        self.held = {holder: [key for key in held if key not in released] for holder, held in self.held.items()}
        self.inputs[role] += 1

    @invariant()
    def what_is_down_is_what_is_held(self):
        assert set(self.desk.driver.keys_down) == {key for held in self.held.values() for key in held}


TestComputer = Computer.TestCase
