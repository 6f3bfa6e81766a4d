#!/usr/bin/env bash
# Runs Python as on a Cortex-A72, under emulation. The first run sets that up in .venv/arm, from
# Debian's packages and PyPI's wheels; it needs apt, but not root, and installs nothing elsewhere.
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
home=$project/.venv/arm

unpack() { # architecture, packages...
    local state=$home/apt-$1
    local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o Debug::NoLocking=1
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    touch "$state/status"
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "${@:2}"
    for package in "$state"/archives/*.deb; do dpkg -x "$package" "$home/$1"; done
    rm -r "$state"
}

emulate() {
    local qemu=("$home"/*/usr/bin/qemu-aarch64{-static,})
    [ -d "$home/arm64/lib" ] || ln -s usr/lib "$home/arm64/lib"
    PYTHONHOME=$home/arm64/usr PYTHONPATH=$project:$home/wheels NUMBA_CACHE_DIR=$home/kernels \
        "$(ls "${qemu[@]}" 2>/dev/null | head -1)" -cpu cortex-a72 -L "$home/arm64" \
        "$home/arm64/usr/bin/python3" "$@"
}

if [ ! -e "$home/ready" ]; then
    unpack "$(dpkg --print-architecture)" qemu-user-static
    unpack arm64 python3 libstdc++6
    "$project/.venv/bin/python" -m pip install --quiet --upgrade --target "$home/wheels" \
        --only-binary :all: --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
        --python-version "$(emulate -c 'import sys; print("%d.%d" % sys.version_info[:2])')" \
        --constraint "$project/requirements.txt" numba scipy pillow pyyaml pytest
    touch "$home/ready"
fi
emulate "$@"
