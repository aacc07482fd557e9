"""`reidplus gallery`."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import Device, Json

if TYPE_CHECKING:
    from ..gallery.records import Listing
    from ..gallery.store import Store

app = typer.Typer(no_args_is_help=True, help="Look at and change a gallery.\n\nExample: reidplus gallery list home.db")

Address = Annotated[str, typer.Argument(metavar="GALLERY", help="A SQLite file or a postgresql:// URL.")]
Who = Annotated[str, typer.Argument(help="An id or a name.")]
Cls = Annotated[str, typer.Option("--class", help="The detector's name for what the photos show.")]
Model = Annotated[str, typer.Option(help="The ReID model that the tracker uses, or the tracker's YAML file.")]
Detector = Annotated[str | None, typer.Option(help="A detector, such as yolo11n.pt, if the photos aren't crops.")]


@app.command()
def enroll(
    address: Address,
    folder: Annotated[Path, typer.Argument(help="It has a folder of photos for each name.")],
    name: Annotated[str | None, typer.Option(help="The folder, or file, is of this one name.")] = None,
    cls: Cls = "person",
    model: Model = "auto",
    detector: Detector = None,
    device: Device = None,
    thumbnails: Annotated[bool, typer.Option(help="Store a small picture of each name.")] = True,
) -> None:
    """Teach the gallery names from photos.

    Example: reidplus gallery enroll home.db cats --class cat --detector yolo11n.pt
    """
    from ..common.progress import progress
    from ..gallery.api import Gallery
    from ..gallery.photos import folders_by_name

    sources, failures = {name: folder} if name else folders_by_name(folder), []
    with Gallery(address, _model(model), detector=detector, device=device, thumbnails=thumbnails) as gallery:
        lines = []
        for own, photos in progress(sources.items(), "Enrolling"):
            try:
                done = gallery.enroll(own, photos, cls)
            except ValueError as error:
                failures.append(str(error))
            else:
                lines.append(f"{own}: id {done.id}, {done.added} photos added, {len(done.skipped)} skipped")
    typer.echo("\n".join(lines), nl=bool(lines))
    if failures:
        raise ValueError(" ".join(dict.fromkeys(failures)))


@app.command("list")
def list_identities(address: Address, as_json: Json = False) -> None:
    """List the identities. A name in brackets is one that the tracker recognised.

    Example: reidplus gallery list home.db
    """
    from ..gallery import editing

    with _opened(address) as store:
        _print([_fields(listing) for listing in editing.listings(store)], as_json)


@app.command("name")
def name_identity(address: Address, who: Who, name: str) -> None:
    """Name or rename an identity.

    Example: reidplus gallery name home.db 7 Miso
    """
    from ..gallery import editing

    with _opened(address) as store:
        typer.echo(f"id {editing.rename(store, who, name)} is now {name}")


@app.command()
def merge(address: Address, who: Who, into: Who) -> None:
    """Make two identities one, under the second's id. This can't be undone.

    Example: reidplus gallery merge home.db 12 Miso
    """
    from ..gallery import editing

    with _opened(address) as store:
        typer.echo("id {} is now part of id {}".format(*editing.merge(store, who, into)))


@app.command()
def forget(address: Address, whom: Annotated[list[str], typer.Argument(help="Ids or names.")]) -> None:
    """Delete identities for good, with their vectors, thumbnails and sightings, and all that were recognised as them.

    Example: reidplus gallery forget home.db 12 Miso
    """
    from ..gallery import editing

    with _opened(address) as store:
        typer.echo(f"Deleted ids: {', '.join(map(str, editing.forget(store, whom)))}")


@app.command()
def search(
    address: Address,
    photo: Path,
    cls: Cls = "person",
    model: Model = "auto",
    detector: Detector = None,
    top: Annotated[int, typer.Option(min=1, max=10_000, help="How many to list.")] = 5,
    as_json: Json = False,
) -> None:
    """List the identities that are most like a photo.

    Example: reidplus gallery search home.db visitor.jpg --detector yolo11n.pt
    """
    from ..gallery import editing
    from ..gallery.api import Gallery

    with _opened(address) as store, Gallery(address, _model(model), detector=detector) as gallery:
        hits, known = gallery.search(photo, cls, top), {listing.id: listing for listing in editing.listings(store)}
        _print([_fields(known[id]) | {"similarity": round(cosine, 3)} for id, cosine in hits if id in known], as_json)


@app.command()
def export(
    address: Address, output: Annotated[Path | None, typer.Option(help="A CSV file. [default: standard output]")] = None
) -> None:
    """Write the sightings as CSV.

    Example: reidplus gallery export home.db --output sightings.csv
    """
    from ..gallery.pages import write_sightings

    with _opened(address) as store:
        if output is None:
            write_sightings(store, sys.stdout)
            return
        with _ending_in(output, ".csv").open("w", encoding="utf-8-sig", newline="") as file:  # the BOM is for Excel
            typer.echo(f"Wrote {write_sightings(store, file)} sightings to {output}")


@app.command()
def report(
    address: Address,
    output: Annotated[Path, typer.Option(help="The HTML file.")] = Path("gallery.html"),
    most: Annotated[int, typer.Option(min=1, help="Most identities on the page: the named, then the latest.")] = 2000,
) -> None:
    """Write one page with each identity's thumbnail, name and timeline per camera.

    Example: reidplus gallery report home.db --output gallery.html
    """
    from ..gallery.pages import page

    with _opened(address) as store:
        _ending_in(output, ".html").write_text(page(store, most), encoding="utf-8")
    typer.echo(f"Wrote {output}")


@contextmanager
def _opened(address: str) -> Iterator["Store"]:
    from ..gallery.store import Store

    store = Store(address, create=False)
    with closing(store.database):
        yield store


def _model(text: str) -> Any:
    from ..plugin.specs import model_of_tracker

    return model_of_tracker(text) if text.lower().endswith((".yaml", ".yml")) else text


def _ending_in(path: Path, suffix: str) -> Path:
    """So that a slip can't overwrite the gallery itself."""
    if path.suffix.lower() != suffix:
        raise ValueError(f"The output {path} must end in {suffix}.")
    return path


def _fields(listing: "Listing") -> dict[str, Any]:
    from ..gallery.pages import local_time

    times = {key: local_time(getattr(listing, key)) or None for key in ("first_seen", "last_seen")}
    return {"class" if key == "cls" else key: value for key, value in (listing._asdict() | times).items()}


def _print(rows: list[dict[str, Any]], as_json: bool) -> None:
    from ..common.tables import ascii_table

    if as_json or not rows:
        typer.echo(json.dumps(rows, indent=1) if as_json else "No identities.")
        return
    for row in rows:
        row["name"] = f"[{row['name']}]" if row.pop("recognised") else row["name"]
    typer.echo(ascii_table(list(rows[0]), [["" if v is None else str(v) for v in row.values()] for row in rows], 5))
