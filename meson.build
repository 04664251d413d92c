project('mlcore', 'c', 'cpp', 'cython',
  version: '0.1.0',
  meson_version: '>=1.13',
  default_options: ['buildtype=release', 'cpp_std=c++17', 'warning_level=0'],
)
py = import('python').find_installation(pure: false)

install_subdir('mlcore', install_dir: py.get_install_dir())
subdir('src')
