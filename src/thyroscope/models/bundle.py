"""A model bundle is a folder with `model.onnx`, any further networks, and `manifest.json`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Generic, TypeVar

from pydantic import Field, JsonValue

from thyroscope.io.documents import Document
from thyroscope.io.errors import InputError, reading
from thyroscope.io.files import whole_folder
from thyroscope.models.runtime import Network

WEIGHTS = "model.onnx"
MANIFEST = "manifest.json"


class Manifest(Document):
    """What every bundle records. Each kind of model adds its input scale and thresholds."""

    name: str
    sha256: str
    parts: dict[Annotated[str, Field(pattern=r"^[a-z0-9-]+$")], str] = Field(default_factory=dict)
    """The SHA-256 of each further network, which is stored as `<name>.onnx`."""
    thyroscope_version: str
    intended_use: str
    training_data: str
    training: dict[str, JsonValue]
    """Settings, and how the data was split."""
    results: dict[str, JsonValue]
    """Measured on held-out data, with the exported network."""
    novelty_limit: float = Field(gt=0)
    """Input whose `novelty` output exceeds this is unlike the training data."""

    @property
    def id(self) -> str:
        """The name that results record. It changes whenever the weights do."""
        return f"{self.name}@{self.sha256[:8]}"


AnyManifest = TypeVar("AnyManifest", bound=Manifest)


@dataclass(frozen=True)
class Bundle(Generic[AnyManifest]):
    manifest: AnyManifest
    network: Network
    parts: dict[str, Network]


def checksum(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()


def read_bundle(folder: Path, kind: type[AnyManifest]) -> Bundle[AnyManifest]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: no model bundle here. Name the folder that holds {MANIFEST} and {WEIGHTS}.")
    manifest = kind.read(folder / MANIFEST)
    parts = {name: _read_network(folder / f"{name}.onnx", sha256) for name, sha256 in manifest.parts.items()}
    return Bundle(manifest, _read_network(folder / WEIGHTS, manifest.sha256), parts)


def _read_network(path: Path, sha256: str) -> Network:
    with reading(path, "an ONNX model"):
        weights = path.read_bytes()
        if checksum(weights) != sha256:
            raise InputError("its SHA-256 differs from the manifest's: it is damaged or was replaced. Copy it again.")
        return Network(weights)


def write_bundle(folder: Path, manifest: Manifest, weights: bytes, parts: Mapping[str, bytes] | None = None) -> None:
    with whole_folder(folder) as staging:
        (staging / WEIGHTS).write_bytes(weights)
        for name, part in (parts or {}).items():
            (staging / f"{name}.onnx").write_bytes(part)
        manifest.write(staging / MANIFEST)
