PYTHON ?= python3
PORT ?= 9092
OULAD ?= ../shared/data/oulad ../shared/data/oulad-more
BIN := .venv/bin
READY := .venv/ready

.PHONY: install demo test lint kafka postgres chaos bench starter graphs schema screenshots lock

install: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/earlybell demo $(ARGS)

test: $(READY)
	$(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka:
	$(PYTHON) scripts/local_kafka.py --port $(PORT)

postgres: $(READY)
	$(BIN)/python scripts/local_postgres.py

chaos: $(READY)
	$(BIN)/python -m chaos $(ARGS)

bench: $(READY)
	$(BIN)/python benchmarks/peers.py $(ARGS)

starter: $(READY)
	$(BIN)/python -m scripts.make_starter $(OULAD)

graphs: $(READY)
	$(BIN)/python -m scripts.make_graphs

schema: $(READY)
	$(BIN)/python -c 'import json; from earlybell.events import json_schema; print(json.dumps(json_schema(), indent=1))' > docs/event.schema.json

screenshots: $(READY)
	$(BIN)/python -m scripts.make_screenshots

# Torch's GPU libraries are left out: which of them it needs depends on the build.
lock:
	$(BIN)/python -m pip freeze --exclude-editable | grep -Eiv '^(nvidia|cuda|triton)' > constraints.txt
