"""tool_host.py COMPONENT NAME=VALUE...: a host that offers any component's exported functions as tools.

It first prints each function's description and parameters. Then it answers each line of `[function, arguments]` from a
new instance, which gets the variables and the working directory. An argument that is left out is none, or an empty list.
"""

import json
import sys
from pathlib import Path
from typing import Any

from wasmtime import Config, Engine, Store, WasiConfig
from wasmtime.component import Component, FuncType, Linker, ListType, Record, Variant, VariantType


def number_at(data: bytes, at: int) -> tuple[int, int]:
    """Reads LEB128, and gives the place after it too."""
    value = shift = 0
    while True:
        byte, at = data[at], at + 1
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            return value, at


def descriptions(wasm: bytes) -> dict[str, str]:
    """From the section `package-docs`, which is a version byte and then JSON."""
    at = 8
    while at < len(wasm):
        kind = wasm[at]
        size, start = number_at(wasm, at + 1)
        at = start + size
        if kind == 0 and wasm.startswith(b"\x0cpackage-docs", start):
            worlds = json.loads(wasm[start + len(b"\x0cpackage-docs") + 1 : at])["worlds"].values()
            return {name: about["docs"] for world in worlds for name, about in world["func_exports"].items()}
    return {}


def from_json(value: Any, kind: object) -> object:  # noqa: ANN401
    if isinstance(kind, ListType):
        return [from_json(item, kind.element) for item in value or []]
    if isinstance(kind, VariantType):
        return Variant(value["tag"], value.get("val"))
    return value


def to_json(value: object) -> object:
    if isinstance(value, Record):
        return {name: to_json(field) for name, field in vars(value).items()}
    if isinstance(value, list):
        return [to_json(item) for item in value]
    return value


def result_to_json(value: object) -> dict[str, object]:
    """wasmtime tags a result only if its two sides have the same type. Every error here is a string."""
    if isinstance(value, Variant):
        return {value.tag: to_json(value.payload)}
    return {"err" if isinstance(value, str) else "ok": to_json(value)}


config = Config()
config.cache = True
engine, wasm = Engine(config), Path(sys.argv[1]).read_bytes()
component, linker = Component(engine, wasm), Linker(engine)
linker.add_wasip2()

exports = {name: getattr(item, "ty", item) for name, item in component.type.exports(engine).items()}
functions = {name: dict(kind.params) for name, kind in exports.items() if isinstance(kind, FuncType)}
described = descriptions(wasm)
listing = {name: {"description": described.get(name), "parameters": list(own)} for name, own in functions.items()}
print(json.dumps(listing), flush=True)

for line in sys.stdin:
    function, arguments = json.loads(line)
    assert set(arguments) <= set(functions[function]), f"{function} does not take all of {list(arguments)}"
    wasi, store = WasiConfig(), Store(engine)
    wasi.env = [variable.split("=", 1) for variable in sys.argv[2:]]
    wasi.inherit_stderr()
    wasi.preopen_dir(".", ".")
    store.set_wasi(wasi)
    export = linker.instantiate(store, component).get_func(store, function)
    values = [from_json(arguments.get(name), kind) for name, kind in functions[function].items()]
    print(json.dumps(result_to_json(export(store, *values))), flush=True)
