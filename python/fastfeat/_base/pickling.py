"""A pickle names the module of each class and function, and must open in every later release."""

from typing import TypeVar

T = TypeVar("T")


def public(thing: T) -> T:
    """Make a class or function pickle as `fastfeat.NAME`, wherever its code moves."""
    thing.__module__ = "fastfeat"
    return thing
