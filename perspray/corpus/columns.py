"""Which column is which."""

import re
import shlex
from collections.abc import Iterable

from perspray.errors import InputError, listed

_FILLED_FOR_A_TEXT = 0.8
# For each role, names in tiers: a later tier counts only where no earlier one is present.
USUAL = {
    "item": (
        "item itemid task taskid instance instanceid exampleid sampleid commentid tweetid postid textid messageid "
        "docid documentid questionid unitid idoriginal idtext",
        "id uid hitid",
    ),
    "annotator": (
        "annotator annotatorid worker workerid rater raterid coder coderid labeler labelerid labeller labellerid "
        "judge reviewer reviewerid moderator moderatorid contributorid participant participantid completedby",
        "user userid username",
    ),
    "label": (
        "label annotation answer rating judgment judgement verdict decision vote choice",
        "labels class category response target score",
    ),
    "text": ("text", "tweet sentence utterance commenttext tweettext reply", "comment message content body post"),
    "pair": ("parenttext textpair text2 context",),
    "split": ("split", "partition"),
}


def plain(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def usual_names(role: str) -> list[str]:
    return " ".join(USUAL[role]).split()


USUAL_NAMES = frozenset(name for role in USUAL for name in usual_names(role))


def named(columns: Iterable[str], name: str, setting: str, source: str) -> str:
    """The column that a setting names."""
    columns = list(columns)
    matches = [name] if name in columns else [column for column in columns if plain(column) == plain(name)]
    if len(matches) != 1:
        raise InputError(f'{source} has no column "{name}" ({setting}). Its columns are {listed(columns, 30)}')
    return matches[0]


def find(columns: Iterable[str], role: str, given: str | None, source: str, section: str = "data") -> str | None:
    """The column given for a role, else the one with a usual name, else None."""
    columns = list(columns)
    setting = f"{section}.{'text' if role == 'pair' else role}"
    if given:
        return named(columns, given, setting, source)
    for tier in USUAL[role]:
        matches = [column for column in columns if plain(column) in tier.split()]
        if len(matches) > 1:
            choices = " or ".join(f"--set {shlex.quote(f'{setting}={column}')}" for column in matches)
            raise InputError(f"{source}: the {role} column could be any of {listed(matches)}. Decide with {choices}")
        if matches:
            return matches[0]
    return None


def require(columns: Iterable[str], role: str, given: str | None, source: str, section: str = "data") -> str:
    columns = list(columns)
    if column := find(columns, role, given, source, section):
        return column
    raise InputError(absent(columns, role, source, section))


def absent(columns: Iterable[str], role: str, source: str, section: str = "data") -> str:
    return (
        f"{source} has no {role} column under a usual name. Name it with --set {section}.{role}=COLUMN. "
        f"Its columns are {listed(columns, 30)}"
    )


def text_columns(columns: Iterable[str], given: list[str] | None, source: str, section: str = "data") -> list[str]:
    """One column, or a pair."""
    columns = list(columns)
    if given:
        return [named(columns, name, f"{section}.text", source) for name in given]
    text, pair = require(columns, "text", None, source, section), find(columns, "pair", None, source, section)
    return [text, pair] if pair else [text]


def check_guessed_text(column: str, filled: float, source: str) -> None:
    """A column such as "comment" that is often empty is likelier to hold the annotators' remarks than the texts."""
    if filled < _FILLED_FOR_A_TEXT and plain(column) != "text":
        raise InputError(
            f'{source}: "{column}" is empty for {1 - filled:.0%} of the items, so it may not be their text. '
            "Name the text column with --set data.text=COLUMN"
        )
