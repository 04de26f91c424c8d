"""Whether two of a nodule's slides are one piece of glass, whose clusters must not add up."""

from dataclasses import dataclass
from pathlib import Path

from thyroscope.cytology.boxes import as_boxes, overlaps
from thyroscope.cytology.detection import Detector, ExaminedField
from thyroscope.cytology.fields import Source, read_field
from thyroscope.cytology.findings import Screening
from thyroscope.cytology.repeats import group_sightings
from thyroscope.io.batches import in_parallel

_FIELDS_COMPARED = 8


@dataclass(frozen=True)
class Sample:
    """The fields with a slide's best finds, and for each of their detections, whether it is one of those finds."""

    fields: list[ExaminedField]
    is_find: list[list[bool]]

    @classmethod
    def of(cls, screening: Screening, images: Path, detector: Detector) -> Sample:
        finds = [*screening.clusters, *screening.candidates]
        names = list(dict.fromkeys(each.field for each in finds))[:_FIELDS_COMPARED]
        reduction = detector.reduction(screening.slides[0].microns_per_pixel)

        def examine(name: str) -> ExaminedField:
            return detector.examine(read_field(Source(images / name), reduction=reduction))

        fields = list(in_parallel(examine, names))
        is_find: list[list[bool]] = []
        for name, field in zip(names, fields, strict=True):  # dirt on the optics shows on every slide
            boxes = as_boxes([each.box for each in finds if each.field == name])
            is_find.append([bool(each.any()) for each in overlaps(field.frame.to_file(field.clusters.boxes), boxes)])
        return cls(fields, is_find)

    def shares_a_cluster_with(self, other: Sample) -> bool:
        fields, is_find, own = self.fields + other.fields, self.is_find + other.is_find, len(self.fields)
        return bool({each.digest for each in self.fields} & {each.digest for each in other.fields}) or any(
            len({field < own for field, cluster in group if is_find[field][cluster]}) == 2
            for group in group_sightings(fields, {})
        )
