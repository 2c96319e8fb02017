"""How the service's methods take their arguments."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any, TypeVar, cast

from django.db import connections
from pydantic import create_model

from dynmodel.http.bodies import Body, validated

F = TypeVar("F", bound=Callable[..., Any])


def checked(method: F) -> F:
    """Parses the keyword arguments by their annotations. A bad, missing or unknown one is an InvalidArgumentError."""
    _, *parameters = inspect.signature(method).parameters.values()
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in parameters
    }
    shape = create_model(method.__name__, __base__=Body, **fields)

    @wraps(method)
    def call(self: Any, /, **arguments: Any) -> Any:
        return method(self, **dict(validated(shape, arguments)))

    return cast(F, call)


def callable_from_async(method: F) -> F:
    """Django allows no query on an event loop's thread. There the method runs on another, and the loop waits."""

    def in_thread(*args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        finally:
            connections.close_all()

    @wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        if asyncio._get_running_loop() is None:
            return method(*args, **kwargs)
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(in_thread, *args, **kwargs).result()

    return cast(F, call)
