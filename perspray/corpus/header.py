"""Finding the header among a sheet's first rows, and the rows of the table beneath it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from perspray.corpus.columns import plain
from perspray.errors import InputError

Row = tuple[int, list[str]]
ROWS_SEARCHED = 40


def likeliest_header(rows: Sequence[Row], expected: frozenset[str]) -> tuple[tuple[int, int], int]:
    """The first row with the most expected names, else the first as wide as most rows.

    Returns how well it fits, to compare ways of splitting the same lines, and its index.
    """
    widths = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
    hits = [len({plain(cell) for cell in cells} & expected) for _, cells in rows]
    usual_width = Counter(width for width in widths if width).most_common(1)[0][0] if any(widths) else 0
    # A line such as "Task:, irony" above the table has an expected name too, but is narrower than the table.
    index = max(range(len(rows)), key=lambda i: (widths[i] >= usual_width or hits[i] > 1, hits[i], -i))
    return (hits[index], widths[index]), index


def table_rows(header: Row, rows: Iterable[Row], source: str) -> tuple[list[str], Iterator[Row]]:
    """Column names, and the rows that hold data, each as wide as the header."""
    names = [cell.strip() for cell in header[1]]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f'{source}, row {header[0]}: two columns are named "{twice[0]}". Rename one')
    width = max(index for index, name in enumerate(names) if name) + 1

    def data() -> Iterator[Row]:
        for number, cells in rows:
            if len(cells) != width:
                if "".join(cells[len(names) :]).strip():
                    raise InputError(
                        f"{source}, row {number} has {len(cells)} cells, and the header has {len(names)}. "
                        "Put quotes round a text that holds the separator"
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            if "".join(cells).strip() and (width == 1 or cells != header[1][:width]):
                yield number, cells

    return [name or f"column {index + 1}" for index, name in enumerate(names[:width])], data()
