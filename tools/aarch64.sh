#!/usr/bin/env bash
# Cross-compiles the kernels for aarch64 and runs tests under qemu-user; arguments go to pytest.
# On Debian it needs g++-aarch64-linux-gnu, qemu-user and mmdebstrap, and `make aarch64` calls it.
set -euo pipefail
work=$PWD/build/aarch64
root=$work/root

if [ ! -e "$work/ready" ]; then
  rm -rf "$work" && mkdir -p "$work"
  mmdebstrap --quiet --variant=extract --architectures=arm64 \
    --include=python3,libpython3-dev,libgomp1,libstdc++6 "" "$root" \
    $(ls /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources 2>/dev/null)
  ln -sfn ../lib/aarch64-linux-gnu/ld-linux-aarch64.so.1 "$root/lib/ld-linux-aarch64.so.1"
  printf '#!/bin/sh\nexec qemu-aarch64 -cpu cortex-a72 -L "%s" "%s" "$@"\n' "$root" "$root/usr/bin/python3" >"$work/python"
  chmod +x "$work/python"
  version=$("$work/python" -c 'import sysconfig; print(sysconfig.get_python_version())')
  pip install --quiet --target "$work/site" --python-version "$version" --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    scikit-learn narwhals safetensors tqdm pytest hypothesis pandas polars pyarrow matplotlib \
    statsmodels gensim 'dask[array,dataframe,distributed]'
  cat >"$work/cross.ini" <<END
[binaries]
c = 'aarch64-linux-gnu-gcc'
cpp = 'aarch64-linux-gnu-g++'
cython = 'cython'
python = '$work/python'
[built-in options]
c_args = ['-idirafter', '$root/usr/include']
cpp_args = ['-idirafter', '$root/usr/include']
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
PYTHONPATH=$work/site "$work/python" -P -m pytest -p no:cacheprovider "$@"
