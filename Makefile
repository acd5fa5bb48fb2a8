# Every target sets up what it needs under .build/.
PYTHON ?= python3
BUILD := $(CURDIR)/.build
VENV := $(BUILD)/venv
COLLECTION := $(BUILD)/collections/ansible_collections/slicewise/gpu

export PATH := $(VENV)/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(BUILD)/collections
export ANSIBLE_HOME := $(BUILD)/ansible

.PHONY: demo setup test lint pytest molecule test-browser test-release test-system install-browser test-image bench simulator clean

demo: $(VENV)/.demo simulator
	$(VENV)/bin/python demo/run.py

setup: $(VENV)/.test simulator

test: lint pytest molecule

lint: $(VENV)/.test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	MYPYPATH=$(BUILD)/collections $(VENV)/bin/mypy --explicit-package-bases -p ansible_collections.slicewise.gpu.plugins
	$(VENV)/bin/ansible-lint

pytest: $(VENV)/.test simulator
	$(VENV)/bin/pytest -q -n auto --dist worksteal --durations 10

molecule: $(VENV)/.test simulator
	$(VENV)/bin/molecule test

test-browser: $(VENV)/.test
	$(VENV)/bin/pytest -q tests/browser

test-release: $(VENV)/.demo simulator
	$(VENV)/bin/python tests/release/run.py $(CHECKS)

test-system: $(VENV)/.test simulator
	$(VENV)/bin/python tests/system/run.py $(SCENARIOS)

install-browser:
	command -v chromium >/dev/null && command -v chromedriver >/dev/null || { apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends chromium chromium-driver fonts-dejavu-core; }

test-image:
	$(PYTHON) tests/system/lab/image.py

bench: $(VENV)/.test simulator
	$(VENV)/bin/python tests/bench/run.py

simulator:
	$(MAKE) --no-print-directory -s -C tests/simulator

clean:
	rm -rf $(BUILD)

$(VENV)/.demo: tests/requirements-demo.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -q -r $<
	mkdir -p $(dir $(COLLECTION))
	ln -sfn ../../../.. $(COLLECTION)
	touch $@

$(VENV)/.test: tests/requirements.txt $(VENV)/.demo
	$(VENV)/bin/pip install -q -r $<
	touch $@
