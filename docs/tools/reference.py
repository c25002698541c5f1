"""Fills api.md: a hook of MkDocs, and an extension of Griffe, which reads the docstrings."""

import re

import click
import griffe

import demur
from demur.cli import app

# What users call, though it is too plain to need a section on its result.
PLAIN_METHODS = re.compile(r"__init__|to_\w+|predict(_proba)?|score")
SHARED_ENTRY = re.compile(r"^    \w+(, \w+)+:", re.MULTILINE)
PUBLIC_NAME = re.compile(rf"`((?=[A-Z]|\w+_file)(?:{'|'.join(demur.__all__)}))`")


def on_page_markdown(markdown: str, **_: object) -> str:
    """Turn each line `::: Name Other` into mkdocstrings' own, and add the commands' help."""
    markdown = re.sub(
        r"^::: (.+)",
        lambda line: "".join(f"::: demur.{name}\n\n" for name in line[1].split()),
        markdown,
        flags=re.MULTILINE,
    )
    return re.sub("<!-- each command's help -->", lambda _: commands_help(), markdown)


def commands_help(group: click.Group = app, prefix: str = "demur") -> str:
    pages = []
    for name, command in group.commands.items():
        line = f"{prefix} {name}"
        if isinstance(command, click.Group):
            pages.append(commands_help(command, line))
        else:
            text = command.get_help(click.Context(command, info_name=line, terminal_width=96))
            pages.append(f"### `{line}`\n\n```text\n{text}\n```\n\n")
    return "".join(pages)


class AsUsersSeeIt(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        self._visit(pkg)

    def _visit(self, owner: griffe.Object) -> None:
        for member in [one for one in owner.members.values() if not one.is_alias]:
            if member.is_function:
                _name_keywords(member)
                if owner.is_class and not _is_for_users(member):
                    member.docstring = None  # which hides it, and the method that it overrides
            if member.docstring:
                member.docstring.value = _as_markdown(member.docstring.value)
            self._visit(member)


def _is_for_users(method: griffe.Function) -> bool:
    text = method.docstring.value if method.docstring else ""
    return bool(PLAIN_METHODS.fullmatch(method.name) or re.search("Returns:|Examples:", text))


def _name_keywords(function: griffe.Function) -> None:
    """Spell out `**keywords: Unpack[…]`. Griffe's own extension misses inherited keys."""
    for rest in [one for one in function.parameters if str(one.annotation).startswith("Unpack[")]:
        keys = function.modules_collection[rest.annotation.slice.canonical_path].attributes
        del function.parameters[rest.name]
        for name, key in keys.items():
            kind = griffe.ParameterKind.keyword_only
            function.parameters.add(
                griffe.Parameter(name, annotation=key.annotation, kind=kind, default="...")
            )


def _as_markdown(text: str) -> str:
    # Griffe takes what follows a plain space in "lower, upper: …" for a type.
    text = SHARED_ENTRY.sub(lambda entry: entry[0].replace(", ", ",\N{THIN SPACE}"), text)
    return PUBLIC_NAME.sub(r"[`\1`][demur.\1]", text)
