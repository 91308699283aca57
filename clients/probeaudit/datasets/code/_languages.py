"""All that the engine knows of each language: its grammar, its query file and its kinds of node."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from importlib.util import decode_source

import tree_sitter
import tree_sitter_python


@dataclass(frozen=True)
class Language:
    name: str
    grammar: tree_sitter.Language
    decode: Callable[[bytes], str]
    names: Set[str]
    strings: Set[str]
    functions: Set[str]
    classes: Set[str]
    scopes: Set[str]
    blocks: Set[str]
    """Nodes whose children are statements."""
    clauses: Set[str]
    """Nodes that count as statements though no block holds them."""

    @cached_property
    def query(self) -> tree_sitter.Query:
        source = files(__package__).joinpath("queries", f"{self.name}.scm").read_text(encoding="utf-8")
        return tree_sitter.Query(self.grammar, source)


_PYTHON = Language(
    name="python",
    grammar=tree_sitter.Language(tree_sitter_python.language()),
    # As the interpreter reads source: by its coding line, with every line end a line feed.
    decode=decode_source,
    names={"identifier"},
    strings={"string"},
    functions={"function_definition"},
    classes={"class_definition"},
    scopes={
        "module",
        "class_definition",
        "function_definition",
        "lambda",
        "list_comprehension",
        "set_comprehension",
        "dictionary_comprehension",
        "generator_expression",
    },
    blocks={"module", "block"},
    clauses={"elif_clause", "except_clause", "decorator", "function_definition", "class_definition"},
)

BY_SUFFIX = {".py": _PYTHON, ".pyw": _PYTHON}
