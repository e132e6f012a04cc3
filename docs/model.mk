# Trains the built-in emotion model. From the repository's root: make emotion-model CORPORA=DIRECTORY
# It uses whichever of the sources the directory holds. MODEL=FILE writes it elsewhere.
MODEL = sertool/builtin.safetensors
ACTED = emodb ravdess emovo cremad tess emotale ased
CONFIRMATION = banglaser indowave
CALM = harper speechocean librispeech audiomnist commands
WORK = build/model
SAMPLE_SIZES = 700 cremad=3600 ravdess=1500 ased=1500 banglaser=1500 harper=3600 speechocean=1400 librispeech=400 audiomnist=400 commands=400
# The penalty grows with the data, as each clip is there three times and each speaker many times.
TRAIN = sertool train --context --set ridge=4

SHELL = bash
.SHELLFLAGS = -o pipefail -c
.SECONDARY:
.DELETE_ON_ERROR:
.PHONY: model

stores = $(1:%=$(WORK)/%.h5)
available = $(notdir $(basename $(wildcard $(1:%=$(CORPORA)/%) $(1:%=$(CORPORA)/%.zip))))

model: $(call stores,$(call available,$(ACTED) $(CONFIRMATION) $(CALM)))
	$(if $^,,$(error $(CORPORA) has no directory named after any of $(ACTED)))
	$(TRAIN) $^ --name builtin -o $(WORK)/trained.safetensors
	python -m docs.scripts.results.describe $(WORK)/trained.safetensors $(MODEL)

$(WORK)/harper.jsonl: FETCH_OPTIONS = --where split=train
$(WORK)/librispeech.jsonl: FETCH_OPTIONS = --where split=train --utterances
$(WORK)/%.jsonl:
	mkdir -p $(WORK)
	sertool fetch $* --from $(CORPORA) $(FETCH_OPTIONS) | python -m docs.scripts.results.sample $(SAMPLE_SIZES) > $@

# Every class of every corpus goes through every channel, or the model learns that a telephone means neutral.
AUGMENT = sertool augment $< --only --skip-bad --out-dir $(WORK)/copies --transforms
$(WORK)/%.h5: $(WORK)/%.jsonl
	{ cat $< && $(AUGMENT) telephone && $(AUGMENT) voice,room,ambience,microphone,telephone; } \
	  | sertool featurize --skip-bad -o $@
