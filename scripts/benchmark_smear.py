"""`smear screen` against its peers, in one run: python scripts/benchmark_smear.py WORK

thyroscope is timed as a whole process on simulated JPEG fields. The peers are timed on decoded fields, with their
networks loaded and random weights, and their time a field is multiplied up. FNA-Net's is a lower bound: VGG19's
encoder on every patch, and the trunk alone of its Faster R-CNN.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from thyroscope import simulate_smear

FIELDS = 160


def screen(*arguments: object) -> tuple[float, float]:
    """The median seconds of three runs, and the peak megabytes."""
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        command = [sys.executable, "-m", "thyroscope", "smear", "screen", "--json", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed")
        seconds.append(time.perf_counter() - started)
        if seconds[0] > 20:
            break
    return float(np.median(seconds)), usage.ru_maxrss / 1024


def peers_s_a_field(path: Path) -> dict[str, float]:
    import timm
    import torch
    import torchvision

    def timed(job: Callable[[], object], runs: int) -> float:
        seconds = []
        for _ in range(runs):
            started = time.perf_counter()
            with torch.inference_mode():
                job()
            seconds.append(time.perf_counter() - started)
        return float(np.median(seconds))

    field = torch.from_numpy(np.array(Image.open(path))).permute(2, 0, 1) / 255
    light = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_fpn(weights_backbone=None, num_classes=2).eval()
    encoder, trunk = torchvision.models.vgg19().features.eval(), timm.create_model("inception_resnet_v2").eval()
    patches = field.unfold(1, 256, 128).unfold(2, 256, 128).flatten(1, 2).transpose(0, 1)

    def paper() -> None:
        for batch in patches.split(8):
            encoder(batch)
        trunk.forward_features(torch.nn.functional.interpolate(field[None], (640, 640)))

    return {"Faster R-CNN, MobileNetV3": timed(lambda: light([field]), 15), "FNA-Net": timed(paper, 1)}


def main(work: Path) -> None:
    slides = {
        "12 clusters": (12, FIELDS),
        "160 clusters": (160, FIELDS),
        "1,600 fields, 120 clusters": (120, 10 * FIELDS),
    }
    ours = {}
    for seed, (name, (clusters, fields)) in enumerate(slides.items(), 7000):
        if not (work / str(seed)).exists():
            simulate_smear(work / str(seed), clusters=clusters, fields=fields, seed=seed)
        ours[name] = (fields, *screen(work / str(seed)))
    ours["12 clusters, with overlays"] = (FIELDS, *screen(work / "7000", "--out", work / "out"))
    peers = peers_s_a_field(work / "7000/images/field-0001.jpg")
    print({name: f"{seconds:.2f} s a field" for name, seconds in peers.items()})
    for name, (fields, seconds, megabytes) in ours.items():
        ratios = ", ".join(f"{each * fields / seconds:.1f}x {peer}" for peer, each in peers.items())
        print(f"{name}: {seconds:.2f} s, {megabytes:.0f} MB, {ratios}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
