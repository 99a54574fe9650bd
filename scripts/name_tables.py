#!/usr/bin/env python3
"""Prints src/frontend/syntax/name_tables.inc: what NFKC needs to know of the characters that names can hold."""

import sys
import textwrap
import unicodedata
from collections.abc import Iterable

HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)  # They follow a rule.

Row = tuple[int, ...]


def in_runs(rows: Iterable[tuple[int, int]], step: int) -> list[Row]:
    """Joins (code, value) rows whose codes rise by 1 and whose values rise by `step` into (first, last, value)."""
    runs: list[Row] = []
    for code, value in rows:
        if runs and code == runs[-1][1] + 1 and value == runs[-1][2] + step * (code - runs[-1][0]):
            runs[-1] = (runs[-1][0], code, runs[-1][2])
        else:
            runs.append((code, code, value))
    return runs


def print_table(declaration: str, rows: Iterable[Row]) -> None:
    items = " ".join("{" + ",".join(map(str, row)) + "}," for row in rows)
    print(f"\nconstexpr {declaration}[] = {{\n{textwrap.fill(items, 120)}\n}};")


def main() -> None:
    characters = [chr(code) for code in range(128, sys.maxunicode + 1) if f"a{chr(code)}".isidentifier()]
    parts = {ord(c): unicodedata.normalize("NFKD", c) for c in characters if ord(c) not in HANGUL_SYLLABLES}
    parts = {code: text for code, text in parts.items() if text != chr(code)}
    pairs = []
    for code in parts:
        fields = unicodedata.decomposition(chr(code)).split()
        if len(fields) == 2 and not fields[0].startswith("<") and unicodedata.is_normalized("NFC", chr(code)):
            pairs.append((int(fields[0], 16), int(fields[1], 16), code))

    print(f"// Made by scripts/name_tables.py from Unicode {unicodedata.unidata_version}.")
    print_table("Run replacements", in_runs(((code, ord(text)) for code, text in parts.items() if len(text) == 1), 1))
    print_table("Part expansions", ((code, ord(c)) for code, text in parts.items() if len(text) > 1 for c in text))
    print_table("Run classes", in_runs(((ord(c), rank) for c in characters if (rank := unicodedata.combining(c))), 0))
    print_table("Pair compositions", sorted(pairs))


if __name__ == "__main__":
    main()
