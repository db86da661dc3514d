"""A sweep's trials as CSV."""

import csv
import re

from inkmill import storage
from inkmill.sweeps.standings import Standings

_OWN = ("rank", "trial", "status", "score", "margin")
_PLAIN = re.compile(r"[^\W\d]|/")  # What begins otherwise, a spreadsheet may take for a formula, a number or a date.


def write(standings: Standings) -> None:
    rows = [
        {key: row[key] for key in _OWN} | row["keys"] | row["figures"] | {"reason": row["reason"]}
        for row in standings.rows()
    ]
    columns = [*dict.fromkeys([*_OWN, *(key for row in rows for key in row if key != "reason")]), "reason"]
    # Without the byte-order mark, Excel misreads accents.
    with (
        storage.whole_file(standings.folder.table) as partial,
        partial.open("w", -1, "utf-8-sig", "replace", "") as file,
    ):
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)


def cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and not _PLAIN.match(value) else value
