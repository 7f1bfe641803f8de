"""Declare a setting, and list the settings that have been declared."""

from collections.abc import Iterator, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import attrs
from attrs import frozen

from wisp.base.wire import key_of

ANY_NAME = "<name>"


@frozen
class Rules:
    """What `setting` records about a field."""

    help: str
    bounds: tuple[float, float] | None
    strict: bool
    by_hand: bool
    secret: bool
    weakens: tuple[object, ...]


def setting(
    default: Any,
    help: str,
    bounds: tuple[float, float] | None = None,
    *,
    key: str | None = None,
    strict: bool = False,
    by_hand: bool = False,
    secret: bool = False,
    weakens: tuple[object, ...] = (),
) -> Any:
    """Declare a setting as a field of an attrs class.

    `config set` refuses a value outside `bounds`. In the file, such a value is moved to the nearest bound with a note,
    or refused if `strict`. `by_hand` keeps a key out of `config set`, and `secret` out of every view. `weakens` lists
    the values that make wisp less safe, which `config set` remarks on.
    """
    rules = Rules(help, bounds, strict, by_hand or secret, secret, weakens)
    return attrs.field(default=default, metadata={Rules: rules, "key": key})


@frozen
class Key:
    """One setting. `ANY_NAME` in its path stands for a model's name."""

    path: tuple[str, ...]
    kind: Any
    default: Any
    rules: Rules

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def kinds(self) -> tuple[Any, ...]:
        """The types that a value may have, other than `None`."""
        if get_origin(self.kind) in (Union, UnionType):
            return tuple(kind for kind in get_args(self.kind) if kind is not NoneType)
        return (self.kind,)

    @property
    def choices(self) -> tuple[str, ...]:
        """The words that `config set` takes, for completion; empty when the value is free."""
        words = [word for kind in self.kinds if get_origin(kind) is Literal for word in get_args(kind)]
        if bool in self.kinds:
            return ("true", "false", *words)
        return tuple(words)

    def locate(self, name: str) -> tuple[str, ...] | None:
        """Return the path in the file that a dotted name means, if it is this key. A model's name may hold dots."""
        before, wildcard, after = self.name.partition(ANY_NAME)
        if not wildcard:
            return self.path if name == self.name else None
        model = name[len(before) : -len(after)]
        if not (model and name.startswith(before) and name.endswith(after)):
            return None
        return tuple(model if part == ANY_NAME else part for part in self.path)


def keys_of(section: type, path: tuple[str, ...] = ()) -> Iterator[Key]:
    """Yield every setting of a section, and of the sections within it."""
    for field in attrs.fields(section):
        here = (*path, key_of(field))
        if Rules in field.metadata:
            yield Key(here, field.type, field.default, field.metadata[Rules])
        elif get_origin(field.type) is Mapping:
            yield from keys_of(get_args(field.type)[1], (*here, ANY_NAME))
        else:
            yield from keys_of(field.type, here)
