"""What each feature is compared with. Each gives a job, and how many times over the input would need it.

The networks have random weights and both cores, and are timed once loaded, on decoded pictures.
"""

import subprocess
import sys
from collections.abc import Callable

Share = tuple[Callable[[], object], float]


def typer_help(_: int) -> Share:
    empty = "import typer; typer.run(lambda: None)"
    return lambda: subprocess.run([sys.executable, "-c", empty, "--help"], capture_output=True, check=True), 1


def pandas_copy(ending: str, results: Callable[[str], object]) -> Callable[[int], Share]:
    """Only the reading of the input and the writing of the finished result."""

    def share(size: int) -> Share:
        import pandas as pd

        results(f"cohort-{size}.{ending}").write("result.csv")
        result = pd.read_csv("result.csv", low_memory=False)
        read, write = (pd.read_csv, result.to_csv) if ending == "csv" else (pd.read_excel, result.to_excel)
        return lambda: (read(f"cohort-{size}.{ending}"), write(f"result.{ending}")), 1

    return share


def catboost(fits: int) -> Callable[[int], Share]:
    def share(size: int) -> Share:
        import pandas as pd
        from catboost import CatBoostClassifier

        table = pd.get_dummies(pd.read_csv(f"cohort-{size}.csv").drop(columns="patient_id"))
        outcome = table.pop("malignant")
        return lambda: CatBoostClassifier(verbose=False, allow_writing_files=False).fit(table, outcome), fits

    return share


def resampled_auc(size: int) -> Share:
    import pandas as pd
    from sklearn.metrics import roc_auc_score
    from sklearn.utils import resample

    columns = pd.read_csv(f"cohort-{size}.csv")[["malignant", "cad_score"]].to_numpy().T
    return lambda: roc_auc_score(*resample(*columns)), 1000


def resnet(passes_an_image: int) -> Callable[[int], Share]:
    def share(size: int) -> Share:
        import torch
        import torchvision

        network, picture = torchvision.models.resnet101().eval(), torch.rand(1, 3, 224, 224)
        return torch.inference_mode()(lambda: network(picture)), passes_an_image * size

    return share


def faster_rcnn(fields: int) -> Share:
    import torch
    from torchvision.io import decode_image
    from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_fpn

    network = fasterrcnn_mobilenet_v3_large_fpn(weights_backbone=None, num_classes=2).eval()
    field = decode_image(f"slide-{fields}/images/field-0001.jpg") / 255
    return torch.inference_mode()(lambda: network([field])), fields


def fna_net(fields: int) -> Share:
    """A lower bound: only VGG19's encoder, on the 300 patches of each field."""
    import torch
    import torchvision

    encoder, patches = torchvision.models.vgg19().features.eval(), torch.rand(4, 3, 256, 256)
    return torch.inference_mode()(lambda: encoder(patches)), fields * 300 / len(patches)


def slide_by_slide(fields: int) -> Share:
    """The two draws of 10,000 slides, as the paper describes them."""
    import numpy as np

    random, patients = np.random.default_rng(0), np.array_split(np.arange(fields), fields // 7)

    def draw() -> None:
        for _ in range(200):
            random.choice(
                np.concatenate([patients[each] for each in random.integers(len(patients), size=len(patients))]), 41
            )

    return draw, 100
