"""Writing files whole or not at all, and the text formats that we read back."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lit_bwe.errors import UserError

ASSETS = Path(__file__).parent / "assets"
# A spreadsheet runs a cell that starts like this. The quote is here so that the escape can be undone.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@contextmanager
def atomic(path: Path, private_as: Path | None = None) -> Iterator[Path]:
    """Yields a hidden path beside `path`, with the same extension, which replaces it if the block succeeds.

    From its first byte, the file is closed to those who cannot read the file `private_as`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}.partial{path.suffix}")
    try:
        if private_as:
            _create_as_private(partial, private_as)
        yield partial
        partial.replace(path)
    except PermissionError as error:
        if error.filename != str(partial):
            raise
        cause = "another program has it open, or it is protected" if error.filename2 else "its folder is not writable"
        raise UserError(f"cannot write {path}: {cause}") from error
    finally:
        partial.unlink(missing_ok=True)


def _create_as_private(path: Path, original: Path) -> None:
    status = original.stat()
    mode = 0o600 | status.st_mode & 0o066
    for folder in set(original.resolve().parents) - set(path.resolve().parents):
        entering = folder.stat().st_mode & 0o011
        mode &= 0o600 | entering * 0o6  # a closed folder guards the files in it
    path.touch(mode)
    created = path.stat()
    if created.st_gid != status.st_gid and not mode & 0o004:  # another group has other members
        with suppress(PermissionError):  # FAT has no permissions to set
            path.chmod(created.st_mode & 0o700)


def safe_name(text: str) -> str:
    """`text` as one part of a path on any system."""
    return re.sub(r"[^\w.-]+", "_", text).strip(".")[-80:]


def write_json(path: Path, content: Mapping[str, Any], indent: int | None = 2) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(content, indent=indent) + "\n")


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """Reads one of our own files, all of which state a format version."""
    try:
        content = json.loads(path.read_bytes())
        too_new = content["format"] > newest_format
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged or was not written by lit-bwe ({error})") from error
    if too_new:
        raise UserError(f"{path} was written by a newer lit-bwe; upgrade to open it")
    return content


def read_yaml(path: Path) -> Any:
    """Reads `1e-4` as a number, and refuses a key that stands twice, where PyYAML would keep the last."""
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            seen = set()
            for key, _ in node.value:
                if str(key.value) in seen:
                    raise UserError(f"{path} sets {key.value!r} a second time on line {key.start_mark.line + 1}")
                seen.add(str(key.value))
            return super().construct_mapping(node, deep)

    Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), None)
    try:
        return yaml.load(path.read_bytes(), Loader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Columns come in order of first use. Text that a spreadsheet would run gets a leading quote."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        lines: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
        csv.writer(file).writerows(map(_cell, line) for line in lines)


def read_csv(path: Path, required: Iterable[str] = ()) -> list[dict[str, str]]:
    """The inverse of `write_csv`, with every cell as text."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            lines = [list(map(_text, line)) for line in csv.reader(file) if "".join(line).strip()]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"{path} is not CSV in UTF-8; save it as that ({error})") from error
    columns, *rows = lines or [[]]
    for column in required:
        if column not in columns:
            raise UserError(f"{path} has no column {column!r}; its first line must name the columns, with commas")
    for number, row in enumerate(rows, 2):
        if len(row) != len(columns):
            raise UserError(f"row {number} of {path} has {len(row)} cells, but there are {len(columns)} columns")
    return [{column: cell for column, cell in zip(columns, row, strict=True) if column} for row in rows]


def _text(cell: str) -> str:
    """A byte of a file name that is not UTF-8 is stored as its escape, such as `\\udce9`."""
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda escape: chr(int(escape[1], 16)), cell.removeprefix("'"))


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"
    return None if value != value else value  # NaN is an empty cell
