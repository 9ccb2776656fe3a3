"""Lazy imports, which let a package export a name without loading its module until the name is used."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazily(package: str, **submodules: str) -> Callable[[str], Any]:
    """Return a module-level `__getattr__` for a package. Each keyword is an exported name, set to its submodule."""

    def get_attribute(name: str) -> Any:
        if name not in submodules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{submodules[name]}")
        return getattr(module, name)

    return get_attribute
