"""All that the engine knows of each language besides its query file."""

import builtins
from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from importlib.util import decode_source

import tree_sitter
import tree_sitter_c
import tree_sitter_c_sharp
import tree_sitter_cpp
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_php
import tree_sitter_python

from probeaudit.errors import InputError


def _utf8(content: bytes) -> str:
    return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    title: str
    suffixes: tuple[str, ...]
    load: Callable[[], object]
    decode: Callable[[bytes], str] = _utf8
    """To text whose every line end is a line feed."""
    shared_query: str | None = None
    declares_first: bool = False
    """A local name is visible only from its declaration on."""
    hides_class_bodies: bool = False
    """A method does not see the names of its class's body."""
    assignment_declares: bool = False
    """Assigning to an undeclared name makes a global."""
    folds_class_names: bool = False
    sigil: bytes = b""
    """What a variable starts with. It is no part of the name."""
    predefined: Set[str] = frozenset()
    """Globals that exist before the program assigns them."""

    @cached_property
    def grammar(self) -> tree_sitter.Language:
        return tree_sitter.Language(self.load())

    @cached_property
    def query(self) -> tree_sitter.Query:
        folder = files(__package__).joinpath("queries")
        parts = [folder.joinpath(f"{part}.scm") for part in (self.shared_query, self.name) if part]
        return tree_sitter.Query(self.grammar, "".join(part.read_text(encoding="utf-8") for part in parts))


_ALL = [
    Language("c", "C", (".c", ".h"), tree_sitter_c.language, shared_query="c_family", declares_first=True),
    Language(
        "cpp",
        "C++",
        (".cpp", ".cc", ".cxx", ".hpp", ".hh", ".hxx"),
        tree_sitter_cpp.language,
        shared_query="c_family",
        declares_first=True,
    ),
    Language("csharp", "C#", (".cs",), tree_sitter_c_sharp.language),
    Language("java", "Java", (".java",), tree_sitter_java.language, declares_first=True),
    Language(
        "javascript",
        "JavaScript",
        (".js", ".mjs", ".cjs"),
        tree_sitter_javascript.language,
        assignment_declares=True,
        predefined={"exports", "module", "require", "process", "console", "window", "document", "location"},
    ),
    Language("php", "PHP", (".php",), tree_sitter_php.language_php, folds_class_names=True, sigil=b"$"),
    Language(
        "python",
        "Python",
        (".py", ".pyw"),
        tree_sitter_python.language,
        # As the interpreter reads source: by its coding line.
        decode=decode_source,
        hides_class_bodies=True,
        predefined=frozenset(dir(builtins)) - {"_"},
    ),
]

LANGUAGES = {language.name: language for language in _ALL}
BY_SUFFIX = {suffix: language for language in _ALL for suffix in language.suffixes}
BY_SPELLING = LANGUAGES | {language.title.lower(): language for language in _ALL}


def language_named(name: str) -> Language:
    if name.lower() not in BY_SPELLING:
        raise InputError(f"there is no language {name!r}. Use one of {', '.join(LANGUAGES)}.")
    return BY_SPELLING[name.lower()]
