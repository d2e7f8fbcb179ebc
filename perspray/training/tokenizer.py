"""An encoder's tokenizer, in the form that can be saved as `tokenizer.json`."""

from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoTokenizer

_END_OF_WORD = "</w>"
_WORD_GOES_ON = "@@"
# Python counts these four separators as white space, and the tokenizers library does not.
_WORD = r"[^\s\x1c-\x1f]+\n?"


def read_tokenizer(folder: Path, rows: int) -> tuple[Tokenizer, list[int]]:
    """The tokenizer, for an embedding table of so many `rows`, and the rows to copy onto the end of that table."""
    stock = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if len(stock) <= len(stock.all_special_ids):
        raise ValueError("it has no tokenizer files")
    if hasattr(stock, "backend_tokenizer"):
        return stock.backend_tokenizer, []
    if "bpe.codes" not in stock.vocab_files_names.values():
        raise ValueError(f"its {type(stock).__name__} runs only in Python, and cannot be saved as a tokenizer.json")
    if getattr(stock, "normalization", False):
        raise ValueError(
            "a tokenizer.json cannot normalise tweets. Set normalization to false in its tokenizer_config.json, "
            "and normalise the texts first"
        )
    if len(stock) > rows:
        raise ValueError(f"its tokenizer has {len(stock):,} tokens, and its embeddings only {rows:,}")
    return _from_bpe_codes(stock, rows)


def _from_bpe_codes(stock: Any, rows: int) -> tuple[Tokenizer, list[int]]:
    """The tokenizer of BERTweet or PhoBERT, which transformers has only in Python.

    Their merges pass through some pieces that their vocabularies lack, and transformers reads such a piece as `<unk>`
    if it is left over. A `tokenizer.json` must give every piece an id of its own. So each of those gets a new id, whose
    embedding is a copy of `<unk>`'s, and the encoder sees the same vectors.
    """
    added = stock.added_tokens_decoder
    merges = [pair for pair in sorted(stock.bpe_ranks, key=stock.bpe_ranks.get) if len(pair) == 2]
    pieces = [_as_piece(token) for token, index in stock.encoder.items() if index not in added]
    pieces += [piece for first, second in merges for piece in (first, second, first + second)]

    # No text gives a piece with a space in it, so these fill the ids that nothing uses.
    by_id = [added[index].content if index in added else f"unused {index}" for index in range(rows)]
    taken, copied = set(added), []
    for piece in dict.fromkeys(pieces):
        index = stock.encoder.get(_as_token(piece), stock.unk_token_id)
        if index in taken:
            by_id.append(piece)
            copied.append(index)
        else:
            by_id[index] = piece
            taken.add(index)

    ids = {piece: index for index, piece in enumerate(by_id)}
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token=stock.unk_token, end_of_word_suffix=_END_OF_WORD))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORD), "removed", invert=True)
    tokenizer.decoder = decoders.BPEDecoder(_END_OF_WORD)
    tokenizer.post_processor = processors.RobertaProcessing(
        (stock.sep_token, stock.sep_token_id), (stock.cls_token, stock.cls_token_id), trim_offsets=False
    )
    tokenizer.add_tokens(list(added.values()))
    return tokenizer, copied


def _as_piece(token: str) -> str:
    """The vocabulary marks the pieces after which a word goes on, and the merges mark those that end one."""
    goes_on = token.endswith(_WORD_GOES_ON) and token != _WORD_GOES_ON
    return token.removesuffix(_WORD_GOES_ON) if goes_on else token + _END_OF_WORD


def _as_token(piece: str) -> str:
    return piece.removesuffix(_END_OF_WORD) if piece.endswith(_END_OF_WORD) else piece + _WORD_GOES_ON
