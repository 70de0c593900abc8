"""The built-ins that ask what an object is. Of a traced value, they say what NumPy's would be."""

from __future__ import annotations

from typing import Any

from kernelkiln.frontend.handlers import refuse_escape
from kernelkiln.frontend.python.mixed import Adapted, AdaptedBool, ScalarOrArray


def _real(thing: Any) -> Any:
    if isinstance(thing, Adapted | AdaptedBool | ScalarOrArray):
        refuse_escape("the type of this number", "convert it on every path, as with float()")
    is_ours = type(thing).__module__.startswith("kernelkiln.")
    return thing.specimen if is_ours and hasattr(type(thing), "specimen") else thing


def _getattr(thing: Any, name: str, *default: Any) -> Any:
    return getattr(thing if hasattr(_real(thing), name) else _real(thing), name, *default)


class _LikeType(type):
    def __call__(cls, *args: Any, **named: Any) -> Any:
        found = type(_real(args[0])) if len(args) == 1 else type(*args, **named)
        return cls if found is type else found

    def __instancecheck__(cls, thing: Any) -> bool:
        return isinstance(thing, type)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, type)


class _Type(type, metaclass=_LikeType):
    pass


BUILTINS: dict[str, Any] = {
    "getattr": _getattr,
    "hasattr": lambda thing, name: hasattr(_real(thing), name),
    "isinstance": lambda thing, classes: isinstance(_real(thing), classes),
    "type": _Type,
}
