"""Runs inside a terminal and appends what is typed to a file, one JSON object a line. Usage: terminal_app.py LOG"""

import codecs
import json
import os
import sys
import tty

log = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
decoder = codecs.getincrementaldecoder("utf-8")("replace")
tty.setraw(0)
os.write(log, b'{"type": "ready"}\n')
while data := os.read(0, 65536):
    text = decoder.decode(data).replace("\r", "\n")
    os.write(log, json.dumps({"type": "input", "text": text}).encode() + b"\n")
