"""A value that is worked out when first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class lazy(Generic[_Value]):
    """`functools.cached_property` without the lock that it takes in Python 3.11, which costs more than most values."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, owner: object, kind: type | None = None) -> _Value:
        value = owner.__dict__[self._name] = self._compute(owner)
        return value
