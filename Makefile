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

ARM_TESTS ?= $(addprefix test/nexting/test_,$(addsuffix .py,stored_learners gain tiles basis horde))

.PHONY: demo test test-arm

demo: .venv/installed
	$(BIN)/gvf-nexting demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(TYPE_CHECK)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# The kernels on an emulated Arm board, with files that were stored on x86.
test-arm: .venv/installed
	test/arm/python.sh -m pytest $(ARM_TESTS)

.venv/installed: requirements.txt setup.py pyproject.toml
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(KEEP_NUMPY)
	touch $@
