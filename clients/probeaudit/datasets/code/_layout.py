"""Prints a syntax tree as people write code: one statement a line, indented, with the usual spaces."""

from tree_sitter import Node

from probeaudit.datasets.code._syntax import UNPARSEABLE, UnusableError


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FILES = _set("module program translation_unit compilation_unit preproc_if preproc_ifdef preproc_else")
_BODIES = _set(
    "block compound_statement statement_block constructor_body class_body interface_body declaration_list "
    "field_declaration_list switch_body switch_block"
)
_CASES = _set("case_statement default_statement switch_case switch_default switch_section")
_CASE_GROUP = "switch_block_statement_group"
_CONTROLS = _set(
    "if_statement else_clause else_if_clause while_statement do_statement for_statement for_in_statement "
    "for_range_loop enhanced_for_statement foreach_statement"
)
_CLAUSES = _set("else elif elseif except finally catch")
_DEFINITIONS = _set(
    "function_definition function_declaration method_declaration method_definition constructor_declaration "
    "class_definition class_declaration struct_declaration decorated_definition class_specifier"
)
_VERBATIM = _set(
    "string string_literal char_literal character_literal encapsed_string template_string regex "
    "interpolated_string_expression verbatim_string_literal raw_string_literal user_defined_literal "
    "variable_name preproc_include preproc_def preproc_function_def preproc_call"
)
_PREFIXED = _set(
    "unary_expression unary_operator unary_op_expression prefix_unary_expression update_expression "
    "pointer_expression pointer_declarator reference_declarator list_splat list_splat_pattern "
    "dictionary_splat dictionary_splat_pattern spread_element rest_pattern destructor_name decorator "
    "marker_annotation annotation reference_modifier by_ref"
)
_SUFFIXED = _set("update_expression postfix_unary_expression nullable_type")
_ANGLED = _set(
    "type_arguments type_parameters type_argument_list type_parameter_list template_argument_list "
    "template_parameter_list"
)
_TIGHT = _set("keyword_argument keyword_pattern default_parameter slice")
_SPACED = _set(
    "binary_expression conditional_expression ternary_expression enhanced_for_statement for_range_loop "
    "base_list base_class_clause field_initializer_list lambda_expression function_definition"
)
_KEYWORDS = _set(
    "if elif elseif else for foreach while switch catch except return yield throw raise assert del case echo "
    "in of is as and or not lambda function import with use using lock match let const var"
)
_JOINERS = _set(". -> :: ?.")
_HUG_LEFT = _set(", ; : ) ] }") | _JOINERS
_HUG_RIGHT = _set("( [ {") | _JOINERS


def laid_out(root: Node, source: bytes) -> str:
    printer = _Printer(source)
    try:
        printer.write(root, root.type, 0)
    except RecursionError:
        raise UnusableError(UNPARSEABLE) from None
    return "".join(printer.pieces).strip() + "\n"


class _Printer:
    def __init__(self, source: bytes) -> None:
        self._source = source
        self.pieces: list[str] = []
        self._last = ""
        self._gap = ""
        """What comes before the next token: nothing, a space or a line break."""
        self._after_operand = False

    def write(self, node: Node, kind: str, depth: int) -> None:
        children = node.children
        is_body, is_file = kind in _BODIES, kind in _FILES
        previous = ""
        for place, child in enumerate(children):
            own, inner = child.type, depth
            if is_body or is_file:
                inner += is_body and own not in ("{", "}", "access_specifier")
                if own not in ("{", ";", ":") and not (place == 1 and kind.startswith("preproc_if")):
                    apart = previous not in ("", "{") and own not in ("}", "text_interpolation")
                    self._break(inner, blank=apart and (own in _DEFINITIONS or previous in _DEFINITIONS))
            elif self._starts_line(kind, own, previous):
                inner += 1
                self._break(inner)
            elif self._follows_line(kind, own, previous):
                self._break(depth)
            if child.child_count and own not in _VERBATIM:
                self.write(child, own, inner)
            else:
                if own in _CLAUSES and kind != "conditional_expression" and not self._closes_body():
                    self._break(depth)
                self._token(child, kind, first=place == 0, last=place == len(children) - 1)
            previous = own

    def _closes_body(self) -> bool:
        return self._last == "}" and self.pieces[-2].startswith("\n")

    def _starts_line(self, kind: str, own: str, previous: str) -> bool:
        """Whether this is a statement under a header, with no braces around it."""
        if own in _BODIES:
            return False
        if kind in _CONTROLS:
            is_else_if = previous == "else" and own == "if_statement"
            return self._last in (")", "else", "do") and own.endswith("_statement") and not is_else_if
        return (kind in _CASES or kind == _CASE_GROUP) and own.endswith(("_statement", "_declaration"))

    def _follows_line(self, kind: str, own: str, previous: str) -> bool:
        if kind == "do_statement":
            return own == "while" and self._last != "}"
        return previous in ("decorator", "switch_label") and own != ":"

    def _break(self, depth: int, *, blank: bool = False) -> None:
        self._gap = "\n" * (1 + blank) + "    " * depth

    def _token(self, node: Node, parent: str, *, first: bool, last: bool) -> None:
        text = self._source[node.start_byte : node.end_byte].decode().strip()
        if not text:
            return
        is_operand = node.is_named or (text[0].isalpha() and text not in _KEYWORDS)
        if is_operand or text[0].isalpha():
            left, right = False, False
        else:
            left, right = self._hugs(text, parent, first=first, last=last)
            is_operand = text in (")", "]") or (text == ">" and parent in _ANGLED)
        gap = self._gap
        if gap == " " and left:
            gap = ""
        # `- -x` is not `--x`, and `1 .real` is not `1.real`.
        if not gap and self._last and self._last[-1] + text[0] in ("--", "++", "&&", "/*"):
            gap = " "
        if not gap and text == "." and self._last.isdecimal():
            gap = " "
        self.pieces += (gap, text)
        self._last, self._after_operand, self._gap = text, is_operand, "" if right else " "

    def _hugs(self, text: str, parent: str, *, first: bool, last: bool) -> tuple[bool, bool]:
        """Whether a mark touches what is on its left, and on its right."""
        if text in ("(", "["):
            return self._after_operand, True
        if parent in _TIGHT:
            return not first or self._last == "[", True
        if parent in _ANGLED and text in ("<", ">"):
            return self._after_operand or text == ">", text == "<"
        if first and parent in _PREFIXED:
            return False, True
        if last and parent in _SUFFIXED:
            return True, False
        if parent in _SPACED and (text in (".", "->") or (text == ":" and parent != "function_definition")):
            return False, False
        return text in _HUG_LEFT, text in _HUG_RIGHT
