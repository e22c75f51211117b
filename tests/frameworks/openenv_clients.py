"""Run by the Python of scripts/openenv, whose import of OpenEnv is slow: runs each line of its input as a program.

A line is a JSON string of code. The answer is a line with what the code printed, and its traceback if it failed.
"""

import io
import json
import sys
import traceback
from contextlib import redirect_stdout

names = {}
for line in sys.stdin:
    with redirect_stdout(io.StringIO()) as printed:
        try:
            exec(json.loads(line), names)
            failure = None
        except Exception:
            failure = traceback.format_exc()
    print(json.dumps([printed.getvalue(), failure]), flush=True)
