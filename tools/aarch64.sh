#!/usr/bin/env bash
# Cross-compiles the kernels for aarch64 and runs tests under qemu-user; arguments go to pytest.
# It needs Debian's g++-aarch64-linux-gnu and qemu-user, and micromamba to fetch an Arm Python.
# `make aarch64` calls it.
set -euo pipefail
work=$PWD/build/aarch64
root=$work/root

if [ ! -e "$work/ready" ]; then
  rm -rf "$work" && mkdir -p "$work"
  version=$(cat .python-version)
  CONDA_OVERRIDE_GLIBC=2.28 micromamba create --yes --quiet --prefix "$root" --no-pyc \
    --platform linux-aarch64 --channel conda-forge "python=$version"
  printf '#!/bin/sh\nexec qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu "%s" "$@"\n' \
    "$root/bin/python3" >"$work/python"
  chmod +x "$work/python"
  pip install --quiet --target "$work/site" --python-version "$version" --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    scikit-learn narwhals safetensors tqdm pytest hypothesis pandas polars pyarrow matplotlib \
    statsmodels 'dask[array,dataframe,distributed]'
  cat >"$work/cross.ini" <<END
[binaries]
c = 'aarch64-linux-gnu-gcc'
cpp = 'aarch64-linux-gnu-g++'
cython = 'cython'
python = '$work/python'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
  meson setup "$work/build" --cross-file "$work/cross.ini" -Dpython.platlibdir="$work/site" \
    -Dpython.purelibdir="$work/site" -Dpython.bytecompile=-1
  touch "$work/ready"
fi

meson install -C "$work/build" --quiet
export OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 MLCORE_EXAMPLES=${MLCORE_EXAMPLES:-10}
export PYTHONEXECUTABLE=$work/python  # so that tests start their own Pythons under qemu too
PYTHONPATH=$work/site "$work/python" -P -m pytest -p no:cacheprovider --ignore-glob '*_gensim.py' "$@"
