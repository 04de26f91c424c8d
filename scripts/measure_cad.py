"""The shipped CAD's figures in docs/cad-model.md. TABLE is what cad_table.py writes, and WORK a scratch folder."""

from pathlib import Path

import pandas as pd
import typer

from thyroscope import score_images, study_card, validate_cad
from thyroscope.studies.reports import write_page
from thyroscope.ultrasound.labelled import read_labelled_images

app = typer.Typer(add_completion=False)

_BREAST = ["shape", "margin", "echogenicity", "posterior_features", "halo", "calcifications", "skin_thickening"]


@app.command()
def held_out(table: Path, work: Path) -> None:
    """`cad validate` on the groups that took no part in the shipped network's training."""
    from thyroscope.training.cad import cad_folds

    rows = [each.row for each in cad_folds(read_labelled_images(table).examples, seed=0)[0]]
    pd.read_csv(table, dtype=str).iloc[rows].to_csv(work / "held-out.csv", index=False)
    result = validate_cad(work / "held-out.csv", by=["source"])
    write_page(work / "held-out.html", "cad_validation", validation=result)
    print(*result.subgroups, *result.robustness, sep="\n")


@app.command()
def declined(data: Path) -> None:
    for name in (
        "tn3k/images",
        "ddti/images",
        "breast/images",
        "urine/images",
        "organoids/images",
        "stained-fna/images",
    ):
        scores = [row["cad_score"] for row in score_images([data / name]).rows()]
        print(f"{name}: {scores.count(None)} of {len(scores)}")


@app.command()
def chain(data: Path, work: Path) -> None:
    """On the breast lesions: images to out-of-fold scores, and those with the descriptors to GAFM and a card."""
    from thyroscope.training.cad import train_cad

    if not (scores := work / "breast-scores.csv").exists():
        print(train_cad(data / "breast/cohort.csv", work / "breast-cad", scores=scores).manifest.results)
    experiments = study_card(scores, work / "breast-study", features=[*_BREAST, "cad_score"]).experiments
    for each in experiments.supported:
        print(f"{each.name}: {each.pooled_auc}; GAFM less this: {each.below_gafm}")


if __name__ == "__main__":
    app()
