if have_kernels
  custom_target(
    'simulated kernels',
    input: 'host.cc',
    output: 'libgpusim_kernels.so',
    depfile: 'host.d',
    command: [
      clang, kernel_flags, '-I' + meson.current_source_dir() / '..', '-fno-math-errno', '-fPIC',
      '-shared', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@',
    ],
    build_by_default: true,
  )
endif
