"""Results go to standard output; advice, errors and progress to standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tqdm import tqdm

from objrec_ros.errors import LibraryError, ObjrecError


def say(line: str) -> None:
    """Print a result at once, clear of any progress bar."""
    tqdm.write(_printable(line))
    sys.stdout.flush()


def note(line: str) -> None:
    tqdm.write("objrec: " + " ".join(_printable(line).split()), sys.stderr)


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "") -> None:
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        say(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


class Failures:
    """Counts what went wrong, so that one bad file does not stop a folder."""

    def __init__(self) -> None:
        self.count = 0
        self._depth = 0

    @contextmanager
    def noted(self, subject: object = "") -> Iterator[None]:
        """Report a refusal within the block, and carry on. A failing library ends the whole command."""
        self._depth += 1
        try:
            yield
        except (ObjrecError, OSError) as error:
            if isinstance(error, BrokenPipeError) or (isinstance(error, LibraryError) and self._depth > 1):
                raise
            message = str(error)
            if isinstance(error, OSError) and error.filename:
                message = f"{error.filename}: {error.strerror}"
            note(f"error: {message}" if message.startswith(str(subject)) else f"error: {subject}: {message}")
            self.count += 1
        finally:
            self._depth -= 1


def _printable(line: str) -> str:
    """A file's name need not be valid in the terminal's encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)
