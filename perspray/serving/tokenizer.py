"""A tokenizer that does by itself what `Model` and `training/tokens.py` do around it."""

import json

from tokenizers import Regex, Tokenizer, normalizers

from perspray.model.fine_tune import StoredFineTune
from perspray.training.tokens import _CHARACTERS_A_TOKEN

# Python's own idea of white space, which also has four control characters.
_SPACE = r"[\s\x1c-\x1f]"
# The most that a repetition may count in the tokenizers' regular expressions.
_MOST_REPEATS = 100_000
_NOT_A_CHARACTER = "\ufdd0"


def self_contained(fine_tune: StoredFineTune, max_tokens: int) -> Tokenizer:
    """It trims, truncates and pads."""
    tokenizer = Tokenizer.from_str(fine_tune.tokenizer.to_str())
    # Its own truncation keeps every combination of the pieces that it cuts from a pair, so the texts are cut first.
    longest = min(_CHARACTERS_A_TOKEN * max_tokens, _MOST_REPEATS)
    tidying = [
        normalizers.Replace(Regex(rf"\A{_SPACE}+|(?<!{_SPACE}){_SPACE}++\z"), ""),
        normalizers.Replace("\r\n", "\n"),
        # Without the atomic group, tokenizers 1.0 unrolls the repetition and refuses the pattern as too large.
        normalizers.Replace(Regex(rf"\A(?>[\s\S]){{{longest}}}\K[\s\S]+"), ""),
    ]
    tokenizer.normalizer = normalizers.Sequence([*tidying, *filter(None, [tokenizer.normalizer])])
    tokenizer.enable_truncation(max_tokens)
    padding = fine_tune.config.get("pad_token_id") or 0
    tokenizer.enable_padding(pad_id=padding, pad_token=tokenizer.id_to_token(padding))
    return tokenizer


def with_special_tokens_as_text(tokenizer: Tokenizer) -> Tokenizer:
    """One for which a "[SEP]" that somebody typed is text. The file has no place for `encode_special_tokens`."""
    content, kept = json.loads(tokenizer.to_str()), []
    for token in content["added_tokens"]:
        if not token["special"]:
            kept.append(token)
        elif tokenizer.model.token_to_id(token["content"]) is None:
            # Tokens beyond the vocabulary are numbered in order, so this one must keep its place.
            kept.append(token | {"content": _NOT_A_CHARACTER + token["content"]})
    return Tokenizer.from_str(json.dumps(content | {"added_tokens": kept}))
