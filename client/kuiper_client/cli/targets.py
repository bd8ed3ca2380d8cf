"""The options that say what a budget or a rate limit is on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import typer

from kuiper_client.cli.keys import find_key_id

if TYPE_CHECKING:
    from kuiper_client.connection import Connection

_FLAGS = {"key": "--key", "client": "--client", "server": "--server", "tool": "--tool", "project": "-p"}


@dataclass(frozen=True)
class Target:
    scope: str
    project: str | None
    key: str | None
    client: str | None
    server: str | None
    tool: str | None

    def __post_init__(self) -> None:
        """A flag that was ignored would leave a limit on something else than was meant."""
        for scope, flag in _FLAGS.items():
            given = getattr(self, scope)
            if scope == self.scope and not given:
                raise typer.BadParameter(f"Say which {scope}, with {flag}.", param_hint=f"--scope {scope}")
            # A project tells keys of one name apart.
            if scope != self.scope and given and (self.scope, scope) != ("key", "project"):
                raise typer.BadParameter(f"It goes with --scope {scope}.", param_hint=flag)

    def find(self, kuiper: "Connection") -> str | None:
        if self.key:
            return find_key_id(kuiper, self.key, self.project)
        return self.project or self.client or self.server or self.tool
