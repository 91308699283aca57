"""CoNLL-U treebanks: a row for each word, with its span in the sentence."""

import io
from collections.abc import Iterator
from itertools import islice

import conllu
from conllu.exceptions import ParseException

from probeaudit.datasets._formats.sheet import Sheet, keys_of
from probeaudit.datasets._text_files import read_text
from probeaudit.errors import InputError

_Word = dict[str, object]


def read_treebank(name: str) -> Sheet:
    lines = io.StringIO(read_text(name), newline=None).readlines()
    # The parser keeps no line numbers, but gives one token for each of these lines.
    numbers = [number for number, line in enumerate(lines, start=1) if line.strip()[:1] not in ("", "#")]
    records: list[_Word] = []
    places: list[int] = []
    done, sentences, documents, document = 0, 0, 0, "0"
    try:
        for sentence in conllu.parse_incr(io.StringIO("".join(lines))):
            about = sentence.metadata
            if "newdoc" in about or "newdoc id" in about:
                documents += 1
                document = about.get("newdoc id", str(documents))
            sentences += bool(sentence)
            shared = {"sentence": about.get("sent_id", str(sentences)), "document": document}
            for place, word in _words(sentence):
                records.append(word | shared | {"id": f"{shared['sentence']}:{word['id']}"})
                places.append(numbers[done + place])
            done += len(sentence)
    except ParseException as error:
        raise InputError(
            f"{name}, line {numbers[done]}: the sentence that starts here is not valid CoNLL-U. {error}"
        ) from None
    for record in records:
        record["group"] = record["document" if documents > 1 else "sentence"]
    return Sheet(keys_of(records), records, places)


def _words(sentence: conllu.TokenList) -> Iterator[tuple[int, _Word]]:
    """Each word, with its place among the sentence's lines. An empty node is not in the text."""
    for token in sentence:
        if set(sentence.default_fields or ()) - set(token) or not token["id"] or not token["form"]:
            raise ParseException(f"The word {token['form']!r} lacks a field. Write an empty one as _.")
    tokens = list(_written_tokens(sentence))
    text = sentence.metadata.get("text") or _joined([token for token, _ in tokens])
    end = 0
    for token, words in tokens:
        start = len(text) - len(text[end:].lstrip())
        end = start + len(token["form"])
        if text[start:end] != token["form"]:
            raise ParseException(
                f"Its `# text` has {text[start:end]!r} where the word is {token['form']!r}. Make them agree."
            )
        # "don't" is "do" and "n't". "du" is "de" and "le", which can only share its span.
        fused = "".join(word["form"] for _, word in words) != token["form"]
        for place, word in words:
            stop = end if fused else start + len(word["form"])
            yield place, {"text": text, "start": start, "end": stop, "fused": fused} | _fields(word)
            start = start if fused else stop
    if tokens and text[end:].strip():
        raise ParseException(f"Its `# text` goes on past the last word, with {text[end:][:40]!r}.")


def _written_tokens(
    sentence: conllu.TokenList,
) -> Iterator[tuple[conllu.Token, list[tuple[int, conllu.Token]]]]:
    """Each token as the text has it, with the words that it holds."""
    lines = ((place, token) for place, token in enumerate(sentence) if "." not in str(token["id"]))
    for place, token in lines:
        if isinstance(token["id"], int):
            yield token, [(place, token)]
            continue
        first, _, last = token["id"]
        words = list(islice(lines, min(last - first + 1, len(sentence))))
        if len(words) != last - first + 1 or any(w["id"] != first + n for n, (_, w) in enumerate(words)):
            raise ParseException(f"The words {first} to {last} must follow the token {token['form']!r}.")
        yield token, words


def _joined(tokens: list[conllu.Token]) -> str:
    return "".join(
        token["form"] + ("" if (token["misc"] or {}).get("SpaceAfter") == "No" else " ") for token in tokens
    ).rstrip()


def _fields(word: conllu.Token) -> _Word:
    fields: _Word = {}
    for key, value in word.items():
        if key in ("feats", "misc"):
            fields |= {f"{key}.{name}": member for name, member in (value or {}).items()}
        elif key != "deps":
            fields[key] = None if value == "_" and key != "form" else value
    return fields
