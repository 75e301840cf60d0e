PYTHON ?= python3
BIN := .venv/bin
MODEL := --model modernbert-base

.PHONY: demo test test-servers test-first-contact lint gpu-check

demo: .venv/installed
	$(BIN)/spanfill fill examples/stack.py --at 11:9 $(MODEL)
	$(BIN)/spanfill fill examples/clamp.js --at 5:7 $(MODEL)
	$(BIN)/spanfill fill examples/Point.java --at 7:9 $(MODEL)
	printf 'def area(width, height)\n    return max(width * height, 0\n' \
		| $(BIN)/spanfill repair - --stdin-filename area.py --fix --unsafe-fixes $(MODEL)

test: .venv/installed-dev
	editors/install-tools.sh
	tests/install-gcc.sh
	$(BIN)/spanfill models pull modernbert-base
	$(BIN)/spanfill models pull HuggingFaceTB/SmolLM2-135M-Instruct
	$(BIN)/pytest $(TESTS)

test-servers: .venv/installed-dev .tools/llama.cpp/.installed .tools/ollama/.installed
	$(BIN)/pytest tests/real_servers

test-first-contact: .venv/installed-dev
	editors/install-tools.sh
	$(BIN)/spanfill models pull modernbert-base
	$(BIN)/pip download --quiet --constraint constraints.txt --dest .tools/wheels .
	$(BIN)/pytest tests/editors/test_first_contact.py

gpu-check: .venv/installed-dev
	$(BIN)/python -m benchmarks.gpu_check --report gpu-report.txt

# mypy cannot follow setuptools' package-dir, so it is shown the installed layout through links.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .mypy_path/spanfill
	for folder in cli engine http_server lsp_server training; do ln -sfn ../../$$folder .mypy_path/spanfill/$$folder; done
	$(BIN)/mypy
	editors/install-tools.sh
	npm --prefix editors/vscode run check

VERSION_llama.cpp := 9222
VERSION_ollama := 0.24
.tools/llama.cpp/.installed .tools/ollama/.installed: .tools/%/.installed:
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge '$*=$(VERSION_$*)'
	touch $@

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "spanfill needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,ray]'
	touch $@
