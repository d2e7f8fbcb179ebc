"""What the benchmarks' command lines share."""

import argparse
import sys
from contextlib import contextmanager

from perspray.errors import InputError


class _Help(argparse.RawDescriptionHelpFormatter, argparse.ArgumentDefaultsHelpFormatter):
    pass


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=_Help)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting, as for a sweep")
    return parser


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


@contextmanager
def plain_errors():
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")
