"""A model bundle is a folder with `model.onnx`, any further networks, and `manifest.json`."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, JsonValue

from thyroscope.io.documents import Document, Record
from thyroscope.io.errors import InputError, reading
from thyroscope.io.files import list_files, stamp, whole_folder
from thyroscope.models.runtime import Network

WEIGHTS = "model.onnx"
MANIFEST = "manifest.json"

_Side = Annotated[int, Field(ge=1, le=2048)]
_MAX_BYTES = 2**31  # ONNX's own limit


class KnownAnswer(Record):
    """Some of each output of `model.onnx` for a fixed pattern, by which another computer shows that it agrees."""

    shape: tuple[_Side, _Side, _Side]
    """Channels, rows and columns."""
    outputs: dict[str, list[float]]

    @classmethod
    def of(cls, network: Network, shape: tuple[int, int, int]) -> Self:
        pattern = (np.arange(math.prod(shape)) ** 2 % 251 / 251).astype(np.float32).reshape(shape)
        flat = {name: np.ravel(values).astype(float) for name, values in network(pattern).items()}
        return cls(
            shape=shape, outputs={name: each[:: -(-len(each) // 5)].round(4).tolist() for name, each in flat.items()}
        )

    def is_given_by(self, network: Network) -> bool:
        given = self.of(network, self.shape).outputs
        return all(np.allclose(given[name], values, rtol=0.01, atol=0.01) for name, values in self.outputs.items())


class Manifest(Document):
    """What every bundle records. Each kind of model adds its input scale and thresholds."""

    name: str
    sha256: str
    parts: dict[Annotated[str, Field(pattern=r"^[a-z0-9-]+$")], str] = Field(default_factory=dict)
    """The SHA-256 of each further network, which is stored as `<name>.onnx`."""
    known_answer: KnownAnswer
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

    @property
    def digest(self) -> str:
        """It changes with the thresholds too."""
        return checksum(self.model_dump_json().encode())


@dataclass(frozen=True)
class Bundle[AnyManifest: Manifest]:
    manifest: AnyManifest
    network: Network
    parts: dict[str, Network]


def checksum(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()


def read_bundle[AnyManifest: Manifest](folder: Path, kind: type[AnyManifest]) -> Bundle[AnyManifest]:
    """The last few stay loaded for as long as their files are unchanged."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: no model bundle here. Name the folder that holds {MANIFEST} and {WEIGHTS}.")
    return _read_bundle(folder.absolute(), kind, tuple(map(stamp, list_files(folder))))


@lru_cache(3)
def _read_bundle(folder: Path, kind: type[Manifest], stamps: tuple[str, ...]) -> Bundle[Any]:
    manifest = kind.read(folder / MANIFEST)
    parts = {name: _read_network(folder / f"{name}.onnx", sha256) for name, sha256 in manifest.parts.items()}
    network = _read_network(folder / WEIGHTS, manifest.sha256)
    with reading(folder / MANIFEST, kind.description):
        if not manifest.known_answer.is_given_by(network):
            raise InputError(
                "on this computer the network does not give its known answer, so its results cannot be trusted. "
                "Copy the bundle again, or install another version of onnxruntime."
            )
    return Bundle(manifest, network, parts)


def _read_network(path: Path, sha256: str) -> Network:
    with reading(path, "an ONNX model", max_bytes=_MAX_BYTES):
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
