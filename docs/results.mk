# Measures every table of results.md, and writes it into the docs. From the repository's root:
#   make results CORPORA=DIRECTORY SOUNDS=DIRECTORY
# One group of tables alone: make -f docs/results.mk methods CORPORA=DIRECTORY
OUT = build/results
FIVE = --classes anger,disgust,fear,happiness,sadness
NEURAL = --method erm,mldg,selfreg,rsc
SWEEP = sertool sweep $(filter %.h5,$^) --work-dir $(OUT)/runs
TABLE = python -m docs.scripts.results.pages $@
# The corpora that each fold holds out.
A = ravdess emotale turev
B = emodb tess ased
C = cremad emovo emospeech
of = grep -h -E '"corpus": "($(1))"'

include docs/model.mk
.DEFAULT_GOAL = all
GROUPS = natural yardsticks selection calls ratings methods accurate emobox thesis encoder resnet utcl oracle
.PHONY: all $(GROUPS)
all: $(GROUPS)

$(OUT)/all.jsonl:
	sertool fetch emodb ravdess emovo cremad tess emotale ased turev emospeech --from $(CORPORA) -o $@

# The built-in recipe, without the corpora that it is scored on

$(OUT)/confirmation.safetensors: $(call stores,$(ACTED) $(CALM))
	$(TRAIN) $^ -o $@
$(OUT)/no-librispeech.safetensors: $(call stores,$(ACTED) $(CONFIRMATION) $(filter-out librispeech,$(CALM)))
	$(TRAIN) $^ -o $@
$(OUT)/A.safetensors $(OUT)/B.safetensors $(OUT)/C.safetensors: $(OUT)/%.safetensors: $(call stores,$A $B $C $(CALM))
	$(TRAIN) $(filter-out $(call stores,$($*)),$^) -o $@
$(OUT)/poor.h5: $(patsubst %,$(WORK)/%.jsonl,$A $B $C)
	cat $^ | python -m docs.scripts.results.sample 150 | python -m docs.scripts.results.conditions poor $(SOUNDS) $(OUT)/poor \
	  | sertool featurize -o $@
yardsticks: $(OUT)/poor.h5 $(patsubst %,$(OUT)/%.safetensors,A B C confirmation) $(call stores,$(CONFIRMATION))
	python -m docs.scripts.results.yardsticks $(WORK) $(OUT)
selection: $(patsubst %,$(OUT)/%.safetensors,A B C)
	python -m docs.scripts.results.selection $(WORK) $^

$(OUT)/harper:
	python -m docs.scripts.results.natural calls $(CORPORA)/harper/data $@
$(OUT)/harper-%.jsonl: $(MODEL) | $(OUT)/harper
	sertool predict $(OUT)/harper/$* -o $@
$(OUT)/ami.jsonl: $(MODEL)
	sertool predict $(CORPORA)/ami -o $@
$(OUT)/readers.jsonl: $(OUT)/no-librispeech.safetensors
	sertool fetch librispeech --from $(CORPORA) --where split=test | sertool predict -m $< -o $@
natural: $(patsubst %,$(OUT)/%.jsonl,harper-stereo harper-mono ami readers)
	python -m docs.scripts.results.natural table "bank calls, stereo=$(word 1,$^)" "the same, mixed to mono=$(word 2,$^)" \
	  "meetings=$(word 3,$^)" "audiobooks=$(word 4,$^)"

$(OUT)/turns.jsonl: $(OUT)/all.jsonl
	$(call of,ravdess|emotale) $< | python -m docs.scripts.results.conditions calls $(SOUNDS) $(OUT)/calls > $@
$(OUT)/calls.jsonl: $(OUT)/A.safetensors $(OUT)/turns.jsonl
	sertool predict -m $< $(OUT)/calls -o $@
calls: $(OUT)/turns.jsonl $(OUT)/calls.jsonl
	python -m docs.scripts.results.calls $^

$(OUT)/emotale.h5: $(OUT)/all.jsonl
	$(call of,emotale) $< | sertool featurize -o $@
$(OUT)/ratings.jsonl: $(OUT)/emotale.h5
	$(SWEEP) --protocol speaker --folds loso -o $@
ratings: $(OUT)/ratings.jsonl
	$(TABLE) ccc $^

# The five corpora of the papers' methods. Of CREMA-D: its first 30 actors, and three sentences.

$(OUT)/five.jsonl: $(OUT)/all.jsonl
	grep -E '"id": "(emodb|ravdess|emovo|tess|cremad/10([012].|30)_(DFA|IWW|TIE))' $< > $@
$(OUT)/default.h5: $(OUT)/five.jsonl
	sertool featurize $< -o $@
$(OUT)/accurate.h5: $(OUT)/five.jsonl
	sertool featurize $< --preset accurate -o $@
$(OUT)/logmel.h5: $(OUT)/five.jsonl
	sertool featurize $< --features logmel -o $@

$(OUT)/methods.jsonl: $(OUT)/default.h5
	{ $(SWEEP) $(FIVE) $(NEURAL) --seeds 3 && $(SWEEP) $(FIVE) --method erm \
	  && $(SWEEP) $(FIVE) --method erm,selftrain --normalize speaker; } > $@
$(OUT)/accurate.jsonl: $(OUT)/accurate.h5
	$(SWEEP) $(FIVE) --method erm,selftrain -o $@
$(OUT)/emobox.jsonl: $(OUT)/default.h5
	{ $(SWEEP) --protocol speaker --folds docs/emobox-folds.csv --target ravdess \
	  && $(SWEEP) --protocol speaker --folds docs/emobox-folds.csv --target emovo; } > $@
$(OUT)/thesis.jsonl: $(OUT)/default.h5
	$(SWEEP) --protocol thesis $(NEURAL),selftrain --seeds 3 -o $@

$(OUT)/thesis-audio.h5: $(OUT)/all.jsonl
	$(call of,cremad|tess|ravdess) $< | sertool featurize --skip-bad --features audio -o $@
$(OUT)/encoder.jsonl: $(OUT)/thesis-audio.h5
	$(SWEEP) --protocol thesis $(NEURAL) --set steps=300 -o $@

$(OUT)/copies.h5: $(OUT)/five.jsonl
	$(call of,cremad|tess|ravdess) $< | sertool augment --only --out-dir $(OUT)/copies \
	  | sertool featurize --features logmel -o $@
$(OUT)/speakers.safetensors: $(OUT)/five.jsonl
	$(call of,cremad) $< | sertool featurize --features logmel -o $(OUT)/cremad.h5 | sertool pretrain -o $@
$(OUT)/resnet.jsonl: $(OUT)/logmel.h5 $(OUT)/copies.h5 $(OUT)/speakers.safetensors
	thesis() { sertool sweep $< --work-dir $(OUT)/runs --protocol thesis "$$@"; }; \
	  { thesis $(NEURAL) && thesis $(OUT)/copies.h5 --name "erm, augmented" \
	  && thesis --init $(OUT)/speakers.safetensors --name "erm, pretrained on CREMA-D's speakers"; } > $@

$(OUT)/is10.h5: $(OUT)/five.jsonl
	$(call of,emodb|emovo|ravdess) $< | grep -E '"emotion": "(anger|happiness|neutral|sadness)"' \
	  | sertool featurize --features is10 -o $@
$(OUT)/utcl.jsonl: $(OUT)/is10.h5
	$(SWEEP) --protocol utcl --seeds 3 --method svm,pca,tca,jda,tjm,bda,tlda,dtlc,jdsc,gsda,utcl -o $@
methods accurate emobox thesis encoder resnet utcl: %: $(OUT)/%.jsonl
	$(TABLE) uar $^

$(OUT)/oracle.jsonl: $(OUT)/is10.h5
	$(SWEEP) --protocol utcl --oracle --seeds 2 --method pca,tca,jda,tjm,bda,tlda,dtlc,jdsc,utcl --set scaling=minmax \
	  --grid dimensions=50,100 --grid pca.cost=0.1,1 --grid regularization=0.1,1 --grid tlda.dimensions=3 \
	  --grid tlda.gap_weight=10,1000 --grid jdsc.alpha=1,10 --grid utcl.gamma=1,10 -o $@
oracle: $(OUT)/oracle.jsonl
	$(TABLE) accuracy $^
