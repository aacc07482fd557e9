"""`reidplus doctor`."""

from typing import Annotated

import typer


def doctor(
    tracker: Annotated[str, typer.Option(help="The tracker's YAML file.")] = "botsort_reidplus.yaml",
    model: Annotated[str | None, typer.Option(help="An encoder (ReID model) to check, not the file's.")] = None,
    device: Annotated[str | None, typer.Option(help="Such as cpu or cuda:0. [default: the best there is]")] = None,
) -> None:
    """Check the installation, the settings and the ReID model, and name the fix for each problem.

    Example: reidplus doctor --tracker shop.yaml
    """
    from ..diagnosis import examine

    findings = list(examine(tracker, model, device))
    for finding in findings:
        typer.echo(f"{'PROBLEM' if finding.fix else 'ok':8}{finding.subject:23}{finding.state}")
        if finding.fix:
            typer.echo(f"{'':8}{'fix':23}{finding.fix}")
    raise typer.Exit(any(finding.fix for finding in findings))
