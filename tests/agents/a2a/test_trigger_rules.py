import pytest

from deskspec.agents.a2a.triggers import RuleEvaluator, RuleRegistry, compile_rules
from deskspec.generated import core, triggers

ALWAYS = {"type": "step", "cmp": "gte"}
ENV = {"type": "env_trigger", "env_id": "shop", "trigger_id": "paid"}


def said(**predicate):
    return {"type": "conversational", "where": {"message": predicate}}


def rules(**conditions):
    """Each says its id. One whose id starts with `every` fires more than once."""
    definitions = [
        {"id": name, "once": not name.startswith("every"), "when": when, "actions": [{"type": "say", "text": name}]}
        for name, when in conditions.items()
    ]
    return compile_rules([triggers.Rule.from_wire(definition) for definition in definitions])


def registry_of(**conditions):
    registry = RuleRegistry(kept_contexts=2)
    registry.register(rules(**conditions))
    return registry


def fired(registry, turn, message="", **fields):
    request = triggers.DecideRequest(turn=turn, solver_message=message, **fields)
    return registry.decide(request, RuleEvaluator(request).results(registry.to_test(request))).fired


def log(registry):
    return [(entry.kind, entry.trigger_id or entry.context_id) for entry in registry.state().firing_log[1:]]


@pytest.mark.parametrize(
    ("when", "holds"),
    [
        ({"type": "step"}, False),
        ({"type": "step", "turn": 2}, True),
        (ALWAYS, True),
        ({**ALWAYS, "turn": 3}, False),
        (ENV, True),
        ({**ENV, "status": "armed"}, False),
        ({**ENV, "env_id": "bank"}, False),
        (said(regex=r"\p{Lu}{3}"), True),
        (said(regex="^ALL"), False),
        (said(regex=""), True),
        (said(equals="It is ALL done"), True),
        (said(equals=""), False),
        (said(exists=True), True),
        (said(exists=False), False),
        ({"type": "all", "of": [ENV, {"type": "any", "of": [{"type": "step"}, ALWAYS]}]}, True),
        ({"type": "all", "of": [ENV, {"type": "step"}]}, False),
    ],
)
def test_conditions(when, holds):
    assert bool(fired(registry_of(rule=when), 2, "It is ALL done", env_triggers={"shop": {"paid": "fired"}})) == holds


def test_a_once_rule_fires_once_in_each_conversation():
    registry = registry_of(once=ALWAYS, every=ALWAYS)
    assert [fired(registry, turn) for turn in (1, 2, 3)] == [["once", "every"], ["every"], ["every"]]
    assert fired(registry, 4, context_id="other") == ["once", "every"]
    assert fired(registry, 3, "the same turn with other words") == ["once", "every"]
    assert fired(registry, 1) == ["once", "every"]
    assert log(registry).count(("reset", "default")) == 2


def test_a_retry_gets_the_same_answer_and_fires_nothing():
    registry = registry_of(first=ALWAYS, second={"type": "step", "turn": 2})
    answers = [fired(registry, turn) for turn in (1, 1, 2, 2, 3, 3)]
    assert answers == [["first"], ["first"], ["second"], ["second"], [], []]
    assert log(registry) == [("fired", "first"), ("fired", "second")]


def test_a_repeated_request_follows_the_rules_of_now():
    registry = registry_of(old=ALWAYS, kept=ALWAYS)
    fired(registry, 1)
    registry.remove(["old"])
    registry.register(rules(new=ALWAYS))
    assert fired(registry, 1) == ["kept", "new"]


def test_a_turn_can_be_polled_without_a_trace():
    registry = registry_of(first={"type": "step"}, paid=ENV)
    fired(registry, 1)
    fired(registry, 2)
    for turn, context_id in ((2, "default"), (3, "default"), (3, "default"), (3, "b"), (3, "c")):
        assert fired(registry, turn, "waiting", context_id=context_id, record_unfired=False) == []
    assert fired(registry, 3, env_triggers={"shop": {"paid": "fired"}}, record_unfired=False) == ["paid"]
    assert fired(registry, 4, env_triggers={"shop": {"paid": "fired"}}) == []
    assert log(registry) == [("fired", "first"), ("fired", "paid")]


def test_a_context_past_the_limit_takes_the_place_of_the_stalest():
    registry = registry_of(once=ALWAYS)
    for turn, context_id in ((1, "a"), (1, "b"), (2, "a")):
        fired(registry, turn, context_id=context_id)
    assert fired(registry, 1, context_id="c") == ["once"]
    assert log(registry)[-1] == ("evicted", "b")
    assert fired(registry, 3, context_id="a") == []


def test_a_removed_rule_takes_its_history_with_it():
    registry = registry_of(rule=ALWAYS)
    fired(registry, 1)
    assert registry.remove(["rule", "unknown"]).to_wire() == {"removed": ["rule"], "all": []}
    registry.register(rules(rule=said(exists=False)))
    assert fired(registry, 2) == ["rule"]


def test_registering_is_all_or_nothing():
    registry = registry_of(rule={"type": "step"})
    assert registry.register(rules(rule={"type": "step", "turn": 1, "cmp": "eq"})).all == ["rule"]
    before = registry.state()
    for batch, reason in (
        (rules(new=ALWAYS, rule=ALWAYS), "another rule"),
        (rules(new=ALWAYS) * 2, "twice"),
        (rules(**{f"r{n}": ALWAYS for n in range(256)}), "257 rules"),
    ):
        with pytest.raises(core.InvalidArgumentError, match=reason):
            registry.register(batch)
    assert registry.state() == before


def test_the_log_keeps_its_newest_entries():
    registry = registry_of(**{f"every{n}": ALWAYS for n in range(256)})
    for turn in range(1, 5):
        fired(registry, turn)
    assert [entry.seq for entry in registry.state().firing_log] == list(range(2, 1026))


@pytest.mark.parametrize(
    ("when", "reason"),
    [
        (said(regex="("), "valid regex"),
        (said(regex="(?V0)(?V1)"), "valid regex"),
        (said(regex="(?a)(?u)"), "valid regex"),
        (said(regex="(" * 2000 + ")" * 2000), "too deeply"),
        (said(regex="(?:[a)]{101}){101}"), "counts"),
        (said(equals="é" * 8200), "bytes"),
    ],
)
def test_a_rule_that_cannot_be_kept_is_refused(when, reason):
    with pytest.raises(core.InvalidArgumentError, match=reason):
        rules(rule=when)


def test_regexes_share_their_time():
    cheap = rules(rule=said(regex="(a|aa)+$"))
    trial = RuleEvaluator(triggers.DecideRequest(turn=1, solver_message="a" * 12 + "!"), regex_s=0.05)
    with pytest.raises(triggers.RegexTimeoutError):
        trial.results(cheap * 100_000)
