PYTHON ?= python3
BIN := .venv/bin

# Where ROS is sourced, use it: the ROS wheels must never be installed over a real one.
ifdef ROS_DISTRO
VENV_FLAGS := --system-site-packages
EXTRAS := test
KEEP_NUMPY := "numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')"
TYPE_CHECK := @echo "Not checking types: that needs a newer NumPy than the one that ROS brings."
else
EXTRAS := ros,test
TYPE_CHECK := $(BIN)/mypy
endif

.PHONY: demo test

demo: .venv/installed
	$(BIN)/gvf-nexting demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(TYPE_CHECK)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

.venv/installed: requirements.txt setup.py pyproject.toml
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(KEEP_NUMPY)
	touch $@
