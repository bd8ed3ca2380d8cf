from enum import StrEnum
from typing import Annotated

import typer

from kuiper_client import routes
from kuiper_client.amounts import format_dollars
from kuiper_client.cli.connecting import connected
from kuiper_client.cli.keys import find_key_id
from kuiper_client.cli.options import AsJson, Client, End, KeyReference, ProjectSlug, Server, Start, Tool, tag
from kuiper_client.cli.output import print_json, print_table, remark, say
from kuiper_client.resources import UsageGroup


class Grouping(StrEnum):
    DAY = "day"
    PROJECT = "project"
    KEY = "key"
    METER = "meter"
    CLIENT = "client"
    SERVER = "server"
    TOOL = "tool"


def usage(
    start: Start = None,
    end: End = None,
    group_by: Annotated[Grouping | None, typer.Option(case_sensitive=False, help="Break it down.")] = None,
    project: ProjectSlug = None,
    key: KeyReference = None,
    meter: Annotated[
        str | None, typer.Option(parser=tag, metavar="NAME", help="A meter, such as llm.")
    ] = None,
    client: Client = None,
    server: Server = None,
    tool: Tool = None,
    as_json: AsJson = False,
) -> None:
    """Show what has been spent and what is held: this month, unless told otherwise."""
    with connected(as_json) as kuiper:
        key_id = find_key_id(kuiper, key, project) if key else None
        found = kuiper.send(
            routes.usage(
                start=start,
                end=end,
                group_by=group_by,
                project=project,
                key=key_id,
                meter=meter,
                client=client,
                server=server,
                tool=tool,
            )
        )
    if as_json:
        print_json(found.raw)
        return
    for label, amount in (("Spent", found.total), ("Billable", found.billable), ("Held", found.held)):
        say(f"{label:<10}{format_dollars(amount)}")
    if found.unpriced_calls:
        say(f"Calls of unknown cost, not counted above: {found.unpriced_calls:,}")
    if group_by and found.groups:
        say("")
        print_table(
            [group_by.title(), "Spent", "Held"],
            [
                [_label(group), format_dollars(group.amount), format_dollars(group.held)]
                for group in found.groups
            ],
            right={"Spent", "Held"},
        )
    if found.total is None:
        remark("Only owners and admins see amounts.")


def _label(group: UsageGroup) -> str:
    if group.name is None:
        return "(none)"
    return group.name if group.id == group.name else f"{group.name} ({group.id})"
