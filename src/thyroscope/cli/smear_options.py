"""Options that several `thyroscope smear` commands take."""

from pathlib import Path
from typing import Annotated

import typer

from thyroscope.cytology.terms import Preparation

MicronsPerPixel = Annotated[float | None, typer.Option(help="The pictures' scale. It is never guessed.")]
SlidePreparation = Annotated[
    Preparation | None, typer.Option(help="How the slides were prepared.", case_sensitive=False)
]

Model = Annotated[Path | None, typer.Option(help="A smear bundle, in place of the simulated starter.")]
Labels = Annotated[Path | None, typer.Option(help="The file or folder of labels, where there are several.")]
LabelClass = Annotated[list[str] | None, typer.Option(help="The clusters' class, where the labels have several.")]
ClustersNeeded = Annotated[int, typer.Option(help="The true clusters that make a smear adequate.")]
ToleratedError = Annotated[float, typer.Option(help="The chance that a slide one cluster short is called adequate.")]
CountThreshold = Annotated[
    int | None, typer.Option(help="FNA-Net's rule instead: adequate from this plain count, whatever the area.")
]
