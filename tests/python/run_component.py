"""`wasmtime run -Sinherit-env --dir . COMPONENT ARGUMENTS...` on Python's wasmtime.

With --imports, it lists what a component imports.
"""

import json
import sys

from wasmtime import Config, Engine, ExitTrap, Store, WasiConfig
from wasmtime.component import Component, Linker

config = Config()
config.cache = True
engine = Engine(config)
component = Component.from_file(engine, sys.argv[1])
if sys.argv[2:] == ["--imports"]:
    print(json.dumps(sorted({name.split("@")[0] for name in component.type.imports(engine)})))
    sys.exit()

wasi, store, linker = WasiConfig(), Store(engine), Linker(engine)
wasi.argv = sys.argv[1:]
wasi.inherit_env()
wasi.inherit_stdin()
wasi.inherit_stdout()
wasi.inherit_stderr()
wasi.preopen_dir(".", ".")
store.set_wasi(wasi)
linker.add_wasip2()
instance = linker.instantiate(store, component)
command = instance.get_export_index(store, "wasi:cli/run@0.2.0")
try:
    sys.exit(instance.get_func(store, instance.get_export_index(store, "run", command))(store).tag != "ok")
except ExitTrap as ended:
    sys.exit(ended.code)
