"""Markdown tables, printed a row at a time."""

import click


class Table:
    def __init__(self, *columns: str) -> None:
        """Prints the heading. Pad a column's name to make room for longer cells."""
        self._widths = [len(column) for column in columns]
        self.add(*columns)
        self.add(*["---"] * len(columns))

    def add(self, *cells: str) -> None:
        click.echo(f"| {' | '.join(cell.ljust(width) for cell, width in zip(cells, self._widths, strict=True))} |")
