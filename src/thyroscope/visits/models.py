"""The card and the models that the settings choose."""

from pathlib import Path

from thyroscope.cytology.detection import Detector
from thyroscope.scanner.rig import RigProfile
from thyroscope.scorecard.card import Card
from thyroscope.ultrasound.cad import Cad
from thyroscope.ultrasound.cards import load_nodule_card
from thyroscope.visits.records import Settings


def card_of(settings: Settings) -> Card | None:
    return load_nodule_card(settings.card) if settings.card else None


def cad_of(settings: Settings) -> Cad:
    return Cad(settings.cad_model)


def detector_of(settings: Settings) -> Detector:
    return Detector(settings.smear_model)


def rig_of(settings: Settings) -> RigProfile | None:
    return RigProfile.read(Path(settings.rig)) if settings.rig else None


LOADERS = {"card": card_of, "cad_model": cad_of, "smear_model": detector_of, "rig": rig_of}
