PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check $(PIP_FLAGS) -c constraints.txt
FIRST := relu leaky_relu elu gelu mish tanh
FIRST_SCORE := $(BIN)/minwidth score sin --setting classify --setting residual --problems 3
WORKERS ?= 2
# glibc keeps freed memory and asks for large pages, so that arrays cost fewer page faults.
KEEP_MEMORY := GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=1073741824
WITH_PUBLISHED := $(KEEP_MEMORY) PYTHONPATH=$(VENV)/published:$$PYTHONPATH $(BIN)/python

SUITES := fitted smallest threshold shallow full
SETTINGS := classify residual narrow wide signals
TABLES := sturdiness noise features field peers fit_peers speed trainers classifiers overhead costs tables \
	conversions conversion_sums conversion_widths conversion_cost curves page
CHECKS := grids recipes rescalings copies simulation speedups
PARTS := $(addprefix results/,$(SUITES) leaderboard/functions.csv $(SETTINGS:%=leaderboard/%) study \
	validation/transfer.csv validation/ladder.csv $(CHECKS:%=validation/%.csv) $(TABLES:%=%.csv))

.PHONY: run first-networks first-score test lint docs lowest history bench results $(PARTS)

# The score takes the second core, and its table waits in a file until the others are printed.
run: $(VENV)/.run
	@$(MAKE) --no-print-directory -j 2 first-networks first-score
	@cat $(VENV)/score.txt

first-networks:
	@printf '\n1. Build minimum-width networks\n\n'
	OMP_NUM_THREADS=1 $(BIN)/minwidth run --suite quick $(FIRST:%=--activation %)
	@printf '\n2. Convert a trained model\n\n'
	$(BIN)/python scripts/first_conversion.py $(FIRST)
	@printf '\n3. Compare it in training\n\n%s\n' '$(FIRST_SCORE)'

first-score:
	@OMP_NUM_THREADS=1 $(FIRST_SCORE) >$(VENV)/score.txt 2>$(VENV)/score.log \
		|| { cat $(VENV)/score.log; exit 1; }

test: $(VENV)/.dev
	$(KEEP_MEMORY) $(BIN)/pytest -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in build/site. mkdocs.yml says why the pages are copied.
docs: $(VENV)/.dev
	rm -rf build/pages && mkdir -p build/pages
	tar -c --exclude local --exclude __pycache__ README.md CHANGELOG.md LICENSE CITATION.cff \
		docs results plugins/language_model.py | tar -x -C build/pages
	$(BIN)/mkdocs build --strict

# The tests with every dependency at its lower bound, in an environment of their own.
lowest:
	$(PYTHON) -m venv --clear $(VENV)-lowest
	$(PYTHON) scripts/lowest.py >$(VENV)-lowest/pins.txt
	$(VENV)-lowest/bin/python -m pip install --quiet --no-compile -c $(VENV)-lowest/pins.txt -e '.[dev]'
	$(KEEP_MEMORY) $(VENV)-lowest/bin/pytest -n 2 --dist worksteal

history: $(VENV)/.dev
	$(BIN)/python scripts/history.py
	$(BIN)/python scripts/findings.py

bench: $(VENV)/.dev
	@$(BIN)/python scripts/bench.py

# Each part of `results` is a target of its own. Cases stay in .cases, so that a part can resume.
results: $(PARTS)
	$(BIN)/python scripts/examples.py
	$(BIN)/python scripts/findings.py

$(SUITES:%=results/%): results/%: $(VENV)/.run
	$(BIN)/minwidth run --suite $* --workers $(WORKERS) --out .cases/$*
	mkdir -p $@ && cp .cases/$*/results.parquet $@

results/leaderboard/functions.csv: $(VENV)/.results
	$(WITH_PUBLISHED) scripts/functions.py

$(SETTINGS:%=results/leaderboard/%): $(VENV)/.results
	$(WITH_PUBLISHED) scripts/leaderboard.py $(@F) $(WORKERS)

results/study: $(VENV)/.results
	$(WITH_PUBLISHED) scripts/winners.py $(WORKERS)

results/validation/transfer.csv: $(VENV)/.results
	$(KEEP_MEMORY) $(BIN)/python scripts/transfer.py $(WORKERS)

results/validation/ladder.csv: $(VENV)/.results
	$(WITH_PUBLISHED) scripts/ladder.py $(WORKERS)

$(TABLES:%=results/%.csv) $(CHECKS:%=results/validation/%.csv): $(VENV)/.results
	$(BIN)/python scripts/$(basename $(@F)).py

# The installation holds a copy of the leaderboards, so a new one needs a new installation.
$(VENV)/.run: pyproject.toml constraints.txt $(wildcard results/leaderboard/*/*.parquet)
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	touch $@

$(VENV)/.dev: $(VENV)/.run
	$(INSTALL) -e '.[dev]'
	touch $@

# The peers and the published activations. Their plugin stays off the path of the other parts.
$(VENV)/.results: $(VENV)/.run scripts/requirements.txt
	$(INSTALL) -e '.[jax]' optimistix pytorch-lightning scikit-learn transformers
	$(INSTALL) --no-deps -r scripts/requirements.txt
	$(INSTALL) --no-deps --upgrade --target $(VENV)/published plugins/torch_activations
	touch $@
