import pytest

from probeaudit.errors import InputError
from tests.code import marked


@pytest.mark.parametrize("target", marked.TARGETS)
@pytest.mark.parametrize("language", marked.SUFFIXES)
def test_every_occurrence_has_its_expected_label(label, language, target):
    source = marked.source(language)
    rows = label(source, language, target).rows
    assert marked.described(rows) == marked.expected(language, target)
    assert {row.attributes["language"] for row in rows} == {language}
    assert label("\ufeff" + source.replace("\n", "\r\n"), language, target).rows == rows


@pytest.mark.parametrize("language", marked.SUFFIXES)
def test_strict_drops_what_is_merely_returned(label, language):
    rows = label(marked.source(language), language, strict=True).rows
    expected = [row for row in marked.expected(language, "boolean") if row[1] in ("done", "big", "loud")]
    assert marked.described(rows) == expected


def found(labelled):
    return " ".join(f"{row.text[row.start : row.end]}:{row.label}" for row in labelled.rows)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a = True; b = 1; c = x < y; d = not x", "a:assignment c:assignment d:assignment"),
        ("a = x or y; b = (x < 1 or isinstance(x, y)); c = len(x)", "b:assignment"),
        ("a = b = False; self.c = True; d[e] = True; f(g=True)", "a:assignment b:assignment"),
        ("a, b = 0, True; c, d, e = *x, True, *y", "b:assignment"),
        ("if (a := x > 1): pass", "a:assignment"),
        ("if a and not (b or c.d) or e(f): pass\nelif g: pass", "a:conditional b:conditional g:conditional"),
        ("x = a if b else c", "b:conditional"),
        ("x = (a if  # why\n b  # so\n else c)", "b:conditional"),
        ("x = [a for a in b if c]", "c:conditional"),
        ("while not done and n > 0: pass", "done:loop"),
        ("def f():\n return a\n return b, c\n return not d\n return e + 1", "a:return d:return"),
        ("'if a: b = True'  # while c:\nassert d\nif e: pass", "e:conditional"),
    ],
)
def test_the_boolean_rule(label, source, expected):
    assert found(label(source)) == expected


def test_strict_needs_evidence_about_the_same_variable(label):
    source = (
        "def f(a: bool, b=False, c=0):\n d = c > 1\n if a or b or c:\n  return d\n return c\n"
        "def g(d):\n return d\n"
    )
    assert found(label(source, strict=True)) == "d:assignment a:conditional b:conditional d:return"
    assert len(label(source).rows) == 7


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("indent", ["    ", "\t"])
def test_a_method_is_dedented_but_its_strings_are_not(label, line_end, indent):
    source = 'class A:\n>@x\n>def f(é):\n>>s = """😀\n>>two"""\n# left\n>>def g():\n>>>"ü"; return é\n'
    [row] = label("\ufeff" + source.replace(">", indent).replace("\n", line_end)).rows
    expected = 'def f(é):\n>s = """😀\n>>two"""\n# left\n>def g():\n>>"ü"; return é'.replace(">", indent)
    assert (row.text, row.start, row.end) == (expected, len(expected) - 1, len(expected))
    assert row.id == f"p.py:8:{3 * len(indent) + 13}"


def test_code_outside_functions_gets_its_own_statement(label):
    rows = label("import x\nfor i in x:\n    if i: pass\nclass A:\n    y = 1\n    on = True\n").rows
    assert [row.text for row in rows] == ["for i in x:\n    if i: pass", "on = True"]


def test_a_coding_line_is_honoured(label):
    assert found(label("# coding: latin-1\ncafé = True\n".encode("latin-1"))) == "café:assignment"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("if i and is_in(i, ii):  # i\n    go(i)", "if <mask> and is_in(<mask>, ii):"),
        ("if 0: pass\nelif f or f'f':\n    pass\nelse: pass", "elif <mask> or f'f':"),
        ("def f():\n    while (a and\n           b()): pass", "while (<mask> and\n       b()):"),
        ("def f():\n    x = 1; return x  # x", "return <mask>"),
        ("match x:\n    case 1 if a: pass", "case 1 if <mask>:"),
        ("@cache(1 if a else 2)\ndef f(): pass", "@cache(1 if <mask> else 2)"),
    ],
)
def test_the_masked_statement(label, source, expected):
    [row] = label(source).rows
    assert row.views == {"masked_statement": expected}


def test_a_very_long_chain_is_labelled(label):
    assert found(label("x = " + " or ".join(["a < 1"] * 1500), max_chars=10**5)) == "x:assignment"


@pytest.mark.parametrize(
    ("language", "source", "target", "expected"),
    [
        ("c", "void f(int n, int s) { for (s = 0; n; n /= 2) g(); }", "iterator", "n n n"),
        ("c", "void f() { for (int i = 0, j = 0; i < 3; i++) j += 2; }", "iterator", "i j i i j"),
        ("java", "class A { void f() { for (var it = g(); it.more();) {} } }", "iterator", "it it"),
        ("php", "<?php for ($i = $n; $i > 0;) $n = --$i;", "iterator", "i i i"),
        ("cpp", "void f(int *a, int i) { vector<int> v(a[i]); }", "index", "i i"),
        ("python", "def f(a, i, j, k, m): a[i, j], a[k:], a[-m]", "index", "i j i j"),
        ("python", "for x in g():\n n = 0\n a = {}\n a[0] += x\n n += 1", "accumulator", "n n"),
        ("python", "for x in g(): t += x\nelse: u += 1", "accumulator", "t"),
        ("csharp", "int a = 0, b = 1; while (G()) (a, b) = (b, a + b);", "accumulator", "b b b b"),
        (
            "csharp",
            "foreach (var k in o with { k = 1 }) F(o is { k: 1 }, new A { z = { k = 1 } });",
            "iterator",
            "k",
        ),
        ("php", "<?php foreach ($a as [$key => $v]) f($key);", "iterator", "v"),
        ("c", "struct tm t; struct stat { int a; }; int stat(); int n = stat();", "class", "stat"),
        ("cpp", "struct list {}; list a; std::list<int> b;", "class", "list list"),
        ("python", "class A: pass\ndef f(A): return A\nx.A = A", "class", "A A"),
        ("cpp", "struct A { A(); }; A::A() {} struct B : A { B() : A() {} };", "class", "A A A A B A B A"),
        ("java", "class Entry { Map.Entry<K, V> e; Entry next; }", "class", "Entry Entry"),
        ("csharp", "class Stack { Generic.Stack<int> s; }", "class", "Stack"),
        ("python", "def f(i, j, k, m): a[(i, j)], a[(k)], a[(m + 1)]", "index", "i j k i j k"),
        ("c", "void f(int i, int j) { a[(i)] = a[(j + 1)]; }", "index", "i i"),
        ("cpp", "void f(int i, int j, int k) { m[{i, j}] = a[(k)]; }", "index", "i j k i j k"),
        ("csharp", "void F(int i, int j, int k) { m[(i, j)] = a[(k)]; }", "index", "i j k i j k"),
        ("csharp", "void F(int i, int j, int k) => G(a?[i], new D { [j] = 1 }, [k]);", "index", "i j i j"),
        ("java", "class A { void f(int i, String p) { g(a[(i)], Paths.get(p)); } }", "index", "i i"),
        ("javascript", "(i, url) => a[(i)] + axios.get(url)", "index", "i i"),
        ("php", "<?php $a[($i)] = $a[($j + 1)];", "index", "i"),
        ("c", "int n; char **f(int n); typedef int (*g)(int n); int h() { return a[n]; }", "index", "n n"),
        ("cpp", "int n, i; struct A { int n; }; void A::f() { a[n] = a[i]; }", "index", "i i"),
        ("csharp", "foreach ((int a, int b) in ps) F(a);", "iterator", "a b a"),
        ("csharp", "void F() { while (G(out var v)) H(v); while (G(out var v)) v++; }", "accumulator", "v v"),
        ("javascript", "for (const li of xs) f(<li key={li}><li /></li>);", "iterator", "li li"),
        (
            "c",
            "void f(int i, int n, int t) { for (n = abs(n), i = 0; i < n; i++) t++; }",
            "accumulator",
            "t t",
        ),
        ("c", "void f(int i, int n) { while (g()) for (n /= 2, i = 0; ; i++); }", "accumulator", "n n"),
        ("php", "<?php while (f()) list($a, $b) = array($b, $a + $b);", "accumulator", "b b b"),
        ("php", "<?php while (f()) $stack->push($x);", "accumulator", "stack"),
        ("php", "<?php [$a, $b] = [1, true];", "boolean", "b"),
    ],
)
def test_the_edges_of_the_roles(label, language, source, target, expected):
    rows = label(source, language, target).rows
    assert " ".join(row.attributes["name"] for row in rows if row.label != "other") == expected


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("java", "a.append(1).append(2); if (b.add(1)) f(!c.add(1)); f(d.add(ONE), (d.add(ONE)).mod(M));"),
        (
            "csharp",
            'a.Append(1).AppendLine(); if (b.Add(1)) f(!c.Add(1)); f(d.Insert(0, ""), d.Append(1).Sum());',
        ),
    ],
)
def test_an_append_counts_in_a_chain_or_a_test(label, language, body):
    source = f"class A {{ void f(T a, T b, T c, T d) {{ while (g()) {{ {body} }} }} }}"
    rows = label(source, language, "accumulator").rows
    assert {row.attributes["name"] for row in rows if row.label == "accumulator"} == set("abc")


def test_strict_takes_no_pointer_or_array_for_a_boolean(label):
    source = (
        "void f(bool &a, bool b = 0) { bool c, d = g(), *p = g(), v[2]; if (a && b && c && d && p && v); }"
    )
    assert [row.attributes["name"] for row in label(source, "cpp", strict=True).rows] == list("abcd")


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("c", "#define N 9 // room for a[9]\nint f(int a) { return a; }"),
        ("c", '#define HELP "--wait for \\"x[1]"\n#pragma omp parallel for\nint f(int a) { return a; }'),
        ("python", "def f(a):\n      # odd\n    b = [\n  1]; c = 2\n  # odd\n    return a"),
        ("c", "#define MOD(a) a %= 7\nint f(int a) { return a; }"),
        ("python", "import os\n\fdef f(a):\n    return a"),
        ("python", "def f(a):\n    b = 1; \\\n  c = 2\n    return a"),
    ],
)
def test_what_only_looks_unsafe_is_labelled(label, language, source):
    assert found(label(source, language)) == "a:return"


@pytest.mark.parametrize(
    ("language", "around"),
    [
        ("c", "void f(int ii) {{ {} }}"),
        ("cpp", "namespace n {{ void f(int ii) {{ {} }} }}"),
        ("csharp", "class A {{ void F(int ii) {{ {} }} }}"),
        ("java", "class A {{ void f(int ii) {{ {} }} }}"),
        ("javascript", "function f(ii) {{ {} }}"),
    ],
)
def test_a_header_is_masked_without_its_body(label, language, around):
    kind = "let" if language == "javascript" else "int"
    body = f"for ({kind} i = 0; i < ii; i++) if (i > 1) g(i); else do g(); while (i > 2);"
    rows = label(around.format(body), language, "iterator").rows
    assert [row.views["masked_statement"] for row in rows if row.label == "iterator"] == [
        *[f"for ({kind} <mask> = 0; <mask> < ii; <mask>++)"] * 3,
        "if (<mask> > 1)",
        "g(<mask>);",
        "while (<mask> > 2);",
    ]
    assert {row.text.lower() for row in rows} == {
        f"{'function f(' if kind == 'let' else 'void f(int '}ii) {{ {body} }}"
    }


def test_php_keeps_its_dollar_out_of_the_span(label):
    [row] = label("<p>$a</p><?php if ($a) { echo $a; }", "php").rows
    assert (row.text[row.start : row.end], row.views["masked_statement"]) == ("a", "if ($<mask>)")


@pytest.mark.parametrize("target", ["iterator", "accumulator"])
def test_an_update_in_a_macro_could_hide_a_role(label, target):
    source = '#define ADD(t) puts("a://b"); t += 1\nvoid f(int i, int s) { for (; ; i++) s += i; }'
    with pytest.raises(InputError, match="update in a macro"):
        label(source, "c", target)


def test_a_global_that_a_field_may_hide_is_no_negative(label):
    source = "int t; struct A { int t; }; void B::f() { while (g()) t++; } int h(int s) { while (t) s++; }"
    assert {row.attributes["name"] for row in label(source, "cpp", "accumulator").rows} == {"s"}
