#!/bin/sh
# Trains the models that come with the package. docs/training.md describes the speech.
# Usage: scripts/train_built_in_models.sh SPEECH_FOLDER [gmm] [ivector] [plda]
set -eu

root=$(cd "${1:?Give the folder that holds background, learners and office.}" && pwd)
speech=$root/background
shift
[ $# -gt 0 ] || set -- gmm ivector plda
data=$(dirname "$0")/../src/voxveil/data

credit="Trained on 317 readers from the LibriSpeech ASR corpus by Vassil Panayotov, Guoguo Chen, \
Daniel Povey and Sanjeev Khudanpur (https://www.openslr.org/12, CC BY 4.0), selected, cut, \
re-encoded and augmented."

for model; do
    case $model in
    gmm)
        # Its cohort keeps out strangers best among the kinds of speaker that it holds.
        everyone=$(mktemp -d)
        trap 'rm -r "$everyone"' EXIT
        for corpus in background learners/train office/train; do
            for speaker in "$root/$corpus"/*; do
                ln -s "$speaker" "$everyone/${corpus%/*}-$(basename "$speaker")"
            done
        done
        voxveil train gmm "$everyone" --out "$data/gmm.npz" --augment --far 0.02 --notes \
            "Fit for studying the masked-gmm scheme on English. Not fit for guarding a login. \
$credit Also on 83 speakers from speechocean762 by Junbo Zhang and others \
(https://www.openslr.org/101, CC BY 4.0) and 37 from AN4, (c) 1991-2005 Carnegie Mellon University."
        ;;
    ivector)
        voxveil train ivector "$speech" --out "$data/ivector.npz" --far 0.01 --notes \
            "Fit for demos, tests and research without a download. It errs about ten times as \
often as campplus, and often rejects an owner who changes microphone or room. Not fit for \
guarding a login. $credit"
        ;;
    plda)
        voxveil train plda "$speech" --model campplus --out "$data/plda/campplus.npz" --far 0.001 \
            --notes "Fit for comparing PLDA scoring with the cosine, on campplus. $credit"
        ;;
    *)
        echo "There is no built-in model $model." >&2
        exit 2
        ;;
    esac
done
