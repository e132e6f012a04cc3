# An experiment that is safe under `make -j`. Copy it, or run: make -f experiment.mk -j4
# Each rule has one output, and sertool shows an output only once it is complete.
CORPORA = emodb ravdess cremad
FEATURES = whisper
METHODS = erm mldg selfreg rsc
SEEDS = 5
# For copies that you already have: FROM="--from corpora"
FROM =

SHELL = bash
.SHELLFLAGS = -o pipefail -c

comma = ,
stores = $(CORPORA:%=stores/$(FEATURES)/%.h5)

report.html report.json report.tex: predictions.jsonl
	sertool report $< -o $@

# One sweep gives all the methods one solver and budget. It reuses the runs that it has finished.
predictions.jsonl: $(stores) sweep.options
	sertool sweep $(stores) --method $(subst $() ,$(comma),$(strip $(METHODS))) --seeds $(SEEDS) --work-dir runs -o $@

stores/$(FEATURES)/%.h5: fetch.options
	sertool fetch $* $(FROM) | sertool featurize --features $(FEATURES) -o $@

# make compares only modification times, so each of these files is rewritten when its variables change.
fetch.options = from $(FROM)
sweep.options = $(stores) methods $(METHODS) seeds $(SEEDS)
fetch.options sweep.options:
	@echo $($@) > $@
$(foreach file,fetch.options sweep.options,$(shell echo $($(file)) | cmp -s - $(file) || echo $(file))): FORCE
.PHONY: FORCE
