"""Where a slide's fields go on its overview, in the pixels of the pictures."""

import math
from dataclasses import dataclass

from thyroscope.scanner.watcher import Plan
from thyroscope.visits.review import Review

_GAP = 1.03


@dataclass(frozen=True)
class Overview:
    places: dict[str, tuple[float, ...]]
    """Each field's left, top, width and height."""
    bounds: tuple[float, float, float, float]

    @classmethod
    def of(cls, review: Review, plan: Plan | None) -> Overview:
        """Pictures without a position lie in rows. A running scan's `plan` keeps room for the fields to come."""
        sizes = {name: each.size_px or (0, 0) for name, each in review.fields.items()}
        width, height = map(max, zip(*sizes.values(), strict=True))
        columns = math.ceil(math.sqrt(len(sizes)))
        places = {
            name: (
                *(each.position_px or (index % columns * width * _GAP, index // columns * height * _GAP)),
                *sizes[name],
            )
            for index, (name, each) in enumerate(review.fields.items())
        }
        boxes = [(x, y, x + across, y + down) for x, y, across, down in places.values()]
        if plan and (scale := review.screening.slides[0].microns_per_pixel):
            across, down = (1000 * side / scale for side in plan.size_mm)
            boxes.append(((width - across) / 2, (height - down) / 2, (width + across) / 2, (height + down) / 2))
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(places, (min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops)))
