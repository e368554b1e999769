"""Prints the totals of some result files in lit's JSON format.

A missing file is a step that did not get as far as running, so one failure.
"""

import json
import sys
from pathlib import Path


def read_codes(path: Path) -> list[str]:
    if not path.exists():
        print(f"{path} was not written")
        return ["FAIL"]
    return [test["code"] for test in json.loads(path.read_text())["tests"]]


def main() -> int:
    codes = [code for path in sys.argv[1:] for code in read_codes(Path(path))]
    ran = [code for code in codes if code not in ("UNSUPPORTED", "EXCLUDED")]
    passed = ran.count("PASS")
    print(f"{passed} passed, {len(ran) - passed} failed")
    return int(passed != len(ran))


if __name__ == "__main__":
    sys.exit(main())
