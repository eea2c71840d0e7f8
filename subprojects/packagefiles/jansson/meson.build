# jansson as a static library, for 64-bit Linux with glibc: nothing needs probing.
project('jansson', 'c', version: '2.14', license: 'MIT',
        default_options: ['warning_level=0', 'werror=false'])

configure_file(
  input: 'src/jansson_config.h.in',
  output: 'jansson_config.h',
  configuration: {
    'var': 'var', # In a comment.
    'json_inline': 'inline',
    'json_have_long_long': 1,
    'json_have_localeconv': 1,
    'json_have_atomic_builtins': 1,
    'json_have_sync_builtins': 1,
  },
)

private = {'USE_URANDOM': 1, 'INITIAL_HASHTABLE_ORDER': 3}
foreach feature : [
  'ATOMIC_BUILTINS', 'CLOSE', 'ENDIAN_H', 'FCNTL_H', 'GETPID', 'GETTIMEOFDAY', 'OPEN', 'READ',
  'SCHED_H', 'SCHED_YIELD', 'STDINT_H', 'SYS_STAT_H', 'SYS_TIME_H', 'SYS_TYPES_H', 'UNISTD_H',
]
  private += {'HAVE_' + feature: 1}
endforeach
configure_file(output: 'jansson_private_config.h', configuration: private)

sources = []
foreach name : [
  'dump', 'error', 'hashtable', 'hashtable_seed', 'load', 'memory', 'pack_unpack', 'strbuffer',
  'strconv', 'utf', 'value', 'version',
]
  sources += 'src' / name + '.c'
endforeach

flags = ['-D_GNU_SOURCE', '-DHAVE_CONFIG_H']
includes = include_directories('.', 'src')
jansson_dep = declare_dependency(
  include_directories: includes,
  link_with: static_library('jansson', sources, c_args: flags, include_directories: includes),
)
