PYTHON ?= python3
STUDY ?= polynomial

# Named after this folder, since a moved or copied .venv still points at the old one.
READY := .venv/.ready-$(firstword $(shell pwd -P | cksum))

.PHONY: run test setup

run: $(READY)
	.venv/bin/probot run "$(STUDY)"

test: $(READY)
	.venv/bin/python -P -m pytest

setup: $(READY)

$(READY): pyproject.toml constraints.txt | .venv/bin/pip
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	@# pip compiles only what it copies, and Python may be set not to.
	@.venv/bin/python -m compileall -q probot_lib flows tasks
	@touch $@

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ProBot needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
