"""Rules that hold for any input, tried on seeded random ones."""

import random

import numpy as np
import pytest
from smears import photograph, scene

from thyroscope import InputError, assess, assess_table, screen_smear
from thyroscope.cytology.boxes import around, middles, overlaps
from thyroscope.cytology.fusion import CORE_SHARE, Detections, fuse
from thyroscope.io.table_output import write_table
from thyroscope.scanner.replies import Status, parse_reply
from thyroscope.scorecard.card import RESULT_COLUMNS
from thyroscope.studies.slide_bootstrap import draw_fields
from thyroscope.ultrasound.context import FLAGS, Bethesda
from thyroscope.ultrasound.lexicon import VOCABULARIES
from thyroscope.ultrasound.nodule import DESCRIPTORS
from thyroscope.validation.folds import balanced_folds
from thyroscope.validation.splits import split_groups

URGENCY = ["none", "follow-up", "optional", "fna"]
SIZES_MM = [4, 5, 5.1, 9.9, 10, 10.1, 14.9, 15, 15.1, 19.9, 20, 20.1, 25, 60]


def nodules(count, seed):
    """Complete descriptions that do not contradict themselves."""
    chance = random.Random(seed)
    while count:
        nodule = {name: chance.choice(VOCABULARIES[name].words) for name in DESCRIPTORS}
        if nodule["echogenicity"] != "anechoic" or nodule["composition"] in {"cystic", "spongiform"}:
            count -= 1
            yield nodule | {"size_mm": chance.choice(SIZES_MM)}, chance


def urgencies(**inputs):
    """Of each guideline, the least and the most that it may ask."""
    ranks = [[*map(URGENCY.index, each.possible_actions)] for each in assess(**inputs).guidelines.values()]
    return np.array([[min(each), max(each)] for each in ranks])


def test_a_larger_nodule_never_gets_less_attention():
    for nodule, _ in nodules(200, seed=0):
        assert (np.diff([urgencies(**nodule | {"size_mm": each}) for each in SIZES_MM], axis=0) >= 0).all(), nodule


@pytest.mark.parametrize("flag", [each for each in FLAGS if each not in {"low_tsh", "hot_nodule"}])
def test_a_risk_factor_never_lowers_an_action(flag):
    for nodule, _ in nodules(200, seed=1):
        assert (urgencies(**nodule, **{flag: True}) >= urgencies(**nodule)).all(), nodule


def test_blanks_leave_the_true_answer_open():
    for nodule, chance in nodules(300, seed=2):
        nodule |= dict.fromkeys(chance.sample(FLAGS, chance.randrange(3)), True)
        whole = assess(**nodule)
        partial = assess(**nodule | dict.fromkeys(chance.sample([*DESCRIPTORS, "size_mm"], 2)))
        assert partial.card.points_min <= whole.card.points <= partial.card.points_max
        for key, advice in whole.guidelines.items():
            assert {*advice.possible_actions} <= {*partial.guidelines[key].possible_actions}, (key, nodule)
            assert {*advice.possible_categories} <= {*partial.guidelines[key].possible_categories}, (key, nodule)


@pytest.mark.parametrize("card", [None, "duke-cad-age"])
def test_each_row_of_a_table_gets_what_it_would_get_alone(tmp_path, card):
    choices = {
        **{name: VOCABULARIES[name].words for name in (*DESCRIPTORS, "halo")},
        "size_mm": [*SIZES_MM, 2, 0],
        "age": [12, 18, 47, 80],
        "cad_score": [0, 0.3, 0.97, 50],
        "cad_name": ["duke", "duke", "other"],
        "macrocalcification": ["yes", "no"],
        "earlier_cytology": [*Bethesda],
        "previous_acr": ["TR3"],
        **{name: ["yes", *["no"] * 5] for name in FLAGS},
    }
    chance = random.Random(3)
    rows = [[chance.choice(each) if chance.random() < 0.9 else None for each in choices.values()] for _ in range(400)]
    write_table(tmp_path / "in.csv", list(choices), rows)
    table = assess_table(tmp_path / "in.csv", card=card)
    assert 20 < len(table.errors) < 250
    for index, row in enumerate(rows):
        inputs = dict(zip(choices, row, strict=True))
        if table.column("error")[index]:
            with pytest.raises(InputError):
                assess(card=card, **inputs)
            continue
        alone = assess(card=card, **inputs)
        expected = {f"card_{name}": getattr(alone.card, name, None) for name in RESULT_COLUMNS}
        for key, advice in alone.guidelines.items():
            expected |= {f"{key}_{name}": getattr(advice, name) for name in ("category", "action", "follow_up")}
        assert {name: table.column(name)[index] for name in expected} == expected
        assert table.column("note")[index].endswith(" ".join(alone.notes))


@pytest.mark.parametrize("seed", range(30))
def test_fusion_only_removes_and_ignores_order_and_copies(seed):
    random = np.random.default_rng(seed)
    count = random.integers(0, 40)
    boxes, scores = around(random.uniform(0, 400, (count, 2)), random.uniform(5, 90, (count, 2))), random.random(count)
    patches = around(random.uniform(0, 400, (random.integers(0, 20), 2)), 64)
    fused = fuse(Detections(boxes, scores), patches)
    cores = around(middles(fused.boxes), (fused.boxes[:, 2:] - fused.boxes[:, :2]) * CORE_SHARE)
    assert {*fused.scores} <= {*scores}
    assert overlaps(cores, patches).any(axis=1).all()
    assert not np.triu(overlaps(cores, cores), 1).any()
    twice = random.permutation(np.tile(np.arange(count), 2))
    assert np.array_equal(fuse(Detections(boxes[twice], scores[twice]), patches).boxes, fused.boxes)
    assert np.array_equal(fuse(fused, patches).boxes, fused.boxes)


@pytest.mark.parametrize("seed", range(100, 106))
def test_however_a_spot_is_cut_up_and_repeated_its_clusters_count_no_more_than_once(tmp_path, seed):
    random = np.random.default_rng(seed)
    pixels, boxes = scene(random.integers(1, 7), seed)
    x, y, overlap = random.integers(900, 1700), random.integers(700, 1200), random.integers(150, 350)
    parts = [
        pixels[rows, columns]
        for rows in (slice(y + overlap), slice(y - overlap, None))
        for columns in (slice(x + overlap), slice(x - overlap, None))
    ]
    for index, part in enumerate(random.permutation([0, 1, 2, 3, *random.integers(4, size=2)])):
        photograph(parts[part], tmp_path / f"{index}.jpg", index)
    assert len(boxes) - 1 <= screen_smear(tmp_path).count <= len(boxes)


@pytest.mark.parametrize("seed", range(30))
def test_folds_and_splits_keep_each_patient_whole_and_leave_none_empty(seed):
    random = np.random.default_rng(seed)
    rows, count = random.integers(60, 1500), random.integers(2, 11)
    patients, classes = random.integers(random.integers(20, rows), size=rows), random.random(rows) < random.random()
    folds = balanced_folds(random.normal(size=(rows, 3)).round(), classes, patients, count, seed=seed)
    parts = split_groups(patients, classes, random.uniform(0.1, 1, count), seed=seed)
    for dealt in ([np.flatnonzero(folds == fold) for fold in range(count)], parts):
        assert sorted(np.concatenate(dealt)) == list(range(rows))
        assert all(len(each) for each in dealt)
        assert sum(len({*patients[each]}) for each in dealt) == len({*patients})
    assert np.ptp([len({*patients[(folds == fold) & classes]}) for fold in range(count)]) <= 1


def test_the_hierarchical_draw_pools_the_drawn_patients_fields():
    """Two patients are drawn. The lone field fills the pool of a quarter of slides, and a quarter of half of them."""
    shares = np.bincount(draw_fields(["b", "a", "b", "b"], hierarchical=True, seed=0).ravel()) / (10_000 * 41)
    assert shares == pytest.approx([0.625 / 3, 0.375, 0.625 / 3, 0.625 / 3], abs=0.01)


def test_a_status_report_gives_back_its_position_whatever_else_it_holds():
    chance, others = random.Random(0), ["FS:500,0", "Bf:15,128", "Pn:XZ", "Ov:100,100,100", "Ln:99", "A:SF", "H:1,3"]
    for _ in range(3000):
        state = chance.choice(["Idle", "Run", "Hold:1", "Alarm", "Door:2", "Jog"])
        axes, names = chance.randrange(2, 7), [chance.choice(["MPos", "WPos"]), "WCO"][: chance.randrange(1, 3)]
        places = {name: [round(chance.uniform(-999, 999), 3) for _ in range(axes)] for name in names}
        fields = [f"{name}:{','.join(f'{each:.3f}' for each in place)}" for name, place in places.items()]
        fields += chance.sample(others, chance.randrange(4))
        line = f"<{'|'.join([state, *chance.sample(fields, len(fields))])}>\r\n".encode()
        assert parse_reply(line) == Status(state, {name: tuple(place[:2]) for name, place in places.items()})
        assert not isinstance(parse_reply(line[: chance.randrange(len(line) - 2)]), Status)
