"""`reidplus gallery`."""

import io
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import Device, Json

if TYPE_CHECKING:
    from ..gallery.api import Gallery
    from ..gallery.store.records import Listing

app = typer.Typer(no_args_is_help=True, help="Look at and change a gallery.\n\nExample: reidplus gallery list home.db")

LISTED = 50  # items that a note names

Address = Annotated[str, typer.Argument(metavar="GALLERY", help="A SQLite file or a postgresql:// URL.")]
Visit = Annotated[str, typer.Argument(help="An id, a name, or a visit such as v12.")]
Frame = Annotated[int | None, typer.Option(min=1, help="The first frame that changes its id.")]
Video = Annotated[str | None, typer.Option(help="The video that the frame is of.")]
Cls = Annotated[str, typer.Option("--class", help="The detector's name for what the photos show.")]
Model = Annotated[str, typer.Option(help="The encoder (ReID model), or the tracker's YAML. auto is the gallery's own.")]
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
    from ..gallery.photos import folders_by_name

    sources, failures = {name: folder} if name else folders_by_name(folder), []
    with _opened(address, model, create=True, detector=detector, device=device, thumbnails=thumbnails) as gallery:
        lines = []
        for own, photos in progress(sources.items(), "Enrolling"):
            try:
                done = gallery.enroll(own, photos, cls)
            except ValueError as error:
                failures.append(str(error))
            else:
                lines.append(f"{own}: id {done.id}, {done.added} photos added, {len(done.skipped)} skipped")
        lines += map(str, gallery.check(cls) if lines else ())
    typer.echo("\n".join(lines), nl=bool(lines))
    if failures:
        raise ValueError(" ".join(dict.fromkeys(failures)))


@app.command("list")
def list_identities(address: Address, as_json: Json = False) -> None:
    """List the identities, each with the file and time of its latest sighting in a recording.

    Example: reidplus gallery list home.db
    """
    with _opened(address) as gallery:
        _print([_fields(listing) for listing in gallery.identities()], as_json)


@app.command("name")
def name_identity(address: Address, who: Visit, name: str) -> None:
    """Name or rename an identity or a visit. A name that exists gains it, and learns from it.

    Example: reidplus gallery name home.db 7 Miso
    """
    _correct(address, "name", who, name)


@app.command()
def reject(
    address: Address, who: Visit, name: Annotated[str | None, typer.Argument(help="[default: its name]")] = None
) -> None:
    """Say that a visit was not of a name, which then holds for later visits like it.

    Example: reidplus gallery reject home.db v12 Miso
    """
    _correct(address, "reject", who, *filter(None, [name]))


@app.command()
def corrections(address: Address) -> None:
    """List the corrections, each with the number that 'undo' takes.

    Example: reidplus gallery corrections home.db
    """
    _correct(address, "list")


@app.command()
def undo(address: Address, number: Annotated[int | None, typer.Argument(help="[default: the latest]")] = None) -> None:
    """Take back a correction.

    Example: reidplus gallery undo home.db
    """
    _correct(address, "undo", *([] if number is None else [str(number)]))


@app.command()
def merge(address: Address, who: Visit, into: Visit) -> None:
    """Make two identities one, under the second's id.

    Example: reidplus gallery merge home.db 12 Miso
    """
    _correct(address, "merge", who, into)


@app.command()
def split(address: Address, who: Visit, frame: Frame = None, file: Video = None) -> None:
    """Give an identity's visits a new id, from a frame or from a visit on.

    Example: reidplus gallery split home.db v27
    """
    _correct(address, "split", who, frame=frame, file=file)


@app.command()
def differ(address: Address, who: Visit, other: Visit) -> None:
    """Say that two identities are two objects, so that they are not asked about again.

    Example: reidplus gallery differ home.db 12 7
    """
    _correct(address, "differ", who, other)


@app.command()
def swap(address: Address, who: Visit, other: Visit, frame: Frame = None, file: Video = None) -> None:
    """Exchange two identities' visits, from a frame or from a visit on.

    Example: reidplus gallery swap home.db 3 5 --frame 410
    """
    _correct(address, "swap", who, other, frame=frame, file=file)


@app.command()
def drop(address: Address, whom: Annotated[list[str], typer.Argument(help="Ids, names or visits.")]) -> None:
    """Leave identities or visits out of all lists and matching. Unlike 'forget', it can be undone.

    Example: reidplus gallery drop home.db 7 v12
    """
    _correct(address, "drop", *whom)


@app.command()
def forget(address: Address, whom: Annotated[list[str], typer.Argument(help="Ids or names.")]) -> None:
    """Delete identities for good, with their vectors, pictures, sightings and what was taught by them.

    Example: reidplus gallery forget home.db 12 Miso
    """
    with _opened(address) as gallery:
        typer.echo(f"Deleted ids: {', '.join(map(str, gallery.forget(*whom)))}")


@app.command()
def search(
    address: Address,
    photo: Path,
    cls: Annotated[str | None, typer.Option("--class", help="[default: person, or the gallery's own]")] = None,
    model: Model = "auto",
    detector: Detector = None,
    top: Annotated[int, typer.Option(min=1, max=10_000, help="How many to list.")] = 5,
    camera: Annotated[str | None, typer.Option(help="The camera that took the photo. [default: the likeliest]")] = None,
    as_json: Json = False,
) -> None:
    """List the identities that are most like a photo, and say whether the best is a match.

    Example: reidplus gallery search home.db visitor.jpg --detector yolo11n.pt
    """
    with _opened(address, model, detector=detector) as gallery:
        hits, known = gallery.search(photo, cls, top, camera=camera), {one.id: one for one in gallery.identities()}
    rows = []
    for id, _, cosine, match, seen in (hit for hit in hits if hit.id in known):
        listing = known[id]._replace(file=seen.file, second=seen.first_second) if seen else known[id]
        rows.append(_fields(listing) | {"similarity": round(cosine, 3), "match": match})
    _print(rows, as_json)
    if hits and not as_json:
        typer.echo(f"The best hit, id {hits[0].id}, is {'a' if hits[0].match else 'not a'} match.")


@app.command()
def export(
    address: Address,
    output: Annotated[Path | None, typer.Option(help="A CSV file. [default: standard output]")] = None,
    tables: Annotated[Path | None, typer.Option(help="A folder for identities.csv, hours.csv and moves.csv.")] = None,
    since: Annotated[str | None, typer.Option(help="The first day, such as 2026-03-01, or a time.")] = None,
    until: Annotated[str | None, typer.Option(help="The last day, which is included, or a time.")] = None,
) -> None:
    """Write the sightings as CSV, or the totals by identity, by hour and by move.

    Example: reidplus gallery export home.db --tables march --since 2026-03-01 --until 2026-03-31
    """
    if isinstance(sys.stdout, io.TextIOWrapper) and not output:  # on Windows a pipe would get the local code page
        sys.stdout.reconfigure(encoding="utf-8")
    with _opened(address) as gallery:
        if output:
            typer.echo(f"Wrote {gallery.export(output, since, until)} sightings to {output}")
        if tables:
            typer.echo(f"Wrote the tables of {gallery.export_tables(tables, since, until)} identities to {tables}")
        if not output and not tables:
            gallery.export(sys.stdout, since, until)


@app.command()
def report(
    address: Address,
    output: Annotated[Path, typer.Option(help="The HTML file.")] = Path("gallery.html"),
    most: Annotated[int, typer.Option(min=1, help="Most identities on the page: the named, then the latest.")] = 2000,
) -> None:
    """Write one page with pictures of each visit, grouped by likeness, and the commands that name them.

    Example: reidplus gallery report home.db --output gallery.html
    """
    with _opened(address) as gallery:
        gallery.report(output, most)
    typer.echo(f"Wrote {output}")


@app.command()
def backup(address: Address, output: Annotated[Path, typer.Argument(help="A new SQLite file.")]) -> None:
    """Copy the gallery whole, also while trackers run. The copy is a gallery itself.

    Example: reidplus gallery backup home.db backups/home-march.db
    """
    with _opened(address) as gallery:
        gallery.backup(output)
    typer.echo(f"Wrote {output}")


@app.command()
def reencode(
    address: Address,
    output: Annotated[Path, typer.Argument(help="A new SQLite file.")],
    model: Annotated[str, typer.Option(help="The new encoder (ReID model), or the tracker's YAML.")],
    cls: Annotated[
        list[str] | None, typer.Option("--class", help="A class whose kind gets the new model. [default: all]")
    ] = None,
    device: Device = None,
) -> None:
    """Make a gallery for another encoder from the stored pictures, with the names, visits and corrections.

    Example: reidplus gallery reencode pets.db new.db --model cats.onnx
    """
    from ..common.settings import read_settings
    from ..gallery import reencode
    from ..plugin.specs import gallery_keys

    keys = gallery_keys(model) if _is_yaml(model) else {"model": model}
    settings = read_settings(keys | {"gallery": address, "device": device})
    done = reencode.reencode(address, output.expanduser(), settings, cls or [])
    typer.echo(f"Wrote {output}, with {done.identities} identities and {done.visits} visits encoded anew.")
    notes = {
        "These visits had no picture. They are kept, but teach nothing": [f"v{n}" for n in done.unpictured_visits],
        "These ids had no picture. They are kept, but won't be recognised": list(map(str, done.unpictured_ids)),
        "These names had no picture, and won't be recognised until you teach them again": done.unpictured_names,
        "Just one enrolled photo of these names had a picture, so enrol the others again": done.thinned_names,
    }
    for note, items in notes.items():
        if items:
            more = f", and {len(items) - LISTED} more" if len(items) > LISTED else ""
            typer.echo(f"{note}: {', '.join(items[:LISTED])}{more}.")


def _correct(address: str, verb: str, *words: str, frame: int | None = None, file: str | None = None) -> None:
    from ..corrections.commands import parse

    command = parse(verb, words, frame, file)
    with _opened(address) as gallery:
        typer.echo("\n".join(gallery.correct(command)))


def _is_yaml(model: str) -> bool:
    return model.lower().endswith((".yaml", ".yml"))


def _opened(address: str, model: str = "auto", create: bool = False, **options: Any) -> "Gallery":
    from ..gallery.api import Gallery

    if not _is_yaml(model):
        return Gallery(address, model, create=create, **options)
    from ..plugin.specs import gallery_keys

    return Gallery(address, **gallery_keys(model), create=create, **options)


def _fields(listing: "Listing") -> dict[str, Any]:
    from ..results.pages import local_time

    times = {key: local_time(getattr(listing, key)) or None for key in ("first_seen", "last_seen")}
    return {"class" if key == "cls" else key: value for key, value in (listing._asdict() | times).items()}


def _print(rows: list[dict[str, Any]], as_json: bool) -> None:
    from ..formats.recording import clock_text
    from ..formats.tables import ascii_table

    if as_json or not rows:
        typer.echo(json.dumps(rows, indent=1) if as_json else "No identities.")
        return
    for row in rows:
        row["name"] = f"[{row['name']}]" if row.pop("recognised") else row["name"]
        row["at"] = None if (second := row.pop("second")) is None else clock_text(second)
    typer.echo(ascii_table(list(rows[0]), [["" if v is None else str(v) for v in row.values()] for row in rows], 5))
