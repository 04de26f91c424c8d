#!/bin/sh
# Remake the shipped models and cards. It takes about an hour on two cores, and resumes if interrupted.
# Usage: sh scripts/make_shipped.sh DATA WORK, where DATA holds tn3k/, ddti/ and duke/, and WORK is a scratch folder.
set -eu
data=$1
work=$2
shipped=$(dirname "$0")/../src/thyroscope/models/shipped

python "$(dirname "$0")/cad_table.py" "$data" "$work/cad.csv"
[ -d "$work/tn3k-cnn" ] || thyroscope cad train "$work/cad.csv" --out "$work/tn3k-cnn" --data-description \
    "TN3K, 2,502 thyroid images with outcomes, 196 with masks (Gong et al., ISBI 2021 and MICCAI 2022: open access, no \
licence stated). DDTI, 371 with masks and descriptors (Pedraza et al., SPIE 2015: open access, terms unknown). The other \
masks are model-labelled. Research use only."

[ -d "$work/slides" ] || thyroscope smear simulate --slides 240 --fields 10 --clusters 8 --seed 1000 --out "$work/slides"
[ -d "$work/simulated-starter" ] || thyroscope smear train "$work/slides" --out "$work/simulated-starter" --steps 2000 \
    --data-description "2,400 simulated fields of 240 simulated slides. No real smear."

cp -R "$work/tn3k-cnn" "$work/simulated-starter" "$shipped/"
python "$(dirname "$0")/fit_cards.py" "$data/duke/cohort.csv"
