"""The options by which `assess` and `cad score` tell the CAD about an image."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thyroscope.io.errors import located
from thyroscope.io.values import Quantity

if TYPE_CHECKING:
    from thyroscope.ultrasound.hints import Hints

Box = Annotated[
    str | None,
    typer.Option(help="Around the nodule, in the image's pixels.", metavar="XMIN,YMIN,XMAX,YMAX"),
]
Mask = Annotated[Path | None, typer.Option(help="Your own outline, bright inside the nodule.")]
MmPerPixel = Annotated[float | None, typer.Option(help="The scale, in place of the file's.")]
Transverse = Annotated[
    bool,
    typer.Option("--transverse", help="The view is transverse, so a shape can be suggested."),
]


def hints_of(box: str | None, mask: Path | None, mm_per_pixel: float | None, transverse: bool) -> Hints:
    from thyroscope.ultrasound.hints import Hints

    with located("--box"):
        corners = tuple(round(Quantity(0, 10**5).parse(each)) for each in box.split(",")) if box else None
    return Hints(corners, mask, mm_per_pixel, transverse)
