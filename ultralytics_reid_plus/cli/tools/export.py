"""`reidplus export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    model: Annotated[str, typer.Argument(help="The encoder: a file, folder, catalog name, timm:, hf:// or auto.")],
    output: Annotated[Path | None, typer.Option(help="The file to write. [default: the model's name, .onnx]")] = None,
    batch: Annotated[int | None, typer.Option(min=1, help="Fix the batch size. [default: dynamic]")] = None,
    fp16: Annotated[bool, typer.Option("--fp16", help="Half-precision weights and input.")] = False,
    input_size: Annotated[tuple[int, int] | None, typer.Option(help="Height and width, if not the model's.")] = None,
) -> None:
    """Write a ReID model as ONNX, with its preprocessing in the metadata, and check it against the source.

    Example: reidplus export osnet_x1_0.pth --fp16 --batch 16
    """
    from ...appearance.models.export import export as write
    from ...common.settings import read_choice

    output = output or Path(Path(model.rpartition(":")[2]).stem + ".onnx")
    preprocessing, cosine = write(read_choice(model, {"input_size": input_size}), output, batch, fp16)
    typer.echo(f"Wrote {output}: batch {batch or 'dynamic'}, {'FP16' if fp16 else 'FP32'}, {preprocessing}.")
    typer.echo(f"Lowest cosine to the source, on six sample people: {cosine:.5f}")
