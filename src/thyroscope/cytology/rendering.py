"""Draws one simulated field of an unstained smear.

Unstained cells barely absorb light. They show as the bright and dark rims that slight defocus makes of their
optical thickness, so everything is drawn as thickness, and only blood and colloid add a tint.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from thyroscope.cytology.boxes import Boxes, as_boxes
from thyroscope.io.pictures import Pixels

Layer = NDArray[Any]

FIELD_PX = (2592, 1944)
MICRONS_PER_PIXEL = 0.35
MIN_CLUSTER_CELLS = 10
MAX_CLUSTERS_A_FIELD = 20

ENLARGEMENT = 2  # the optics resolve no more than this, so drawing at half size loses nothing
_WIDTH, _HEIGHT = (side // ENLARGEMENT for side in FIELD_PX)
_PX_A_MICRON = 1 / (MICRONS_PER_PIXEL * ENLARGEMENT)
_HEX_STEPS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1))


@dataclass(frozen=True)
class SlideLook:
    """What stays the same across one slide: the patient's cells, the aspirate and the microscope's set-up."""

    cell_px: float
    blood: float
    colloid: float
    contrast: float
    blur_px: float
    noise: float
    lamp_rgb: tuple[float, ...]
    vignette: float
    light_centre: tuple[float, ...]

    @classmethod
    def draw(cls, random: np.random.Generator) -> Self:
        return cls(
            cell_px=random.uniform(9.3, 10.8) * _PX_A_MICRON,
            blood=math.exp(random.uniform(-2.5, 0)),
            colloid=random.uniform(0, 1),
            contrast=random.uniform(0.6, 1.3),
            blur_px=random.uniform(0.6, 1.3),
            noise=random.uniform(1, 3.5),
            lamp_rgb=tuple(random.uniform(160, 215) * random.uniform(0.92, 1.04, 3)),
            vignette=random.uniform(0.1, 0.5),
            light_centre=tuple(random.uniform(0.3, 0.7, 2)),
        )


def render_field(look: SlideLook, clusters: int, random: np.random.Generator) -> tuple[Pixels, Boxes]:
    """A field with exactly `clusters` countable clusters, each wholly inside it, and their boxes."""
    scene = Scene(look, random)
    boxes = [scene.add_group(cells) for cells in sorted(cluster_sizes(clusters, random), reverse=True)]
    scene.add_surroundings()
    return photograph(look, scene.specimen(), random), as_boxes(boxes) * ENLARGEMENT


def cluster_sizes(clusters: int, random: np.random.Generator) -> Layer:
    """In cells."""
    return np.asarray(np.clip(MIN_CLUSTER_CELLS + random.exponential(11, clusters), 0, 50).astype(int))


def photograph(look: SlideLook, specimen: Sequence[Layer], random: np.random.Generator) -> Pixels:
    """Through the microscope's light, optics and camera."""
    shade, blood, colloid = specimen
    x = np.linspace(0, 1, _WIDTH, dtype=np.float32) - np.float32(look.light_centre[0])
    y = np.linspace(0, 1, _HEIGHT, dtype=np.float32) - np.float32(look.light_centre[1])
    shade = shade * (1 - look.vignette * (x**2 + y[:, None] ** 2))
    channels = [
        float(lamp) * shade * (1 - by_blood * blood - by_colloid * colloid)
        for lamp, by_blood, by_colloid in zip(look.lamp_rgb, (0.03, 0.11, 0.18), (0.01, 0.03, 0.09), strict=True)
    ]
    light = cv2.GaussianBlur(cv2.merge(channels), (0, 0), look.blur_px * random.uniform(0.85, 1.2))
    light += look.noise * random.standard_normal(light.shape, np.float32)
    return np.asarray(cv2.resize(np.clip(light, 0, 255).astype(np.uint8), FIELD_PX, interpolation=cv2.INTER_CUBIC))


class Scene:
    """One field's worth of slide, drawn at `1 / ENLARGEMENT` of the camera's size."""

    def __init__(self, look: SlideLook, random: np.random.Generator) -> None:
        self.look, self.random = look, random
        self.cells, self.blood, self.colloid, self.shadow = np.zeros((4, _HEIGHT, _WIDTH), np.float32)
        self.occupied: list[tuple[Layer, float]] = []

    def add_group(self, count: int, centre: Layer | None = None) -> Layer:
        """Cohesive follicular cells, in a honeycomb. Returns their box."""
        spacing = self.look.cell_px * self.random.uniform(0.95, 1.05)
        points = self._honeycomb(count) * spacing + self.random.normal(0, 0.08 * spacing, (count, 2))
        radius = float(np.hypot(*points.T).max()) + spacing
        centre = self._clear_spot(radius) if centre is None else centre
        self.occupied.append((centre, radius))
        points += centre
        thickness = self.random.uniform(0.7, 1.2)
        for point in points:
            self._disc(self.cells, point, 0.66 * spacing, 0.55 * thickness)
        for point in points:
            nucleus = thickness * self.random.uniform(0.9, 1.3)
            self._disc(self.cells, point, spacing * self.random.uniform(0.3, 0.38), nucleus)
        return np.concatenate([points.min(axis=0) - 0.66 * spacing, points.max(axis=0) + 0.66 * spacing])

    def add_loose_cells(self) -> None:
        """Lymphocytes, some in crowds that do not cohere, and foamy macrophages."""
        points = self._anywhere(self.random.poisson(25))
        for centre in self._anywhere(self.random.poisson(0.7)):
            points = np.vstack([points, self.random.normal(centre, 40, (self.random.integers(10, 25), 2))])
        for point in points:
            radius = self.random.uniform(3.5, 5) * _PX_A_MICRON
            if self._is_clear(point, radius):
                self._disc(self.cells, point, radius, 0.6)
                self._disc(self.cells, point, 0.75 * radius, self.random.uniform(0.9, 1.3))
        for point in self._anywhere(self.random.poisson(1.5)):
            radius = self.random.uniform(9, 20) * _PX_A_MICRON
            if self._is_clear(point, radius):
                self._disc(self.cells, point, radius, 0.6)
                for vacuole in self.random.normal(point, 0.35 * radius, (round(radius), 2)):
                    self._disc(self.cells, vacuole, self.random.uniform(1, 3), self.random.uniform(0.2, 1.1))

    def add_blood(self) -> None:
        """Red cells in streaks along the smear, and in clots as large as clusters."""
        streaks = np.exp(1.3 * self._smooth_noise(3, 8))
        points = self._anywhere(round(9000 * self.look.blood))
        density = streaks[points[:, 1].astype(int), points[:, 0].astype(int)]
        points = points[self.random.random(len(points)) < density / 4]
        radius = 3.6 * _PX_A_MICRON
        for centre in self._anywhere(self.random.poisson(1 + 2 * self.look.blood)):
            clot = self._honeycomb(int(self.random.integers(10, 60))) * 1.7 * radius
            if self._is_clear(centre, float(np.abs(clot).max())):
                points = np.vstack([points, self.random.normal(centre + clot, 1.5)])
        for point in points:
            self._disc(self.blood, point, radius, 1)
            self._disc(self.blood, point, 0.4 * radius, 0.7)

    def add_colloid(self) -> None:
        film = self._smooth_noise(9, 7) + 0.2 * self._smooth_noise(60, 45) + 2 * self.look.colloid - 2.2
        self.colloid[:] = np.clip(6 * film, 0, 1) * (1 + 0.1 * self._smooth_noise(120, 90))

    def add_bubble(self) -> None:
        centre, radius = self._anywhere(1)[0], self.random.uniform(20, 110)
        if self._is_clear(centre, radius):
            self._disc(self.shadow, centre, radius, self.random.uniform(0.7, 1.5))
            for layer in (self.cells, self.blood, self.colloid, self.shadow):
                self._disc(layer, centre, radius - self.random.uniform(4, 8), 0)

    def add_surroundings(self) -> None:
        """All that a smear holds beside its countable clusters."""
        for cells in self.random.integers(2, MIN_CLUSTER_CELLS, (self.random.poisson(4), 2)).min(axis=1)[:10]:
            self.add_group(int(cells))
        self.add_loose_cells()
        self.add_blood()
        self.add_colloid()
        for _ in range(self.random.poisson(0.4)):
            self.add_bubble()

    def specimen(self) -> tuple[Layer, Layer, Layer]:
        """The shade, blood and colloid that `photograph` takes."""
        grain = self.random.standard_normal((_HEIGHT, _WIDTH), np.float32)
        thickness = self.cells * (1 + 0.3 * grain) + 0.45 * self.blood + 0.35 * self.colloid
        rims = cv2.Laplacian(cv2.GaussianBlur(thickness, (0, 0), 1.5), cv2.CV_32F)
        shade = (1 - 2.6 * self.look.contrast * rims) * np.exp(-0.1 * self.look.contrast * self.cells - self.shadow)
        return shade, self.blood, self.colloid

    def _honeycomb(self, count: int) -> Layer:
        """`count` touching points one unit apart, grown at random around the origin."""
        taken = [(0, 0)]
        while len(taken) < count:
            # A site with several neighbours is listed several times, which keeps the group compact.
            free = [site for q, r in taken for dq, dr in _HEX_STEPS if (site := (q + dq, r + dr)) not in taken]
            taken.append(max((free[index] for index in self.random.integers(len(free), size=2)), key=free.count))
        turn = cv2.getRotationMatrix2D((0, 0), self.random.uniform(0, 360), 1)[:, :2]
        points = np.array(taken) @ [[1, 0], [0.5, math.sqrt(3) / 2]] @ turn
        return np.asarray(points - points.mean(axis=0))

    def _anywhere(self, count: int) -> Layer:
        return self.random.uniform(0, (_WIDTH, _HEIGHT), (count, 2))

    def _is_clear(self, point: Layer, radius: float) -> bool:
        return all(math.dist(point, centre) > radius + reach for centre, reach in self.occupied)

    def _clear_spot(self, radius: float) -> Layer:
        while True:
            point = self.random.uniform(radius, (_WIDTH - radius, _HEIGHT - radius))
            if self._is_clear(point, radius):
                return point

    def _disc(self, layer: Layer, centre: Layer, radius: float, value: float) -> None:
        """A slightly oval disc, placed to a sixteenth of a pixel."""
        stretch, angle = 1 + 0.12 * self.random.random(), 180 * self.random.random()
        axes = (round(16 * radius * stretch), round(16 * radius / stretch))
        cv2.ellipse(layer, (round(16 * centre[0]), round(16 * centre[1])), axes, angle, 0, 360, value, -1, shift=4)

    def _smooth_noise(self, across: int, down: int) -> Layer:
        coarse = self.random.standard_normal((down, across), np.float32)
        return cv2.resize(coarse, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_CUBIC)
