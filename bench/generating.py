"""Time `deskspec generate` on a large spec, and its refusal of hostile ones: `python -m bench.generating`."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_OPERATION = """\
  set_{n}:
    summary: Set number {n}.
    request:
      type: object
      required: [level]
      properties:
        level: {{type: integer, minimum: 0, maximum: {n}, description: How much.}}
        mode: {{type: string, enum: [fast, slow], default: fast, description: How.}}
        tags: {{type: array, items: {{type: string, maxLength: 9}}, description: Labels.}}
        owner: {{$ref: "#/$defs/Owner"}}
    response:
      type: object
      properties:
        level: {{type: integer, description: How much.}}
        owner: {{$ref: "#/$defs/Owner"}}
    errors: [invalid_argument]
    examples:
      - request: {{level: 0, owner: {{name: a}}}}
        response: {{level: 0}}
"""
_HEAD = """\
extension: urn:acme:large/v1
summary: A large extension.
$defs:
  Owner: {type: object, properties: {name: {type: string}, boss: {$ref: "#/$defs/Owner"}}}
methods:
"""
_ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))

# Each spec, and the exit status that it must get.
SPECS = {
    "200 operations": (_HEAD + "".join(_OPERATION.format(n=n) for n in range(200)), 0),
    "alias bomb": (f"a0: &a0 a\n{_ALIASES}", 1),
    "100,000 levels": ("a: " + "[" * 100_000, 1),
}


def main() -> None:
    for name, (text, status) in SPECS.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "large.yaml").write_text(text)
            command = [sys.executable, "-m", "deskspec.cli", "generate", "large.yaml", "--out", "out"]
            start, cpu_start = time.monotonic(), _children_cpu_s()
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if result.returncode != status:
                sys.exit(f"{name}: exit {result.returncode}\n{result.stderr}")
            print(f"{name}: {time.monotonic() - start:.1f} s, {_children_cpu_s() - cpu_start:.1f} s of CPU")


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
