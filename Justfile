set positional-arguments

# Install system packages, uv and .venv
setup:
    scripts/setup

# Start a desktop and serve it
up *args:
    scripts/up "$@"

# Run the static checks and the tests; --all adds the slow ones
test *args:
    scripts/test "$@"

# Measure branch coverage of the tests, subprocesses included; arguments go to pytest
coverage *args:
    scripts/coverage "$@"

# Write generated/ and docs/reference/ from spec/
generate: setup
    .venv/bin/deskspec generate && .venv/bin/deskspec publish --only reference --out docs/reference

# Build the docs into site/, and check every link and anchor
docs *args:
    scripts/docs "$@"

# Format the code and apply ruff's safe fixes
format: setup
    .venv/bin/ruff check --fix-only && .venv/bin/ruff format

# Time deskspec against the reference
bench *args: setup
    .venv/bin/python -m bench "$@"

# Make 50,000 mixed calls, and check that nothing grows and no input is lost
soak *args: setup
    .venv/bin/python -m bench.soak "$@"
