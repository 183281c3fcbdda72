"""One body of logic for both blocking and asyncio callers.

Everything is written once, as coroutines that wait only on an `Io`. The blocking `Io` never suspends, so such a
coroutine runs to its end in a single `send`, with no event loop and no thread. `operation` and `iteration` give a
method the form, and the type, that the class of its object calls for.
"""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, overload

P = ParamSpec("P")
T = TypeVar("T")


class Blocking:
    """Marks a class whose methods return their results."""


class Awaiting:
    """Marks a class whose methods are awaited."""


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return cast(T, stop.value)
    raise RuntimeError("a blocking call tried to suspend")


def _unroll(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            try:
                item = complete(items.asend(None))
            except StopAsyncIteration:
                return
            yield item
    finally:
        complete(items.aclose())


def _bind(function: Callable[..., Any], instance: object, owner: type, block: Callable[[Any], Any]) -> Any:
    def blocking(*args: Any, **kwargs: Any) -> Any:
        return block(function(*args, **kwargs))

    chosen = functools.wraps(function)(blocking) if issubclass(owner, Blocking) else function
    return chosen if instance is None else MethodType(chosen, instance)


class operation(Generic[P, T]):
    """Decorates a coroutine method."""

    def __init__(self, function: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> None:
        self._function = function

    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, instance: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        return _bind(self._function, instance, owner, complete)


class iteration(Generic[P, T]):
    """Decorates an asynchronous generator method."""

    def __init__(self, function: Callable[Concatenate[Any, P], AsyncGenerator[T, None]]) -> None:
        self._function = function

    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, Generator[T, None, None]]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, AsyncGenerator[T, None]]: ...
    @overload
    def __get__(self, instance: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        return _bind(self._function, instance, owner, _unroll)
