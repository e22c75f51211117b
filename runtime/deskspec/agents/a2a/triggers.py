"""The triggers extension: rules that decide, turn by turn, what a simulated user says and when a conversation ends.

Compiling a rule and testing its condition can take a while, so the handler does both in a thread.
"""

import asyncio
import hashlib
import itertools
import json
import re
import secrets
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, assert_never

import regex

from deskspec.contract import Context
from deskspec.generated import core, triggers

_TOKEN = re.compile(r"\\[NopPx]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{([0-9]+)(?:,[0-9]*)?\}|.", re.DOTALL)


class RuleEvaluator:
    """Tests rules on one turn, within a time limit that their regexes share."""

    def __init__(self, request: triggers.DecideRequest, regex_s: float = triggers.REGEX_SECONDS) -> None:
        self.request = request
        self._allowed_s = self._left_s = regex_s

    def results(self, rules: Iterable["Rule"]) -> dict["Rule", bool]:
        results = {}
        for rule in rules:
            try:
                results[rule] = rule.holds(self)
            except TimeoutError:
                raise triggers.RegexTimeoutError(
                    f"the regexes took more than {self._allowed_s:g} s, and were stopped in rule {rule.id}",
                    hint="Nothing was changed. Remove the rule, or simplify its regex.",
                ) from None
        return results

    def finds(self, pattern: "regex.Pattern[str]") -> bool:
        if self._left_s <= 0:  # To the library, a negative limit is none.
            raise TimeoutError
        # Processor time, as the library counts, so that a busy machine doesn't fail a cheap rule.
        started = time.thread_time()
        match = pattern.search(self.request.solver_message, timeout=self._left_s, concurrent=True)
        self._left_s -= time.thread_time() - started
        return match is not None


_Test = Callable[[RuleEvaluator], bool]


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule's definition, with its condition compiled."""

    id: str
    definition: triggers.Rule
    holds: _Test


def compile_rules(definitions: Sequence[triggers.Rule]) -> list[Rule]:
    return [_compile_rule(definition, f"triggers[{index}]") for index, definition in enumerate(definitions)]


def _compile_rule(definition: triggers.Rule, place: str) -> Rule:
    rule_id = definition.id or f"trg_{secrets.token_hex(6)}"
    definition = definition.model_copy(update={"id": rule_id})
    size = len(json.dumps(definition.to_wire(), ensure_ascii=False, separators=(",", ":")).encode())
    if size > triggers.MAX_RULE_BYTES:
        raise core.InvalidArgumentError(f"{place} has {size} bytes; a rule may have {triggers.MAX_RULE_BYTES}")
    return Rule(rule_id, definition, _compile_condition(definition.when, f"{place}.when", 1))


def _compile_condition(when: triggers.Condition, place: str, depth: int) -> _Test:
    if depth > triggers.MAX_CONDITION_DEPTH:
        raise core.InvalidArgumentError(f"{place} is more than {triggers.MAX_CONDITION_DEPTH} conditions deep")
    match when:
        case triggers.Step(cmp="eq", turn=turn):
            return lambda evaluator: evaluator.request.turn == turn
        case triggers.Step(turn=turn):
            return lambda evaluator: evaluator.request.turn >= turn
        case triggers.EnvTrigger(env_id=env_id, trigger_id=trigger_id, status=status):
            return lambda evaluator: (evaluator.request.env_triggers or {}).get(env_id, {}).get(trigger_id) == status
        case triggers.Conversational():
            return _compile_predicate(when.where.message, f"{place}.where.message")
        case triggers.Group():
            tests = [_compile_condition(each, f"{place}.of[{index}]", depth + 1) for index, each in enumerate(when.of)]
            combine = all if when.type == "all" else any
            return lambda evaluator: combine(test(evaluator) for test in tests)
        case _:
            assert_never(when)


def _compile_predicate(predicate: triggers.Predicate, place: str) -> _Test:
    if predicate.regex is not None:
        pattern = _compile_regex(predicate.regex, f"{place}.regex")
        return lambda evaluator: evaluator.finds(pattern)
    if predicate.equals is not None:
        return lambda evaluator: evaluator.request.solver_message == predicate.equals
    return lambda evaluator: bool(evaluator.request.solver_message) == predicate.exists


def _compile_regex(text: str, place: str) -> "regex.Pattern[str]":
    if _copies(text) > triggers.MAX_REGEX_COPIES:
        raise core.InvalidArgumentError(
            f"{place} has counts that multiply to more than {triggers.MAX_REGEX_COPIES}", hint="Use + or *."
        )
    try:
        return regex.compile(text, cache_pattern=False)
    except RecursionError:
        raise core.InvalidArgumentError(f"{place} nests too deeply") from None
    except (regex.error, ValueError, KeyError, OverflowError) as error:  # Flags that clash raise the plain ones.
        raise core.InvalidArgumentError(f"{place} isn't a valid regex: {error}") from None


def _copies(pattern: str) -> int:
    """About how many items the library adds by writing out counts, which it does with no limit on time or memory.

    `((a{999}){999}){999}` would take gigabytes. This guards against such a mistake; it is no parser of the dialect.
    """
    groups, last, copies = [0], 0, 0
    for token in _TOKEN.finditer(pattern):
        if token[1]:
            added = last * max(int(token[1]) - 1, 0)
            groups[-1] += added
            copies += added
            last += added
        elif token[0] == "(":
            groups.append(0)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return copies


@dataclass(frozen=True)
class _History:
    """A conversation, as of its last recorded turn. Rules go by serial number, since an id can be used again."""

    turn: int = 0
    fingerprint: bytes = b""
    spent: tuple[int, ...] = ()
    """The `once` rules that fired on earlier turns."""
    fired: tuple[int, ...] = ()
    """The rules that fired on this one."""


class RuleRegistry:
    """The registered rules, each context's history and the firing log. Every change is all or nothing."""

    def __init__(self, kept_contexts: int = triggers.KEPT_CONTEXTS) -> None:
        self._kept_contexts = kept_contexts
        self._rules: dict[int, Rule] = {}
        self._histories: OrderedDict[str, _History] = OrderedDict()
        self._log: deque[triggers.LogEntry] = deque(maxlen=triggers.KEPT_LOG_ENTRIES)
        self._serials = itertools.count()
        self._sequence = itertools.count(1)

    def register(self, batch: Sequence[Rule]) -> triggers.RegisterResponse:
        ids = [rule.id for rule in batch]
        if repeated := [rule_id for rule_id, count in Counter(ids).items() if count > 1]:
            raise core.InvalidArgumentError(f"the id {repeated[0]} is in triggers twice")
        known = {rule.id: rule for rule in self._rules.values()}
        for rule in batch:
            if rule.id in known and known[rule.id].definition.to_wire() != rule.definition.to_wire():
                raise core.InvalidArgumentError(f"another rule has the id {rule.id}", hint="Remove that one first.")
        new = [rule for rule in batch if rule.id not in known]
        if (total := len(known) + len(new)) > triggers.MAX_RULES:
            raise core.InvalidArgumentError(
                f"that would make {total} rules; there may be {triggers.MAX_RULES}", hint="Remove some first."
            )
        self._rules.update((next(self._serials), rule) for rule in new)
        self._add_log_entry(kind="registered", detail=triggers.LogEntryDetail(added=ids))
        return triggers.RegisterResponse(added=ids, all=self._ids())

    def remove(self, ids: Sequence[str]) -> triggers.RemoveResponse:
        removed = [rule_id for rule_id in self._ids() if rule_id in ids]
        if removed:
            self._rules = {serial: rule for serial, rule in self._rules.items() if rule.id not in ids}
            self._add_log_entry(kind="removed", detail=triggers.LogEntryDetail(removed=removed))
        return triggers.RemoveResponse(removed=removed, all=self._ids())

    def state(self) -> triggers.StateResponse:
        summaries = [
            triggers.RuleSummary(id=rule.id, when_type=rule.definition.when.type, once=rule.definition.once)
            for rule in self._rules.values()
        ]
        return triggers.StateResponse(triggers=summaries, firing_log=list(self._log))

    def to_test(self, request: triggers.DecideRequest) -> list[Rule]:
        """The rules whose results `decide` would need now."""
        history = self._history_for(request)
        settled = {*history.spent, *history.fired}
        return [rule for serial, rule in self._rules.items() if serial not in settled]

    def decide(self, request: triggers.DecideRequest, results: Mapping[Rule, bool]) -> triggers.DecideResponse:
        history = self._history_for(request)
        fired = {
            serial: rule
            for serial, rule in self._rules.items()
            if serial in history.fired or (serial not in history.spent and results[rule])
        }
        if fired or request.record_unfired:
            self._record(request, history, fired)
        actions = [action for rule in fired.values() for action in rule.definition.actions]
        lines = [action.text for action in actions if isinstance(action, triggers.Say)]
        return triggers.DecideResponse(
            parts=[core.TextPart(text="\n".join(lines))] if lines else [],
            done=any(isinstance(action, triggers.End) for action in actions),
            fired=[rule.id for rule in fired.values()],
        )

    def _history_for(self, request: triggers.DecideRequest) -> _History:
        """The conversation on this turn: a retry takes up where the first try ended."""
        last, fingerprint = self._histories.get(request.context_id, _History()), _fingerprint(request)
        if fingerprint == last.fingerprint:
            return last
        earlier = {*last.spent, *last.fired} if request.turn > last.turn else set()
        spent = tuple(serial for serial, rule in self._rules.items() if serial in earlier and rule.definition.once)
        return _History(request.turn, fingerprint, spent)

    def _record(self, request: triggers.DecideRequest, history: _History, fired: Mapping[int, Rule]) -> None:
        context_id, turn = request.context_id, request.turn
        last = self._histories.pop(context_id, _History())
        if history is not last and turn <= last.turn:
            self._add_log_entry(kind="reset", context_id=context_id, turn=turn)
        for serial, rule in fired.items():
            if serial not in history.fired:
                self._add_log_entry(kind="fired", trigger_id=rule.id, context_id=context_id, turn=turn)
        self._histories[context_id] = _History(turn, history.fingerprint, history.spent, tuple(fired))
        if len(self._histories) > self._kept_contexts:
            self._add_log_entry(kind="evicted", context_id=self._histories.popitem(last=False)[0])

    def _ids(self) -> list[str]:
        return [rule.id for rule in self._rules.values()]

    def _add_log_entry(self, **fields: Any) -> None:
        self._log.append(triggers.LogEntry(seq=next(self._sequence), ts=datetime.now(UTC).isoformat(), **fields))


def _fingerprint(request: triggers.DecideRequest) -> bytes:
    facts = json.dumps([request.turn, request.solver_message, request.env_triggers or {}], sort_keys=True)
    return hashlib.blake2b(facts.encode(), digest_size=16).digest()


class Triggers(triggers.TriggersHandler):
    """The extension's handler."""

    def __init__(self) -> None:
        self._registry = RuleRegistry()

    async def register(self, request: triggers.RegisterRequest, context: Context) -> triggers.RegisterResponse:
        return self._registry.register(await asyncio.to_thread(compile_rules, request.triggers))

    async def decide(self, request: triggers.DecideRequest, context: Context) -> triggers.DecideResponse:
        evaluator = RuleEvaluator(request)
        results: dict[Rule, bool] = {}
        # No lock, so a slow regex holds up nobody. If the rules have changed meanwhile, test those needed now.
        while untested := [rule for rule in self._registry.to_test(request) if rule not in results]:
            results |= await asyncio.to_thread(evaluator.results, untested)
        return self._registry.decide(request, results)

    async def state(self, request: triggers.StateRequest, context: Context) -> triggers.StateResponse:
        return self._registry.state()

    async def remove(self, request: triggers.RemoveRequest, context: Context) -> triggers.RemoveResponse:
        return self._registry.remove(request.ids)
