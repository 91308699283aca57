"""Writes programs in XLCoST's tokenised form."""

import io
import re
import tokenize
from pathlib import Path

from tests.code import marked

TITLES = {
    "c": "C",
    "cpp": "C++",
    "csharp": "C#",
    "java": "Java",
    "javascript": "Javascript",
    "php": "PHP",
    "python": "Python",
}

_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_COMMENT = r"//.*|/\*.*?\*/"
_TOKEN = re.compile(
    rf"{_COMMENT}|#.*|{_STRING}|`[^`]*`|\w+|\+\+|--|&&|\|\||<<|->|::|=>|[-+*/=!<>]=|\S",
)


def translation(language):
    """One problem in every language, of about the size of XLCoST's, and laid out as the product does it."""
    return (Path(__file__).parent / "translations" / f"{language}.txt").read_text(encoding="utf-8")


def _spread(token):
    """A string's spaces become marks, and its words and signs get spaces between them."""
    if token[-1] not in "\"'":
        return token
    return " ".join(re.findall(r"[^\W▁]+|\S", token.replace(" ", "▁").replace("\\n", "\0"))).replace(
        "\0", "STRNEWLINE"
    )


def tokenised(language, source):
    if language == "python":
        layout = {tokenize.NEWLINE: "NEW_LINE", tokenize.INDENT: "INDENT", tokenize.DEDENT: "DEDENT"}
        tokens = [
            layout.get(token.type, token.string)
            for token in tokenize.generate_tokens(io.StringIO(source).readline)
            if token.type not in (tokenize.COMMENT, tokenize.NL, tokenize.ENDMARKER)
        ]
    else:
        tokens = [token for token in _TOKEN.findall(source) if not re.match(_COMMENT, token)]
    return " ".join(f"{token} NEW_LINE" if token[0] == "#" else _spread(token) for token in tokens)


def write_corpus(folder, problems):
    for language in TITLES:
        write_pair_file(folder, language, dict.fromkeys(problems, tokenised(language, translation(language))))
    return folder


def write_pair_file(folder, language, lines, *, other="python"):
    """`lines` holds a tokenised program for each problem."""
    title, other_title = TITLES[language], TITLES["c" if language == other else other]
    folder = folder / f"{title}-{other_title}"
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"val-{title}-{other_title}-tok{marked.SUFFIXES[language]}"
    file.write_text("".join(f"{line}\n" for line in lines.values()), encoding="utf-8")
    (folder / f"val-{title}-map.jsonl").write_text("".join(f"{problem}\n" for problem in lines))
    return file
