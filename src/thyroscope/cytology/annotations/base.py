"""Labels in one form, whatever tool drew them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from thyroscope.cytology.boxes import Boxes, areas, as_boxes, clipped
from thyroscope.io.errors import InputError
from thyroscope.io.values import fold, is_blank

GROUP_COLUMNS = ("patient_id", "group")
UNCLASSIFIED = "unclassified"


class Annotations:
    """A format's reader fills this in."""

    def __init__(self, images: Sequence[Path]) -> None:
        self.images = list(images)
        """Those that were labelled, with clusters or without."""
        self._folder = images[0].parent
        self.groups: dict[Path, str] = {}
        self.split_by = "image"
        self.masks: dict[Path, Path] = {}
        self.sizes_px: dict[Path, tuple[int, int]] = {}
        """Where the labels state the size of the picture that they were drawn on."""
        self._boxes: dict[str, dict[Path, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
        self._named: dict[str, list[Path]] = defaultdict(list)
        for path in images:
            self._named[fold(path.name)].append(path)
            self._named[fold(path.stem)].append(path)

    def image(self, name: str) -> Path:
        """The picture that a path, a file's name or its stem stands for."""
        name = PureWindowsPath(name).name
        fitting = self._named.get(fold(name), [])
        fitting = [path for path in fitting if path.name == name] or fitting
        if not fitting:
            raise InputError(f"there is no picture {name!r} in {self._folder}. Correct the name.")
        if len(fitting) > 1:
            raise InputError(f"{name!r} could be {fitting[0].name} or {fitting[1].name}. Rename one.")
        return fitting[0]

    def add(self, image: Path, box: Sequence[float], label_class: str = "") -> None:
        if box[2] <= box[0] or box[3] <= box[1]:
            raise InputError("the box is empty. xmax and ymax are its far corner, not its width and height.")
        if list(box) not in (known := self._boxes[fold(label_class) or UNCLASSIFIED][image]):
            known.append(list(box))

    def assign(self, image: Path, column: str, group: str) -> None:
        if is_blank(group):
            raise InputError(f"{column} is blank. Fill it in, so that no patient is on both sides of the split.")
        if self.groups.setdefault(image, fold(group)) != fold(group):
            raise InputError(f"{image.name} was given another {column} earlier. Correct one.")
        self.split_by = column

    def check_fit(self, image: Path, size_px: tuple[int, int], boxes: Boxes) -> None:
        if (drawn_on := self.sizes_px.get(image, size_px)) != size_px:
            raise InputError(
                "{}: the upright picture is {} x {} pixels, and its labels were drawn on {} x {}. "
                "Label it as it is shown, at full size.".format(image, *size_px, *drawn_on)
            )
        if (areas(clipped(boxes, size_px)) < areas(boxes) / 2).any():
            raise InputError(
                f"a box lies outside {image.name}, which is {size_px[0]} x {size_px[1]} pixels. "
                "Give boxes in the pixels of the upright picture."
            )

    def boxes(self, label_classes: Sequence[str]) -> dict[Path, Boxes]:
        """In each picture's own pixels. Labels of several classes need a choice of which are clusters."""
        chosen, offered = {fold(name) for name in label_classes}, ", ".join(sorted(self._boxes))
        if not chosen and len(self._boxes) > 1:
            raise InputError(f"the labels have several classes ({offered}). Name the clusters' with --label-class.")
        if unknown := chosen - self._boxes.keys():
            raise InputError(f"no label has the class {min(unknown)!r}. The classes are: {offered or 'none'}.")
        classes = [self._boxes[name] for name in sorted(chosen or self._boxes)]
        return {image: as_boxes([box for each in classes for box in each[image]]) for image in self.images}
