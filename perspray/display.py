"""Showing one result in two places: as text in a terminal, and as tables in a notebook."""

import re
from abc import ABC, abstractmethod
from html import escape

import pandas as pd

from perspray.console import figure, safe, say, show_table

# A block is a paragraph, which may have several lines, or a table whose index is not shown.
type Block = str | pd.DataFrame

_STARTS_WITH_A_NUMBER = re.compile(r"[-+]?\.?\d")


class Shown(ABC):
    """A result that is read as paragraphs and tables."""

    def __init_subclass__(cls) -> None:
        """A notebook stores the `repr` beside the tables, and a dataclass's own would put all its data there."""
        cls.__repr__ = cls.__str__  # type: ignore[method-assign, assignment]

    @abstractmethod
    def blocks(self) -> list[Block]: ...

    def show(self) -> None:
        """Print the result as the command line does."""
        for number, block in enumerate(self._blocks_as_text()):
            if number:
                say()
            if isinstance(block, str):
                say(block)
            else:
                show_table(list(block.columns), block.itertuples(index=False), _columns_of_words(block))

    def __str__(self) -> str:
        parts = [block if isinstance(block, str) else block.to_string(index=False) for block in self._blocks_as_text()]
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [
            _paragraph(block) if isinstance(block, str) else block.to_html(index=False, border=0)
            for block in self._blocks_as_text()
        ]
        # Without these classes, a notebook sets whatever stands between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _blocks_as_text(self) -> list[Block]:
        """The blocks that hold something, with every cell as text, and no control character."""
        return [
            _printable(block) if isinstance(block, str) else block.astype(object).map(_cell).rename(columns=_printable)
            for block in self.blocks()
            if len(block)
        ]


def _printable(text: object) -> str:
    return safe(text).plain


def _cell(value: object) -> str:
    return "" if value is pd.NA else _printable(figure(value))


def _columns_of_words(table: pd.DataFrame) -> int:
    """How many columns come before the first that has a number. They are set to the left, as is the very first."""
    has_number = [any(map(_STARTS_WITH_A_NUMBER.match, cells)) for _, cells in table.items()]
    return next((place for place, found in enumerate(has_number) if found and place), len(has_number))


def _paragraph(text: str) -> str:
    return f"<p>{'<br>'.join(map(escape, text.splitlines()))}</p>"
