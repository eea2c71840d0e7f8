# jansson as a static library, for 64-bit Linux with glibc: nothing needs probing.
project('jansson', 'c', version: '2.14', license: 'MIT',
        default_options: ['warning_level=0', 'werror=false'])

configure_file(
  input: 'src/jansson_config.h.in',
  output: 'jansson_config.h',
  configuration: {
    'json_inline': 'inline',
    'json_have_long_long': 1,
    'json_have_localeconv': 1,
    'json_have_atomic_builtins': 1,
    'json_have_sync_builtins': 1,
  },
)

flags = ['-D_GNU_SOURCE', '-DUSE_URANDOM', '-DINITIAL_HASHTABLE_ORDER=3']
foreach feature : [
  'ATOMIC_BUILTINS', 'CLOSE', 'ENDIAN_H', 'FCNTL_H', 'GETPID', 'GETTIMEOFDAY', 'OPEN', 'READ',
  'SCHED_H', 'SCHED_YIELD', 'STDINT_H', 'SYS_STAT_H', 'SYS_TIME_H', 'SYS_TYPES_H', 'UNISTD_H',
]
  flags += '-DHAVE_' + feature
endforeach

sources = []
foreach name : [
  'dump', 'error', 'hashtable', 'hashtable_seed', 'load', 'memory', 'pack_unpack', 'strbuffer',
  'strconv', 'utf', 'value', 'version',
]
  sources += 'src' / name + '.c'
endforeach

includes = include_directories('.', 'src')
jansson_dep = declare_dependency(
  include_directories: includes,
  link_with: static_library('jansson', sources, c_args: flags, include_directories: includes),
)
