cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

foreach name : [
  'demangle', 'diagnose', 'elf_file', 'escape', 'fatbin', 'load_error', 'record', 'routine', 'settings',
]
  test(name, executable('test_' + name, name + '.c', dependencies: [core, cmocka]))
endforeach

# For tests/integration/test_rules.py.
shared_module('rules_probe', 'rules_probe.c', dependencies: core, gnu_symbol_visibility: 'hidden')
