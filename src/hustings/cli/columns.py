"""Figures in aligned columns. Nothing is wrapped or cut, however narrow the terminal."""

from collections.abc import Iterable, Sequence

from hustings.core.terminal import printable


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column is aligned left and the others right."""
    from rich.cells import cell_len

    cells = [
        [printable(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row] for row in (header, *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def line(row: list[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        return "  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:], strict=True)]).rstrip()

    return "\n".join([line(cells[0]), "  ".join("-" * width for width in widths), *map(line, cells[1:])])
