from typing import Annotated

import typer

from kuiper_client import routes
from kuiper_client.cli.connecting import connected
from kuiper_client.cli.groups import ListingGroup
from kuiper_client.cli.options import AsJson, Yes, confirm
from kuiper_client.cli.output import print_json, print_table, remark, report, when

app = typer.Typer(cls=ListingGroup, help="List, create and delete projects.")

Slug = Annotated[str, typer.Argument(help="Lower-case letters, digits, hyphens and underscores.")]


@app.command("list")
def list_projects(as_json: AsJson = False) -> None:
    """List the projects. This is what `kuiper projects` alone does."""
    with connected(as_json) as kuiper:
        projects = kuiper.collect(routes.projects())
    if as_json:
        print_json(projects.raw)
    elif projects.data:
        print_table(
            ["Slug", "Name", "Created"], [[p.slug, p.name, when(p.created_at)] for p in projects.data]
        )
    else:
        remark("No projects. An owner or admin can make one with: kuiper projects create SLUG")


@app.command()
def create(
    slug: Slug,
    name: Annotated[str | None, typer.Option(help="What people will call it, if not its slug.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a project."""
    with connected(as_json) as kuiper:
        project = kuiper.send(routes.create_project(slug.strip(), name=name))
    report(as_json, project.raw, f"Created the project {project.slug}.")


@app.command()
def rm(slug: Slug, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a project with its keys and budgets, and release its sessions. Its charges stay."""
    slug = slug.strip()
    with connected(as_json) as kuiper:
        confirm("Delete this project with its keys and budgets, and release its sessions?", yes=yes)
        kuiper.send(routes.delete_project(slug))
    report(as_json, {"slug": slug, "deleted": True}, f"Deleted the project {slug}.")
