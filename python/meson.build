# The wheel takes the command, the shim, and what is tagged here.
tag = 'python-runtime'

python.install_sources(
  'cudnnguard/__init__.py',
  'cudnnguard/__main__.py',
  'cudnnguard/py.typed',
  subdir: 'cudnnguard',
  pure: true,
  install_tag: tag,
)

# For `python -m cudnnguard`: pip's --target leaves out bin/ if another package has made one.
custom_target(
  'command beside the shim',
  input: command,
  output: 'cudnnguard',
  command: ['cp', '@INPUT@', '@OUTPUT@'],
  install: true,
  install_dir: shim_dir,
  install_tag: tag,
)

install_data('../include/cudnnguard.h', install_dir: environment_dir / 'include', install_tag: tag)
# Copies, as meson-python has no place for a man page, and knows one destination for each file.
foreach source, target : {
  'cudnnguard.1': ['man/man1', 'cudnnguard.1'],
  'completion.bash': ['bash-completion/completions', 'cudnnguard.bash'],
}
  configure_file(
    input: '../tools/cli' / source,
    output: target[1],
    copy: true,
    install_dir: environment_dir / 'share' / target[0],
    install_tag: tag,
  )
endforeach
install_subdir(
  '../docs',
  install_dir: environment_dir / 'share/doc/cudnnguard',
  strip_directory: true,
  install_tag: tag,
)
