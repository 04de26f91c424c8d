"""The network's two looks at a scan: the whole of it to find the nodules, then each one close up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from thyroscope.io.pictures import Pixels, resize
from thyroscope.models.runtime import Floats
from thyroscope.ultrasound.views import GRID, Box, View, attention, close_view, standardise, whole_view

Run = Callable[[Floats], Mapping[str, Floats]]
OUTPUTS = ("outline", "evidence", "embedding", "novelty")
WORKING_SIDE_PX = 640
MAX_NODULES = 3
_FURTHER_SHARE = 0.2  # of the largest nodule's area
_DOUBT_LOGIT = 2
_MAX_DOUBTFUL_SHARE = 0.7  # of the nodule's area


@dataclass(frozen=True)
class Look:
    """The network's maps of one view."""

    view: View
    maps: Mapping[str, Floats]

    def on_scan(self, name: str, shape: tuple[int, ...], beyond: float = -20) -> Floats:
        return self.view.paste(self.maps[name], shape, beyond=beyond)

    def pooled(self, name: str, mask: Pixels) -> Floats:
        maps = self.maps[name]
        weights = cv2.resize(attention(self.view.cut(mask, 4 * GRID)), maps.shape[-2:], interpolation=cv2.INTER_AREA)
        return np.asarray((maps * weights).sum(axis=(-2, -1)) / weights.sum())


@dataclass(frozen=True)
class Found:
    mask: Pixels
    """255 inside the nodule."""
    sure: bool
    looks: tuple[Look, Look]

    @cached_property
    def logit(self) -> float:
        return float(np.mean([look.pooled("evidence", self.mask) for look in self.looks]))


def working_size(picture: Pixels) -> Pixels:
    """No larger than the network can use."""
    shrink = min(1, WORKING_SIDE_PX / max(picture.shape))
    return resize(picture, (max(round(picture.shape[1] * shrink), 1), max(round(picture.shape[0] * shrink), 1)))


@dataclass(frozen=True)
class NoduleFinder:
    run: Run
    input_px: int

    def look(self, grey: Pixels, view: View | None = None) -> Look:
        view = view or whole_view(grey.shape)
        return Look(view, self.run(standardise(view.cut(grey, self.input_px))))

    def find(self, grey: Pixels, whole: Look | None = None) -> list[Found]:
        """The nodules from the largest, or else the one place that is most like a nodule."""
        whole = whole or self.look(grey)
        first = whole.on_scan("outline", grey.shape)
        found: list[Found] = []
        faint: list[Found] = []
        for part in nodule_parts(first > min(0, float(first.max() - 1)))[:MAX_NODULES]:
            close = self.look(grey, close_view(bounding_box(part), grey.shape))
            second = close.on_scan("outline", grey.shape)
            both = np.where(second > -20, (first + 2 * second) / 3, -20)
            mask = max(nodule_parts(both > 0), key=lambda each: np.count_nonzero(each & part), default=part)
            mask = mask if (mask & part).any() else part
            if not any((mask & other.mask).any() for other in found):
                is_clear = bool(np.median(both[mask > 0]) > _DOUBT_LOGIT)
                doubtful = float(np.count_nonzero(np.abs(both) < _DOUBT_LOGIT) / np.count_nonzero(mask))
                (found if is_clear else faint).append(
                    Found(mask, is_clear and doubtful < _MAX_DOUBTFUL_SHARE, (whole, close))
                )
        return found or faint[:1]

    def in_box(self, grey: Pixels, whole: Look, box: Pixels) -> Found:
        """The nodule inside the mask `box`, or an ellipse that fills it where the network sees none of that size."""
        left, top, width, height = bounding_box(box)
        close = self.look(grey, close_view((left, top, width, height), grey.shape))
        parts = nodule_parts((close.on_scan("outline", grey.shape) > 0) & (box > 0))
        if parts and np.count_nonzero(parts[0]) > width * height / 4:
            return Found(parts[0], True, (whole, close))
        ellipse = np.zeros_like(box)
        cv2.ellipse(ellipse, ((left + (width - 1) / 2, top + (height - 1) / 2), (width, height), 0), (255,), cv2.FILLED)
        return Found(ellipse & box, False, (whole, close))

    def as_outlined(self, grey: Pixels, whole: Look, mask: Pixels) -> list[Found]:
        return [
            Found(part, True, (whole, self.look(grey, close_view(bounding_box(part), grey.shape))))
            for part in nodule_parts(mask > 127)[:MAX_NODULES]
        ]


def bounding_box(mask: Pixels) -> Box:
    left, top, width, height = cv2.boundingRect(mask)
    return left, top, width, height


def nodule_parts(inside: np.ndarray) -> list[Pixels]:
    """A mask for each sizeable connected part, without holes, from the largest."""
    contours = cv2.findContours(inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    ranked = sorted(contours, key=cv2.contourArea, reverse=True)
    return [
        np.asarray(cv2.drawContours(np.zeros(inside.shape, np.uint8), [each], 0, (255,), cv2.FILLED), np.uint8)
        for each in ranked[: 2 * MAX_NODULES]
        if cv2.contourArea(each) >= _FURTHER_SHARE * cv2.contourArea(ranked[0])
    ]
