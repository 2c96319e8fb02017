"""Runs `tsc`, and reports its errors in every file but those that biome.json leaves out.

`tsc` checks whatever a checked file imports, and has no setting that exempts a file. So its report is filtered.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LOCATED_ERROR = re.compile(r"(?P<file>.+?)\(\d+,\d+\): error TS(?P<code>\d+):")
# After a syntax error in any file `tsc` checks no types at all, so that is never left out.
SYNTAX_CODE = re.compile(r"(1|8|17)\d{3}")


def is_exempt(error: str, patterns: list[str]) -> bool:
    found = LOCATED_ERROR.match(error)
    return found is not None and f"!{found['file']}" in patterns and not SYNTAX_CODE.fullmatch(found["code"])


def main() -> int:
    patterns = json.loads((ROOT / "biome.json").read_text())["files"]["includes"]
    command = [ROOT / "node_modules/.bin/tsc", "--pretty", "false"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    # An indented line continues the error above it.
    errors = re.findall(r"^\S.*(?:\n .*)*", result.stdout, re.MULTILINE)
    reported = [error for error in errors if not is_exempt(error, patterns)]
    crashed = result.stderr or result.returncode < 0 or (result.returncode and not errors)
    if reported or crashed:
        print(*reported, result.stderr, sep="\n", end="", file=sys.stderr)
        return 1
    print("tsc found no errors in the checked files.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
