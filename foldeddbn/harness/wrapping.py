"""The plugin uses this decorator to wrap asv's own functions."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from asv import util

from ..errors import UserError

Original = Callable[..., Any]


def wrapping(owner: Any, name: str) -> Callable[[Original], Original]:
    """Replace `owner.name` by the decorated function, whose first argument is the original."""

    def install(wrapper: Original) -> Original:
        original = getattr(owner, name)

        @wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            try:
                return wrapper(original, *args, **kwargs)
            except UserError as error:
                raise util.UserError(str(error)) from error

        setattr(owner, name, staticmethod(wrapped) if hasattr(original, "__self__") else wrapped)
        return wrapper

    return install
