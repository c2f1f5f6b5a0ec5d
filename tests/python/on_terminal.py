"""Runs a command on a terminal of its own, types a line at its question, and prints all that was shown."""

import contextlib
import json
import os
import pty
import sys

typed, *command = sys.argv[1:]
pid, terminal = pty.fork()
if pid == 0:
    os.execv(command[0], command)
shown = b""
# Linux reports the end as an error.
with contextlib.suppress(OSError):
    while more := os.read(terminal, 4096):
        shown += more
        if shown.endswith(b"[y/N] "):
            os.write(terminal, f"{typed}\n".encode())
os.waitpid(pid, 0)
print(json.dumps(shown.decode()))
