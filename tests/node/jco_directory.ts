// For `jco serve --jco-import`: opens the working directory to the component, in place of the whole file system.

import { _setPreopens } from "@bytecodealliance/preview2-shim/filesystem";

_setPreopens({ "/": process.cwd() });
