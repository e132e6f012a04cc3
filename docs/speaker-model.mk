# Trains the speaker encoder. From the repository's root: make -f docs/speaker-model.mk CORPORA=DIRECTORY
# MODEL=FILE writes it elsewhere.
MODEL = sertool/diarization/speaker_encoder.safetensors
OUT = build/speaker-model
# Options for `pretrain`.
PRETRAIN = --set steps=9000

SHELL = bash
.SHELLFLAGS = -o pipefail -c
.PHONY: speaker-model
.DELETE_ON_ERROR:

# The speakers on whom the clustering thresholds are chosen.
HELD_OUT = "corpus": "(cremad|ased|speechocean)", "speaker": "[0-9]*0"
# AudioMNIST has 50 takes of each digit by each speaker; takes 0 to 4 are used.
UNUSED_TAKES = "id": "audiomnist/[0-9]_[0-9]+_([5-9]|[0-9]{2})"

speaker-model: $(OUT)/logmel.h5
	sertool pretrain $< --backbone tdnn $(PRETRAIN) -o $(OUT)/backbone.safetensors
	python -m docs.scripts.results.speaker_weights $(OUT)/backbone.safetensors $< $(MODEL)

$(OUT)/logmel.h5:
	{ sertool fetch harper librispeech --from $(CORPORA) --where split=train \
	  && sertool fetch speechocean audiomnist cremad ased emospeech --from $(CORPORA); } \
	  | grep -Ev '$(HELD_OUT)|$(UNUSED_TAKES)' \
	  | sertool featurize --features logmel --skip-bad -o $@
