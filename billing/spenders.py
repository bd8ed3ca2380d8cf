from functools import lru_cache
from typing import Any, NamedTuple

from django.utils.text import slugify

SCOPES = ("org", "project", "key", "client", "server", "tool")
# The column of a charge, hold or session that each scope's target is matched against.
SCOPE_COLUMNS = {
    "project": "project",
    "key": "key_id",
    "client": "client",
    "server": "server",
    "tool": "tool",
}

# A server, two underscores and a tool.
MAX_TARGET_LENGTH = 258

Target = tuple[str, str]


class Spender(NamedTuple):
    """Whom money is put down to. An empty text means none.

    The same few recur, so its methods' results are shared, and mustn't be changed.
    """

    project: str = ""
    key_id: str = ""
    key_name: str = ""
    client: str = ""
    server: str = ""
    tool: str = ""

    @lru_cache(maxsize=4096)  # noqa: B019
    def tagged(self, client: str = "", server: str = "", tool: str = "") -> "Spender":
        qualified_tool = f"{server}__{tool}" if server and tool else tool
        return Spender(self.project, self.key_id, self.key_name, client_slug(client), server, qualified_tool)

    @lru_cache(maxsize=4096)  # noqa: B019
    def targets(self) -> list[Target]:
        """The scopes and targets whose budgets count this money."""
        named = [(scope, getattr(self, column)) for scope, column in SCOPE_COLUMNS.items()]
        return [("org", ""), *(target for target in named if target[1])]

    @lru_cache(maxsize=4096)  # noqa: B019
    def columns(self) -> dict[str, Any]:
        return self._asdict()


def client_slug(name: str) -> str:
    """`Claude Code` and `claude_code` are both `claude-code`. A name with no letters stays as it is."""
    if not name:
        return name
    return slugify(name.translate(str.maketrans("_./", "   ")), allow_unicode=True)[:128] or name


def columns_matching(scope: str, target: str) -> dict[str, str]:
    return {} if scope == "org" else {SCOPE_COLUMNS[scope]: target}
