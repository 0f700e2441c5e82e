"""Run bnpl and its peers side by side, and write the table of docs/speed.md.

    python benchmarks/speed.py [RACE...] --graph-tool PYTHON --rscript RSCRIPT --galaxies galaxies.npz

Everything takes about an hour. The rows of races that are not run stay as they are.
"""

import argparse
import os
import re
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "speed.md"
HEAD = "| Work | bnpl | Beside | Ratio |\n|---|--:|---|--:|\n"


def write_row(row: tuple[str, ...]) -> None:
    line, text = f"| {' | '.join(row)} |\n", PAGE.read_text(encoding="utf-8")
    print(line, end="", flush=True)
    (table,) = re.findall(rf"{re.escape(HEAD)}(?:\|.*\n)*", text)
    lines = {each.split(" | ")[0]: each for each in [*table.splitlines(keepends=True), line]}
    PAGE.write_text(text.replace(table, "".join(lines.values())), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("races", nargs="*", help="by default all; a wrong name lists them")
    parser.add_argument("--graph-tool", default=sys.executable, help="a Python that has graph-tool")
    parser.add_argument("--rscript", default="Rscript", help="one that has NIMBLE")
    parser.add_argument("--galaxies", type=Path, help="the 82 velocities in km/s, as x")
    options = parser.parse_args()
    # Libraries count the cores when they are imported, and child processes inherit this.
    options.cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, options.cores[:1])
    from races import RACES, NotInstalled

    if unknown := set(options.races) - set(RACES):
        parser.error(f"there is no race {', '.join(unknown)}; there are {', '.join(RACES)}")
    for name in options.races or RACES:
        try:
            for row in RACES[name](options):
                write_row(row)
        except NotInstalled as error:
            print(f"{name}: skipped, since {error}", flush=True)


if __name__ == "__main__":
    main()
