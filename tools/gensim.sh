#!/usr/bin/env bash
# Installs gensim, an oracle of the tests and a rival in the races, with the pip on the PATH.
# Its latest release has no wheel for this Python, and the C files in its source archive no longer
# compile (https://github.com/piskvorky/gensim/issues/3634). Without them its build runs Cython.
set -euo pipefail
version=4.4.0
work=build/gensim/$(python -c 'import sysconfig; print(sysconfig.get_config_var("SOABI"))')

if ! compgen -G "$work/*.whl" >/dev/null; then
  unset CFLAGS CXXFLAGS LDFLAGS  # those are for mlcore's kernels
  pip download --quiet --no-deps --no-binary gensim --dest "$work" "gensim==$version"
  tar -xf "$work/gensim-$version.tar.gz" -C "$work"
  source=$work/gensim-$version
  find "$source" \( -name '*.c' -o -name '*.cpp' \) -delete
  # The archive lacks this file. It holds edit distances, which we never call.
  echo 'FastSS = editdist = None' >"$source/gensim/similarities/fastss.pyx"
  pip wheel --quiet --no-deps --wheel-dir "$work" "$source"
fi
pip install --quiet "$work"/*.whl
