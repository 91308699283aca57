"""Labels Python with the interpreter's own parser. It shares no code with the product's engine."""

import ast
import builtins
import re
from collections import defaultdict

PREDICATES = {"all", "any", "bool", "callable", "hasattr", "isinstance", "issubclass"}
APPENDS = {"append", "appendleft", "extend", "add", "insert", "update"}


def by_ast(source, target):
    """The label of each occurrence, by its "line:column" and name."""
    tree, lines = ast.parse(source), source.encode().splitlines()
    found = booleans(tree) if target == "boolean" else Names(tree, lines).labels(target)
    return {
        (f"{name.lineno}:{len(lines[name.lineno - 1][: name.col_offset].decode()) + 1}", name.id): label
        for name, label in found
    }


def pairs(target, value):
    match target, value:
        case ast.Name(), _:
            return [(target, value)]
        case (ast.Tuple(left) | ast.List(left), ast.Tuple(right) | ast.List(right)):
            if len(left) == len(right) and not any(isinstance(item, ast.Starred) for item in left + right):
                return [pair for items in zip(left, right, strict=True) for pair in pairs(*items)]
    return []


def assignments(node):
    match node:
        case ast.Assign():
            return [pair for target in node.targets for pair in pairs(target, node.value)]
        case ast.AnnAssign() | ast.NamedExpr() if node.value:
            return pairs(node.target, node.value)
    return []


def operands(node):
    match node:
        case ast.Name():
            return [node]
        case ast.UnaryOp(op=ast.Not()):
            return operands(node.operand)
        case ast.BoolOp():
            return [name for value in node.values for name in operands(value)]
    return []


def is_boolean(node):
    match node:
        case ast.Constant(value=bool()) | ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.Call(func=ast.Name(id=name)):
            return name in PREDICATES
        case ast.BoolOp():
            return all(map(is_boolean, node.values))
    return False


def booleans(tree):
    for node in ast.walk(tree):
        match node:
            case ast.If() | ast.IfExp():
                label, names = "conditional", operands(node.test)
            case ast.comprehension():
                label, names = "conditional", [name for test in node.ifs for name in operands(test)]
            case ast.match_case():
                label, names = "conditional", operands(node.guard)
            case ast.While():
                label, names = "loop", operands(node.test)
            case ast.Return():
                label, names = "return", operands(node.value)
            case _:
                label, names = "assignment", [name for name, value in assignments(node) if is_boolean(value)]
        yield from ((name, label) for name in names)


class Scope:
    def __init__(self, kind, parent):
        self.kind, self.parent = kind, parent
        self.bound = defaultdict(set)
        self.outer = {}


class Names(ast.NodeVisitor):
    def __init__(self, tree, lines):
        self.lines = lines
        self.scope = self.module = Scope("module", None)
        self.looping = False
        self.scopes = {}
        self.uses = defaultdict(list)
        self.visit(tree)

    def labels(self, target):
        holders = {use: {self.owner(name) for name in self.uses[use]} for use in ("iterator", "index")}
        updated = {self.owner(name) for name in self.uses["updated"]} | {
            self.owner(name)
            for name, value in self.uses["assigned"]
            if self.owner(name) in [self.owner(read) for read in ast.walk(value) if read in self.scopes]
        }
        holders["accumulator"] = updated - holders["iterator"] - holders["index"]
        called = set(self.uses["called"])
        for name in self.scopes:
            scope, _ = owner = self.owner(name)
            kinds = scope.bound[name.id] if scope else set()
            if kinds == {"class"} and target == "class":
                yield name, "class"
            is_builtin = scope is self.module and name in called and hasattr(builtins, name.id)
            if kinds == {"variable"} and scope.kind != "class" and not is_builtin:
                yield name, target if owner in holders.get(target, ()) else "other"

    def owner(self, name):
        scope = own = self.scopes[name]
        while scope:
            if scope.outer.get(name.id) is ast.Global and scope is not self.module:
                scope = self.module
            elif scope.bound.get(name.id) and (scope.kind != "class" or scope is own):
                break
            else:
                scope = scope.parent
        return scope, name.id

    def note(self, name, kind=None, scope=None):
        self.scopes[name] = self.scope
        scope = scope or self.scope
        if kind and scope.outer.get(name.id) is not ast.Nonlocal:
            (self.module if name.id in scope.outer else scope).bound[name.id].add(kind)

    def spelled(self, word, node, *, last=False):
        """A Name for a word that `ast` keeps only as text."""
        line = node.end_lineno if last else node.lineno
        start, end = (0, node.end_col_offset) if last else (node.col_offset, None)
        found = list(re.finditer(rb"\b%s\b" % word.encode(), self.lines[line - 1][start:end]))
        offset = start + found[-1 if last else 0].start() if found else 0
        return ast.Name(word, lineno=line, col_offset=offset)

    def within(self, nodes, *, scope=None, looping=None):
        saved = self.scope, self.looping
        self.scope, self.looping = scope or self.scope, self.looping if looping is None else looping
        for node in filter(None, nodes):
            self.visit(node)
        self.scope, self.looping = saved

    def visit(self, node):
        if self.looping:
            self.uses["assigned"] += assignments(node)
        match node:
            case ast.Subscript(slice=ast.Tuple(keys)):
                self.uses["index"] += [key for key in keys if isinstance(key, ast.Name)]
            case ast.Subscript(slice=ast.Name() as key):
                self.uses["index"].append(key)
            case ast.Call(func=ast.Name() as name):
                self.uses["called"].append(name)
            case ast.Call(func=ast.Attribute(ast.Name() as name, method)) if (
                self.looping and method in APPENDS
            ):
                self.uses["updated"].append(name)
            case ast.AugAssign(target=ast.Name() as name) if self.looping:
                self.uses["updated"].append(name)
            case ast.ExceptHandler(name=str(word)):
                header_rest = ast.Name(lineno=node.type.end_lineno, col_offset=node.type.end_col_offset)
                self.note(self.spelled(word, header_rest), "variable")
            case ast.MatchAs(name=str(word)) | ast.MatchStar(name=str(word)):
                self.note(self.spelled(word, node, last=True), "variable")
            case ast.Global() | ast.Nonlocal():
                for word in node.names:
                    self.scope.outer[word] = type(node)
                    self.note(self.spelled(word, node))
            case ast.alias():
                self.note(ast.Name(node.asname or node.name.partition(".")[0]), "import")
        super().visit(node)

    def visit_Name(self, node):
        self.note(node, "variable" if isinstance(node.ctx, ast.Store) else None)

    def visit_arg(self, node):
        self.note(ast.Name(node.arg, lineno=node.lineno, col_offset=node.col_offset), "variable")

    def visit_NamedExpr(self, node):
        scope = self.scope
        while scope.kind == "comprehension":
            scope = scope.parent
        self.note(node.target, "variable", scope)
        self.visit(node.value)

    def visit_FunctionDef(self, node):
        given = node.args
        parameters = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
        self.within([*given.defaults, *given.kw_defaults, *(each and each.annotation for each in parameters)])
        if not isinstance(node, ast.Lambda):
            self.note(ast.Name(node.name), "function")
            self.within([*node.decorator_list, node.returns])
        body = node.body if isinstance(node.body, list) else [node.body]
        self.within([*parameters, *body], scope=Scope("function", self.scope), looping=False)

    def visit_ClassDef(self, node):
        self.note(self.spelled(node.name, node), "class")
        self.within([*node.decorator_list, *node.bases, *node.keywords])
        self.within(node.body, scope=Scope("class", self.scope))

    def bind_loop(self, target):
        names = [name for name in ast.walk(target) if isinstance(name, ast.Name)]
        self.uses["iterator"] += [name for name in names if isinstance(name.ctx, ast.Store)]

    def visit_For(self, node):
        self.bind_loop(node.target)
        self.within([node.target, node.iter, *node.orelse])
        self.within(node.body, looping=True)

    def visit_While(self, node):
        self.within([node.test, *node.body], looping=True)
        self.within(node.orelse)

    def visit_ListComp(self, node):
        first = node.generators[0].iter
        self.visit(first)
        parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        for clause in node.generators:
            self.bind_loop(clause.target)
            parts += [part for part in (clause.target, clause.iter, *clause.ifs) if part is not first]
        self.within(parts, scope=Scope("comprehension", self.scope), looping=True)

    def generic_visit(self, node):
        match node:
            case ast.AsyncFunctionDef() | ast.Lambda():
                self.visit_FunctionDef(node)
            case ast.AsyncFor():
                self.visit_For(node)
            case ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self.visit_ListComp(node)
            case _:
                super().generic_visit(node)
