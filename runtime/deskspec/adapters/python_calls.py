"""Reads straight-line Python as a list of calls with constant arguments. Nothing is compiled, imported or run."""

import ast
import operator
import reprlib
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from deskspec.adapters.errors import RefusalError

MAX_CHARACTERS = 50_000
_MAX_NODES = 20_000  # Counted each time that a loop visits them.
_MAX_DEPTH = 30
_MAX_ROUNDS = 100
_MAX_NUMBER = 10**9

_FILE = "<a model's code>"
_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_CONVERSIONS: dict[str, Callable[[Any], object]] = {"int": int, "round": round, "str": str}


@dataclass(frozen=True)
class Call:
    """A call by its full name, such as `time.sleep`. A `with` block gives two, and a name alone on a line gives one."""

    line: int
    name: str
    positional: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)
    kind: Literal["call", "enter", "exit", "name"] = "call"


class CodeReader:
    """Reads the blocks of one reply, which share their imports and variables.

    `known` has the results of the functions without arguments that the code may use as values.
    """

    def __init__(self, known: Mapping[str, object]) -> None:
        self._known = known
        self._imported: dict[str, str] = {}
        self._variables: dict[str, Any] = {}
        self._characters = self._nodes = 0

    def calls(self, code: str) -> Iterator[Call]:
        self._characters += len(code)
        if self._characters > MAX_CHARACTERS:
            raise RefusalError(f"the code is longer than {MAX_CHARACTERS} characters")
        # Python warns of an escape such as "\d". `catch_warnings` isn't safe among threads.
        warnings.filterwarnings("ignore", module=_FILE)
        code = code.lstrip("\r\n")
        if code.startswith((" ", "\t")):  # Only then, since it also empties the blank lines of strings.
            code = textwrap.dedent(code)
        try:
            module = ast.parse(code.strip(), _FILE)
        except SyntaxError as error:
            raise RefusalError(f"line {error.lineno or 1} is not valid Python ({error.msg[:200]})") from error
        except (RecursionError, MemoryError) as error:
            raise RefusalError("the code is nested too deeply") from error
        except ValueError as error:
            raise RefusalError("the code has a character that Python can't read") from error
        return self._block(module.body, 0)

    def _block(self, statements: list[ast.stmt], depth: int) -> Iterator[Call]:
        for statement in statements:
            self._count(depth)
            yield from self._statement(statement, depth + 1)

    def _statement(self, node: ast.stmt, depth: int) -> Iterator[Call]:
        match node:
            case ast.Import(names):
                self._imported |= {name.asname: name.name for name in names if name.asname}
            case ast.ImportFrom(module, names):
                self._imported |= {name.asname or name.name: f"{module}.{name.name}" for name in names}
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Expr(ast.Name(name)):
                yield Call(node.lineno, name, kind="name")
            case ast.Expr(ast.Call() as call):
                yield self._call(call, depth, "call")
            case ast.Assign([ast.Attribute(ast.Name(), "PAUSE" | "FAILSAFE")], ast.Constant()):
                pass
            case ast.Assign(targets, value):
                result = self._value(value, depth)
                for target in targets:
                    self._assign(target, result, depth)
            case ast.AugAssign(ast.Name() as target, sign, value):
                self._assign(target, self._value(ast.copy_location(ast.BinOp(target, sign, value), node), depth), depth)
            case ast.For(target, over, body, []):
                for item in self._rounds(over, depth):
                    self._assign(target, item, depth)
                    yield from self._block(body, depth)
            case ast.With(items, body):
                if not all(isinstance(item.context_expr, ast.Call) for item in items):
                    raise _unsupported(node, "this `with`")
                entered = [self._call(item.context_expr, depth, "enter") for item in items]
                yield from entered
                yield from self._block(body, depth)
                yield from (Call(c.line, c.name, c.positional, c.keywords, "exit") for c in reversed(entered))
            case _:
                raise _unsupported(node, "this kind of statement")

    def _call(self, node: ast.expr, depth: int, kind: Literal["call", "enter"]) -> Call:
        assert isinstance(node, ast.Call)
        name, keywords = self._name(node.func), {}
        for keyword in node.keywords:
            if keyword.arg is None:
                raise _unsupported(node, "`**`")
            keywords[keyword.arg] = self._value(keyword.value, depth)
        return Call(node.lineno, name, self._values(node.args, depth), keywords, kind)

    def _name(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return self._imported.get(name, name)
            case ast.Attribute(ast.Name(module), name):
                return f"{self._imported.get(module, module)}.{name}"
        raise _unsupported(node, "this call")

    def _rounds(self, node: ast.expr, depth: int) -> Any:
        over: Any
        if isinstance(node, ast.Call) and self._name(node.func) == "range":
            try:
                over = range(*self._values(node.args, depth))
            except (TypeError, ValueError) as error:
                raise _unsupported(node, "this range") from error
        elif not isinstance(over := self._value(node, depth), tuple | str):
            raise _unsupported(node, "this loop")
        if len(over) > _MAX_ROUNDS:
            raise RefusalError(f"line {node.lineno}: a loop may go round at most {_MAX_ROUNDS} times")
        return over

    def _assign(self, target: ast.expr, value: object, depth: int) -> None:
        self._count(depth)
        match target:
            case ast.Name(name):
                self._variables[name] = value
            case ast.Tuple(parts) | ast.List(parts) if isinstance(value, tuple) and len(value) == len(parts):
                for part, item in zip(parts, value, strict=True):
                    self._assign(part, item, depth + 1)
            case _:
                raise _unsupported(target, "this assignment")

    def _values(self, nodes: list[ast.expr], depth: int) -> tuple[Any, ...]:
        values: list[Any] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                values.append(self._value(node, depth))
            elif isinstance(several := self._value(node.value, depth), tuple):
                self._count(depth, len(several))
                values += several
            else:
                raise _unsupported(node, "this `*`")
        return tuple(values)

    def _value(self, node: ast.expr, depth: int) -> Any:
        self._count(depth)
        try:
            value = self._compute(node, depth + 1)
        except (ArithmeticError, IndexError, TypeError, ValueError) as error:
            raise RefusalError(f"line {node.lineno}: {str(error)[:200]}") from error
        if isinstance(value, int | float) and not abs(value) <= _MAX_NUMBER:
            raise RefusalError(f"line {node.lineno}: a number is too large")
        return value

    def _compute(self, node: ast.expr, depth: int) -> Any:
        match node:
            case ast.Constant(str() | int() | float() | None as constant):
                return constant
            case ast.Name(name):
                if name not in self._variables:
                    raise RefusalError(f"line {node.lineno}: {reprlib.repr(name)} has no value in this reply")
                return self._variables[name]
            case ast.Tuple(parts) | ast.List(parts):
                return self._values(parts, depth)
            case ast.UnaryOp(ast.USub(), operand):
                return -self._value(operand, depth)
            case ast.UnaryOp(ast.UAdd(), operand):
                return +self._value(operand, depth)
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return self._arithmetic(self._value(left, depth), sign, self._value(right, depth))
            case ast.Subscript(whole, index):
                return self._value(whole, depth)[self._value(index, depth)]
            case ast.JoinedStr(parts):
                text = ""
                for part in parts:
                    text = self._arithmetic(text, ast.Add(), self._value(part, depth))
                return text
            case ast.FormattedValue(inner, -1, None) if not isinstance(value := self._value(inner, depth), tuple):
                return str(value)
            case ast.Call(function, [], []) if self._name(function) in self._known:
                return self._known[self._name(function)]
            case ast.Call(ast.Name(name), [inner], []) if name in _CONVERSIONS:
                if not isinstance(value := self._value(inner, depth), tuple):
                    return _CONVERSIONS[name](value)
            case ast.Call(function):
                raise _unsupported(node, f"the result of {reprlib.repr(self._name(function))}")
        raise _unsupported(node, "this expression")

    def _arithmetic(self, left: Any, sign: ast.operator, right: Any) -> Any:
        """Text and lists are measured before they are made, since `"a" * 10**9` is short to write."""
        sized, other = (left, right) if isinstance(left, str | tuple) else (right, left)
        if isinstance(sized, str | tuple):
            length = len(sized) * other if isinstance(other, int) else len(sized) + operator.length_hint(other)
            if length > MAX_CHARACTERS:
                raise ValueError("a text or list is too long")
            self._count(0, max(0, length) // 100)
        return _ARITHMETIC[type(sign)](left, right)

    def _count(self, depth: int, nodes: int = 1) -> None:
        self._nodes += nodes
        if depth > _MAX_DEPTH:
            raise RefusalError("the code is nested too deeply")
        if self._nodes > _MAX_NODES:
            raise RefusalError("the code does too much")


def _unsupported(node: ast.stmt | ast.expr, what: str) -> RefusalError:
    return RefusalError(f"line {node.lineno}: {what} can't be used, since the code is read and not run")
