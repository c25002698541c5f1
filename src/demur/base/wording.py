"""Sentences that name options and commands, which each front end spells in its own way."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple


class Term(NamedTuple):
    """An option or an argument, by its Python keyword, or a command. `value` may be None."""

    kind: Literal["option", "argument", "command"]
    name: str
    value: object = None


Spelling = Callable[[Term], str]


def in_python(term: Term) -> str:
    if term.kind == "option":
        return f"{term.name}={'' if term.value is None else repr(term.value)}"
    return f"{term.name}_file" if term.kind == "command" else term.name


class Message(str):
    """Text in Python's spelling that remembers its terms. Build one with `+`, not an f-string.

    >>> hint = "Pass " + option("logits", True) + "."
    >>> hint, spelled(hint, lambda term: f"--{term.name}")
    ('Pass logits=True.', 'Pass --logits.')
    """

    parts: tuple[str | Term, ...]

    def __add__(self, other: str) -> "Message":
        return message(self, other)

    def __radd__(self, other: str) -> "Message":
        return message(other, self)


def message(*pieces: str | Term) -> Message:
    parts = tuple(part for piece in pieces for part in getattr(piece, "parts", [piece]))
    joined = Message(_spell(parts, in_python))
    joined.parts = parts
    return joined


def option(name: str, value: object = None) -> Message:
    """Name an option, with the value to give it if there is one."""
    return message(Term("option", name, value))


def command(name: str) -> Message:
    return message(Term("command", name))


def one_of(choices: Iterable[str]) -> Message:
    return message(*[piece for choice in choices for piece in (" or ", choice)][1:])


def spelled(text: str, spelling: Spelling) -> str:
    """Return a message as a front end words it. Plain text, a user's too, is never touched."""
    return _spell(message(text).parts, spelling)


def _spell(parts: Iterable[str | Term], spelling: Spelling) -> str:
    return "".join(part if isinstance(part, str) else spelling(part) for part in parts)
