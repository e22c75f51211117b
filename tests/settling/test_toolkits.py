"""Native programs that react late or move by themselves."""

import pytest

from bench.reactions import native_app
from bench.reactions.steps import TOOLKITS, in_toolkit


@pytest.fixture(scope="module", params=TOOLKITS)
def stepper(request):
    with in_toolkit(request.param) as stepper:
        yield stepper


def verdict(step):
    return step.is_stale, step.result.settled


@pytest.mark.parametrize("reaction", native_app.KEYS)
def test_a_late_reaction_is_in_the_frame(stepper, reaction):
    assert verdict(stepper.press(reaction)) == (False, True)


def test_typed_text_is_taken_and_a_screenshot_waits_for_it(stepper):
    stepper.desktop.computer.type_text(text="xy")
    assert not stepper.press("timer", apart=True).is_stale


def test_a_spinner_holds_up_only_the_step_that_starts_it(stepper):
    started = stepper.desktop.computer.key(keys=[native_app.SPINNER_KEY], screenshot=True)
    assert (started.settled, "drawing" in started.busy) == (False, True)

    assert verdict(stepper.click()) == (False, True)
    assert verdict(stepper.press("computing")) == (False, True)
    assert verdict(stepper.press("timer")) == (False, True)


def test_the_first_frame_after_a_reset_is_drawn(stepper):
    stepper.desktop.reset()
    stepper.start_over()  # It fails unless the swatch is there.
    assert verdict(stepper.click()) == (False, True)
