"""Parses and logs a call of a fake tool, and makes it fail as faults.json specifies.

That file maps "NAME INDEX", the INDEX-th call with that name, to one of these faults:

  "before"  fail without any effect
  "after"   take effect, and then fail
  TEXT      fail without any effect, and print TEXT. A tool may define further faults.
"""

import fcntl
import json
import os
import sys
from pathlib import Path

STATE_DIRECTORY = Path(os.environ["FAKE_STATE_DIRECTORY"])
FLAGS = dict(text[2:].partition("=")[::2] for text in sys.argv[1:] if text.startswith("--"))
OPERANDS = [text for text in sys.argv[1:] if not text.startswith("--")]


def read_json(file_name, default):
    path = STATE_DIRECTORY / file_name
    return json.loads(path.read_text()) if path.exists() else default


def run_call(name, function, transient_message, custom_faults=()):
    """Prints the result of `function(index, fault)`, unless the call fails."""
    with (STATE_DIRECTORY / "tools.log").open("a+") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        log.seek(0)
        index = log.read().splitlines().count(name)
        print(name, file=log)
    fault = read_json("faults.json", {}).get(f"{name} {index}")
    if fault not in (None, "after", *custom_faults):
        sys.exit(transient_message if fault == "before" else fault)
    try:
        output = function(index, fault)
    finally:
        if fault == "after":
            sys.exit(transient_message)
    print(output or "", end="")
