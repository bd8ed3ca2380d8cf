from typing import TYPE_CHECKING, Annotated

import typer

from kuiper_client import routes
from kuiper_client.cli.connecting import connected
from kuiper_client.cli.groups import ListingGroup
from kuiper_client.cli.options import AsJson, ProjectSlug, Yes, confirm, project_slug
from kuiper_client.cli.output import print_json, print_table, remark, report, say, when
from kuiper_client.errors import BadUsage, Forbidden, NotFound
from kuiper_client.redaction import KEY_ID, KEY_SECRET, redacted
from kuiper_client.resources import Page

if TYPE_CHECKING:
    from kuiper_client.connection import Connection

app = typer.Typer(cls=ListingGroup, help="List, create and delete gateway keys.")


def find_key_id(kuiper: "Connection", reference: str, project: str | None = None) -> str:
    """The id of the key with this id, secret or name. `project` tells keys of one name apart."""
    if secret := KEY_SECRET.fullmatch(reference):
        return secret[1]
    if KEY_ID.fullmatch(reference):
        return reference
    try:
        keys = kuiper.collect(routes.keys()).data
    except Forbidden as refusal:
        me = kuiper.send(routes.me())
        if me.kind == "key" and me.id and me.name == reference:
            return me.id
        detail = "Only an owner or admin can look a key up by its name. Give its id (gk_…)."
        raise Forbidden({**refusal.problem, "detail": detail}) from None
    named = [key for key in keys if key.name == reference and project in (None, key.project)]
    if len(named) > 1:
        choices = ", ".join(f"{key.id} in {key.project}" for key in named)
        raise BadUsage(f"{len(named)} keys are named {reference!r}. Give the id of one: {choices}.")
    if not named:
        detail = redacted(f"There is no key named {reference!r}{f' in {project}' if project else ''}.")
        raise NotFound({"title": "Not found", "status": 404, "code": "not_found", "detail": detail})
    return named[0].id


@app.command("list")
def list_keys(project: ProjectSlug = None, as_json: AsJson = False) -> None:
    """List the keys. This is what `kuiper keys` alone does."""
    with connected(as_json) as kuiper:
        keys = [key for key in kuiper.collect(routes.keys()).data if project in (None, key.project)]
    if as_json:
        print_json(Page(keys, None).raw)
    elif keys:
        print_table(
            ["Id", "Name", "Project", "Created", "Last used"],
            [[k.id, k.name, k.project, when(k.created_at), when(k.last_used_at) or "never"] for k in keys],
        )
    else:
        remark("No keys. Make one with: kuiper keys create NAME -p PROJECT")


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="What people will call it.")],
    project: Annotated[
        str, typer.Option("--project", "-p", parser=project_slug, metavar="SLUG", help="Its project.")
    ],
    as_json: AsJson = False,
) -> None:
    """Create a key, and print its secret, alone on standard output. It is never shown again."""
    with connected(as_json) as kuiper:
        key = kuiper.send(routes.create_key(project=project, name=name))
    if as_json:
        print_json(key.raw)
    else:
        remark(f"Created the key {key.name} ({key.id}) in {key.project}. Its secret is shown only this once:")
        say(key.secret)


@app.command()
def rm(
    key: Annotated[str, typer.Argument(help="Its id, name or secret.")],
    project: ProjectSlug = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Delete a key and its budgets, and release its sessions. Its charges stay."""
    with connected(as_json) as kuiper:
        key_id = find_key_id(kuiper, key.strip(), project)
        confirm(f"Delete the key {key_id} and release its sessions?", yes=yes)
        kuiper.send(routes.delete_key(key_id))
    report(as_json, {"id": key_id, "deleted": True}, f"Deleted the key {key_id}.")
