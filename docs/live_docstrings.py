"""Gives the API reference the docstrings that are put together on import, such as the options'."""

import inspect
from typing import Any

import griffe

import fastfeat


class LiveDocstrings(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, loader: griffe.GriffeLoader, **_: Any) -> None:
        pkg.exports = list(fastfeat.__all__)
        for name in fastfeat.__all__:
            found = pkg.members[name].final_target if pkg.members[name].is_alias else pkg[name]
            found.docstring = griffe.Docstring(
                inspect.getdoc(getattr(fastfeat, name)) or "",
                parent=found,
                parser=loader.docstring_parser,
                parser_options=loader.docstring_options,
            )
