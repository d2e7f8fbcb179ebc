"""Showing one result in two places: as text in a terminal, and as tables in a notebook."""

from abc import ABC, abstractmethod
from html import escape

import pandas as pd

from perspray.console import figure, say, show_table

# A block is a paragraph, or a table whose index is not shown.
type Block = str | pd.DataFrame


class Shown(ABC):
    """A result that is read as paragraphs and tables."""

    @abstractmethod
    def blocks(self) -> list[Block]: ...

    def show(self) -> None:
        """Print the result as the command line does."""
        for number, block in enumerate(self.blocks()):
            if number:
                say()
            if isinstance(block, str):
                say(block)
            else:
                show_table(list(block.columns), block.itertuples(index=False))

    def _repr_html_(self) -> str:
        parts = [
            f"<p>{escape(block)}</p>" if isinstance(block, str) else block.map(figure).to_html(index=False, border=0)
            for block in self.blocks()
        ]
        # Without these classes, a notebook sets whatever stands between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
