# Each folder lists its kernels: in `per_level` those that gain from wider vectors, in `once` the rest.
once = []
per_level = []
# Cython's depfile misses a cimport from another folder, so here is what each uses beside common/.
folders = {
  'common': [], 'distance': [], 'linear': [], 'tree': [], 'manifold': [], 'words': [], 'neural': [],
  'table': [], 'svm': ['distance'], 'cluster': ['distance'], 'density': ['distance', 'linear'],
}
headers = {}
foreach folder, used : folders
  found = run_command(
    'sh', '-c', 'cd "$0" && find "$@" -name "*.pxd"', meson.current_source_dir(), 'common', used,
    check: true,
  )
  headers += {folder: files(found.stdout().split())}
  subdir(folder)
endforeach

cpp = meson.get_compiler('cpp')
cython = meson.get_compiler('cython').cmd_array()
openmp = dependency('openmp', language: 'cpp', required: get_option('openmp'))
if not openmp.found()
  warning('OpenMP was not found: this build of mlcore will use one thread.')
endif

levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64' and get_option('cpu_levels') != 'baseline'
  avx2 = {'avx2': ['-march=x86-64-v3']}
  avx512 = {'avx512': ['-march=x86-64-v4', '-mavx512vnni', '-mprefer-vector-width=512']}
  if get_option('cpu_levels') == 'all'
    levels += avx2 + avx512
  elif cpp.has_define('__AVX512VNNI__', args: '-march=native')  # asks about the CPU, builds nothing
    levels += avx512
  elif cpp.has_define('__AVX2__', args: '-march=native')
    levels += avx2
  endif
endif

# Neither flag reorders arithmetic: one fuses multiply and add, the other lets sqrt be a vector.
cpp_args = ['-ffp-contract=fast', '-fno-math-errno']
directives = 'wraparound=False,cdivision=True,initializedcheck=False,auto_pickle=False,binding=False'
if get_option('boundscheck')
  cpp_args += ['-D_GLIBCXX_ASSERTIONS', '-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST']
else
  directives += ',boundscheck=False'
endif

# Cython finds a .pxd by its dotted name, so src/ has to appear as mlcore/_kernels/.
package = meson.current_build_dir() / 'include' / 'mlcore'
run_command('mkdir', '-p', package, check: true)
run_command('ln', '-sfn', meson.current_source_dir(), package / '_kernels', check: true)

utility = custom_target(output: '_cyutility.c', command: [cython, '-3', '--generate-shared=@OUTPUT@'])
py.extension_module('_cyutility', utility, install: true, subdir: 'mlcore/_kernels')

# A kernel is translated once and keeps one module name; mlcore._kernels picks a level's file.
foreach kernel : once + per_level
  stem = kernel.underscorify()
  source = custom_target(
    input: kernel + '.pyx', output: stem + '.cpp', depfile: stem + '.cpp.dep',
    depend_files: headers[kernel.split('/')[0]],
    command: [
      cython, '-3', '--cplus', '--depfile', '-X', directives, '-I', package / '..',
      '--shared=mlcore._kernels._cyutility',
      '--module-name=mlcore._kernels.' + kernel.replace('/', '.'), '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  foreach level, flags : levels
    if level == 'baseline' or kernel in per_level
      py.extension_module(stem + '_' + level, source,
        cpp_args: cpp_args + flags, include_directories: 'common', dependencies: openmp,
        install: true, subdir: 'mlcore/_kernels',
      )
    endif
  endforeach
endforeach
