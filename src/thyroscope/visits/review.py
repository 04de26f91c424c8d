"""A screened slide with its operator's marks: which clusters stand, and which fields are fully reviewed."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thyroscope.cytology.boxes import Boxes, areas, as_boxes, overlaps
from thyroscope.cytology.counting import Standing
from thyroscope.cytology.findings import FieldReport, Screening
from thyroscope.io.errors import InputError
from thyroscope.visits.records import Decision, Mark, Slide

_BOX = re.compile(r"\d{1,6}(,\d{1,6}){3}")
_SAME_FROM_SHARE = 0.4  # of the smaller box
_MIN_SIDE_PX = 8
_CANDIDATES_SHOWN = 24


@dataclass(frozen=True)
class Find:
    """A detection, or a cluster that the operator drew."""

    key: str
    field: str
    box: tuple[int, ...]
    score: float | None
    standing: Standing
    """A drawn one is a candidate, or a repeat if it lies on one."""
    mark: Mark | None

    @property
    def decision(self) -> Decision | None:
        return self.mark.decision if self.mark else None


class Review:
    def __init__(self, take: str, screening: Screening, marks: dict[str, Mark]) -> None:
        self.take, self.screening, self._marks = take, screening, marks
        self.fields = {each.field: each for each in screening.fields if each.size_px}

    @classmethod
    def of(cls, slide: Slide) -> Review | None:
        return cls(slide.screened.take.id, slide.screened.screening, slide.marks) if slide.screened else None

    @cached_property
    def finds(self) -> list[Find]:
        """Best first. A mark outlasts a new screening, and takes over any detection that it lies on."""
        screening = self.screening
        ranked = {
            Standing.COUNTED: screening.clusters,
            Standing.REPEAT: screening.repeats,
            Standing.CANDIDATE: screening.candidates,
        }
        finds = [
            Find(self.key(each.field, each.box), each.field, each.box, each.score, standing, None)
            for standing, clusters in ranked.items()
            for each in clusters
        ]
        for key, mark in self._marks.items():
            if key.count("/") == 2:
                field, box = self._place(key)
                marked = Find(key, field, box, None, Standing.CANDIDATE, mark)
                free = [index for index, each in enumerate(finds) if each.field == field and not each.mark]
                same = [index for index in free if finds[index].key == key]
                same = same or [index for index in free if self._are_one(finds[index], [marked])]
                if same:
                    finds[same[0]] = Find(key, field, box, finds[same[0]].score, finds[same[0]].standing, mark)
                else:
                    finds.append(marked)
        return finds

    @cached_property
    def gallery(self) -> list[Find]:
        """Without further sightings, which are decided in their field."""
        shown = [each for each in self.finds if each.standing is Standing.COUNTED]
        others = [each for each in self.finds if each.standing is Standing.CANDIDATE]
        return shown + [each for each in others if each.mark or not self._are_one(each, shown)]

    @property
    def foremost(self) -> list[Find]:
        """The gallery without the long tail of undecided candidates, which move up as others are decided."""
        tail = [each.key for each in self.gallery if each.standing is Standing.CANDIDATE and not each.mark]
        hidden = set(tail[_CANDIDATES_SHOWN:])
        return [each for each in self.gallery if each.key not in hidden]

    @cached_property
    def confirmed(self) -> list[Find]:
        """Each cluster once, however many of its sightings were confirmed."""
        kept: list[Find] = []
        for each in self.gallery:
            if each.decision is Decision.CONFIRMED and not self._are_one(each, kept):
                kept.append(each)
        return kept

    @cached_property
    def standing_scores(self) -> list[float]:
        """The counted detections that were not rejected, and at no score, the further clusters that were confirmed."""
        counted = [
            each
            for each in self.gallery
            if each.standing is Standing.COUNTED and each.decision is not Decision.REJECTED
        ]
        added = [
            each
            for each in self.confirmed
            if each.standing is not Standing.COUNTED and not self._are_one(each, counted)
        ]
        return [each.score or 0 for each in counted] + [0.0] * len(added)

    @property
    def found_wanting(self) -> Mark | None:
        """The operator's word that the slide has no more clusters than those confirmed."""
        return self._marks.get(self.take)

    def key(self, field: str, box: tuple[int, ...] = ()) -> str:
        return "/".join(filter(None, [self.take, field, ",".join(map(str, box))]))

    def in_field(self, field: str) -> list[Find]:
        return [each for each in self.finds if each.field == field]

    def undecided(self, field: str) -> list[Find]:
        return [each for each in self.in_field(field) if not each.mark and each.standing is not Standing.CANDIDATE]

    def is_reviewed(self, field: str) -> bool:
        """Then whatever is not confirmed in it is no cluster."""
        mark = self._marks.get(self.key(field))
        return bool(mark and mark.decision is Decision.CONFIRMED and not self.undecided(field))

    def check(self, key: str) -> None:
        """That a mark can be made."""
        take, *rest = key.split("/", 2)
        if take != self.take or (rest and rest[0] not in self.fields):
            raise InputError("The slide has been scanned again since this page was drawn.")
        if len(rest) == 1 and self.undecided(rest[0]):
            raise InputError("Confirm or reject each cluster in this field first.")
        if len(rest) == 2 and key not in {each.key for each in self.finds}:
            box = np.array(parse_box(rest[1]))
            if (box[2:] - box[:2]).min() < _MIN_SIDE_PX or (box[2:] > self.fields[rest[0]].size_px).any():
                raise InputError("Draw a box around the whole cluster, inside the field.")

    def _place(self, key: str) -> tuple[str, tuple[int, ...]]:
        _, field, box = key.split("/")
        return field, parse_box(box)

    def _are_one(self, find: Find, others: list[Find]) -> bool:
        """A scan's fields are compared where they lie on the slide, and other pictures only with themselves."""
        field = self.fields[find.field]
        others = [
            each
            for each in others
            if each.field == find.field or (field.position_px and self.fields[each.field].position_px)
        ]
        own, boxes = _on_slide([find], self.fields), _on_slide(others, self.fields)
        return bool((overlaps(own, boxes)[0] > _SAME_FROM_SHARE * np.minimum(areas(own), areas(boxes))).any())


def parse_box(text: str) -> tuple[int, ...]:
    if not _BOX.fullmatch(text):
        raise InputError("A box reads xmin,ymin,xmax,ymax.")
    return tuple(map(int, text.split(",")))


def _on_slide(finds: list[Find], fields: dict[str, FieldReport]) -> Boxes:
    return as_boxes([each.box for each in finds]) + as_boxes(
        [(fields[each.field].position_px or (0, 0)) * 2 for each in finds]
    )
