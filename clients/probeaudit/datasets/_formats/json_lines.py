"""JSON Lines: one object a line."""

import io
import json
from collections import Counter

from probeaudit.datasets._formats.sheet import Sheet, keys_of
from probeaudit.errors import InputError

_MEND = 'Write one JSON object on each line, like {"text": "...", "label": "..."}.'


def read_json_lines(text: str, name: str) -> Sheet:
    records, lines = [], []
    # str.splitlines would also break at U+2028 and U+0085, which JSON strings may hold unescaped.
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.strip():
            records.append(_record(line.rstrip(), f"{name}, line {number}"))
            lines.append(number)
    return Sheet(keys_of(records), records, lines)


def _record(line: str, where: str) -> dict[str, object]:
    def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
        members = dict(pairs)
        if len(members) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"{where}: the key {key!r} appears twice. Remove or rename one.")
        return members

    try:
        record = json.loads(line, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"{where}: not valid JSON ({error.msg}: column {error.colno}). {_MEND}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{where}: a number is too long, or the nesting too deep. {_MEND}") from None
    if not isinstance(record, dict):
        raise InputError(f"{where}: this is JSON, but not an object. {_MEND}")
    return record
