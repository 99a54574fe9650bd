"""Random host code, with the values that Python gives its variables.

A template's `$i` stands for an expression of the kind `i`, and `#i` for a variable of that kind. Now and then the kind
is wrong on purpose, since Tegula must not get through a `try` that Python leaves.
"""

import contextlib
import io
import random
import re
import sys
import textwrap
import warnings
from dataclasses import dataclass

PRELUDE = """\
import enum, functools, itertools, math
import tegula
import tegula.language as tl
class Mode(enum.IntEnum):
    OFF = 0
    FAST = 2
class Box:
    size = 1
    items = [7]
i0, i1, f0, f1, s0, s1, t0, t1, x0, x1 = 3, -2, 0.1, 2.5, "ab", "b a", (1, 2), (), None, True
l0, l1, d0, d1, e0, e1, c0, c1 = [3, 1, 2], [5], {1: 2, 3: 4}, {}, {1, 8}, set(), tl.constexpr(4), tl.constexpr(0)
g0, g1, F0, F1 = zip(l0, l1), d0.keys(), abs, lambda v: v + i0
def push(v):
    l1.append(v)
    return v
def bump(v):
    global i1
    i1 += 1
    return v
def fill(items, v): items[0] = v
"""

# A kind's templates, between bars with spaces around them. Those on its first line have no parts.
EXPRESSIONS = {
    "n": "0 | 1 | 2 | 3 | (-1) | (-2) | 5 | True",
    "i": """#i | #i | $n | $n | $n | 7 | 300 | Box.size | Mode.FAST | (2**53 + 1) | (-2**63) | (3**70) | (2**127 - 1)
        $i + $i | $i - $i | $i * $i | $i // $i | $i % $i | $i ** $n | $i << $n | $i >> $n | $i & $i | $i ^ $i | -$i
        ~$i | len($l) | len($g) | len($s) | len($d) | len($e) | $l[$n] | $t[$n] | $d[$n] | $d.get($n, $i) | #l.pop()
        #d.pop($n, 0) | sum($g) | sum($l, $i) | min($g) | max($g, default=$i) | max($i, $i) | min($g, key=$F) | max($e)
        abs($i) | $F($i) | int($f) | int($s) | int($s, 16) | round($f) | math.ceil($f) | math.floor($f)
        $i.bit_length() | pow($i, $n) | $l.index($i) | $t.count($i) | $i if $b else $i | $i or $i | $i and $i
        #d.setdefault($n, $i) | push($n) | bump($i) | tegula.cdiv($i, $i) | tegula.next_power_of_2($i) | $c.value
        int($c) | $l[$c] | Mode.FAST.value | range($n, 9)[$n] | ord('a') % 4""",
    "f": """#f | 0.1 | 0.2 | 0.3 | 0.5 | 2.5 | (-1.5) | (-0.0) | 1e16 | 1e308 | 5e-324 | 2.0**53 | math.inf | math.nan
        $f + $f | $f - $i | $f * $f | $f / $f | $i / $i | $i / $i | $f // $f | $i // $f | $f % $f | $f ** $f | $i ** $f
        -$f | float($i) | float($s) | abs($f) | math.sqrt($f) | math.log($f) | math.log($i, $n) | math.log2($i)
        math.exp($f) | math.pow($f, $i) | sum([$f, $f, $f]) | sum([$f, $i, $f], $f) | sum([$f] * 10) | max($f, $f)
        min([$f, $i, $f]) | divmod($f, $f)[$n] | sorted([$f, $f, $i])[$n] | math.log10($c) | float($c)""",
    "s": r"""#s | 'a' | '' | 'a,b,' | ' 12 ' | '-7' | '+-1' | '1e3' | 'nan(1)' | 'Größe' | 'a\x1cb' | '\xa0' | b'a'
        $s + $s | $s * $n | $s[$n] | $s[$n:] | $s[::$n] | $s.upper() | $s.lower() | $s.strip() | $s.replace($s, $s)
        str($x) | repr($x) | $s.join(map(str, $g)) | '/'.join($s.split()) | '/'.join($s.split($s))
        '{}-{}'.format($x, $x) | max($s) | '{0}{}'.format($i) | '{1}{a:3}}'.format($i, $i, a=$i)
        '{a}{{{0:02d}'.format($i, a=$s) | format($i, $p) | f"{#x!r}" | format($f, $p) | format($x)
        f"{#i:{#i}}{#f=}{#c}{Mode.FAST}" | '%d' % $i""",
    "p": "'d' | '05d' | 'x' | '04b' | '3' | '.2f' | '08.1e' | 'f' | '.0f' | '.f' | '.2d' | '.3' | '>4' | '0' | ''",
    "b": """True | False | #x
        $i < $i | $i <= $f | $f == $i | $f != $f | $i < $i < $i | $s < $s | $t <= $t | $l > $l | ($f, 1) <= ($f, 2)
        not $x | $x == $x | $x != $x | $x < $x | $x is $x | $x is None | $i is $i | $i in $g | $x in $l | $x in $d
        $x in $e | $s in $s | $f in [$f] | $g == $g | $e == $e | $d == $d | bool($x) | any($g) | all($g)
        $s.startswith($x) | $s.endswith(($s, $s)) | isinstance($x, $k) | isinstance($x, ($k, $k)) | isinstance($c, $k)
        hasattr($x, $a) | hasattr($i, $a)""",
    "k": "int | bool | float | str | tuple | list | dict | set | frozenset | range | zip | tl.constexpr | tl.dtype",
    "a": "'value' | 'real' | 'dtype' | 'size' | 'name' | 'keys' | 'shape' | '__doc__' | '__name__' | 'mro' | 'absent'",
    "l": """#l | #l | [] | [1, 2] | Box.items
        [$i, $i] | [*$g, $i] | list($g) | list($g) | $l + $l | $l * $n | $l[$n:$n] | $l[::$n] | $l.copy() | sorted($g)
        sorted($e) | sorted($g, key=$F, reverse=$b) | [$v for v in $g] | [$v for v in $g if $v]
        [v + w for v in $g for w in range(v % 3)] | [i0 for i0 in $g] | [l0 for v in [1] for l0 in l0]
        [(x0 := v) for v in $g] | [f() for f in [lambda: v for v in $g]] | $l if $b else $l | $l or $l | [$l][0]
        {0: $l}[0] | list($e) | [#l][ord('a') - 97]""",
    "t": "#t | () | (1,)\n($i, $i) | tuple($g) | $t + $t | $t[$n:] | divmod($i, $i) | (*$g,) | $n * $t | ($x, $x)",
    "d": """#d | #d | {} | {1: 1, True: 2, 1.0: 3}
        {$n: $i, $x: $i} | {v: $v for v in $g} | dict(zip($g, $g)) | dict($d) | $d.copy() | {**$d, $n: $i} | {**$x}
        $d|$d | dict($d.items(), a=$i) | dict(enumerate($g)) | (lambda a=1, /, **k: k)(**{'a': 2}, **{$s: $i})""",
    "e": "#e | {2, 1}\n{$i, $i} | {$x} | set($g) | frozenset($g) | {$v for v in $g} | set($e) | $e|$e",
    "g": """#g | #g | #l | #t | #d | range(3)
        $l | $l | $t | $d | range($n, $n) | range($n, 6, $n) | range($c) | range(5)[$n:] | $d.keys() | $d.values()
        reversed($l) | reversed($g) | map($F, $g) | map(max, $g, $g) | filter($F, $g) | filter(None, $g)
        ($v for v in $g) | ($v for v in $g) | (v for v in $g if v not in #l) | (a + b for a, b in zip($g, $g))
        (a - b for a, b in $d.items()) | tl.constexpr($g) | (a * b for a, b in enumerate($g, $n))
        map(sum, itertools.product($g, (0, 1))) | map(sum, zip($g, $l, strict=True))""",
    "v": "v | v * 2 | v % 2 | v + i0 | v - len(l1) | push(v) | bump(v) + i1\n$F(v) | v + $i",
    "F": """#F | #F | abs | push | bump | bool
        lambda v: $v | lambda v, k=$i: v + k | functools.partial(max, $i) | functools.lru_cache($n)($F)
        functools.cache($F) | tegula.constexpr_function(lambda v: $v) | $d.get | tl.constexpr($F)""",
    "c": """#c | #c | tl.constexpr(2)
        tl.constexpr($i) | tl.constexpr($x) | $c + $i | $i * $c | $c // $c | -$c | $c > $i | $x == $c | $l + $c
        max($c, $c)""",
    "x": """#x | None | tl.float16 | Mode.OFF | Box | #l | #c | #g
        $i | $i | $f | $s | $b | $l | $t | $d | $e | $g | $c | $F | [$c] | getattr($x, $a, 0)""",
}
VARIABLES = "ifsltdegFcx"

SIMPLE = """#i = $i | #i = $i | #f = $f | #f = $f | #s = $s | #s = $s | #l = $l | #l = $l | #t = $t | #d = $d | #e = $e
    #g = $g | #g = $g | #F = $F | #c = $c | #x = $x | #x = $b | #x = $b | #x = $b | #i += $i | #c *= $i | #l += $l
    #l += (v for v in $g) | #t += $t | #l *= $n | #d|= $d | #e|= $e | #l += $c | #l[$i] = $i | #l[push(0)] += $i
    #d[$n] = $i | #d[bump(1)] -= 1 | #i, #i = $g | #i, *#l = $g | #l = #l = $l | #l.append($i) | $l.append($i)
    #l.insert($n, $i) | #l.remove($i) | del #d[$n] | #l.extend($v for v in $g) | #l.sort(key=$F) | #l.sort(reverse=$b)
    del #l[$n] | #d.update(zip($g, $g)) | #e.add($x) | $i | #e.update($g) | list(#g) | fill($l, $i) | Box.size = $i
    Box.items += $l | [#l][0][:1] = $l | #l.reverse() | assert $b"""
COMPOUND = [
    "if $b:\n @\nelse:\n @",
    "for v in $g:\n @",
    "for v in $g:\n if $v: break\n @\nelse:\n @",
    "for i0 in $g:\n if $b: continue\n @",
    "for k, v in #d.items():\n #d[k] = $v\n @",
    "while len(#l) < 3 and $b:\n #l.append($i)\n @",
    "try:\n @\nexcept Exception:\n #i = -9\nelse:\n @\nfinally:\n @",
    "try:\n from tegula.language import absent\n @\nexcept ImportError:\n @",
    "def #F(v, kept=[]):\n kept.append(v)\n @\n return len(kept) + $v",
    "def #F(v):\n global #i, #l\n @\n return $v",
    "def #F(v):\n for w in $g:\n  if w > v: return w\n return $i",
    "def make(i0):\n def step(v):\n  nonlocal i0\n  i0 += v\n  return i0\n @\n return step\n#F = make($i)",
    "def make():\n yield $i\n @\n for v in $g:\n  yield $v\n  if $b: return\n yield from $g\n#g = make()",
    "@functools.lru_cache\ndef make(v):\n @\n return [v]\n#l = make($n)\n#l = make($n)",
    "class Box:\n size = i0 = $i\n items = $l\n @",
    "class Other(dict):\n @\n def run(v):\n  @\nOther.run($n)",
]

# What a kernel is asked for, in turn.
QUESTIONS = [
    *(f"{kind}{index}" for kind in "ifsltcx" for index in (0, 1)),
    *("list(d0.items())", "list(d1.items())", "sorted(e0)", "len(e1)", "list(g0)", "list(g1)", "list(g0)"),
    *("F0(2)", "F1(1)", "(Box.size, Box.items, i1, l1)"),
]


def alternatives(text):
    return [choice.strip() for line in text.splitlines() for choice in line.split(" | ")]


TEMPLATES = {
    kind: (alternatives(text.partition("\n")[0]), alternatives(text.partition("\n")[2] or text))
    for kind, text in EXPRESSIONS.items()
}


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def fill(self, template, depth):
        def part(match):
            mark, kind = match[0]
            if mark == "#":
                return kind + self.random.choice("01")
            if self.random.random() < 0.02:
                kind = self.random.choice(VARIABLES)
            leaves, others = TEMPLATES[kind]
            choices = others if self.random.random() < 0.4 * depth else leaves
            return f"({self.fill(self.random.choice(choices), depth - 1)})"

        return re.sub(r"[$#]\w", part, template)

    def statement(self, depth=2):
        if self.random.random() > 0.12 * depth:
            return self.fill(self.random.choice(alternatives(SIMPLE)), depth=2)
        outline = self.fill(self.random.choice(COMPOUND), depth=1)
        return re.sub(r"(?m)^( +)@$", lambda match: textwrap.indent(self.statement(depth - 1), match[1]), outline)


class Runaway(BaseException):
    pass


def raises(code, variables):
    """Runs one statement, and gives up on one whose time or values grow without end."""
    events = 0

    def watch(frame, event, argument):
        nonlocal events
        events += 1
        if frame.f_code.co_filename != "snippet":
            return None
        if events > 1000 or any(
            sys.getsizeof(value) > 9000 for value in [*frame.f_locals.values(), *variables.values()]
        ):
            raise Runaway
        return watch

    outer = sys.gettrace()
    sys.settrace(watch)
    try:
        exec(code, variables)
    except Exception:
        return True
    finally:
        sys.settrace(outer)
    return False


@dataclass
class Snippet:
    source: str
    values: dict  # Of the variables that a kernel is to be asked for.


def snippet(seed, statements=6):
    """A statement that raises is put in a `try` that says so. None if the snippet does not come to an end."""
    writer, variables, source, asked = Writer(seed), {"__name__": "snippet"}, PRELUDE, []
    exec(compile(PRELUDE, "snippet", "exec"), variables)
    answers = [f"answer{index} = {question}" for index, question in enumerate(QUESTIONS)]
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        for index, text in enumerate([writer.statement() for _ in range(statements)] + answers):
            try:
                failed = raises(compile(text, "snippet", "exec"), variables)
            except SyntaxError:
                continue
            except Runaway:
                return None
            if failed:
                name = f"raised{index}"
                text = f"try:\n{textwrap.indent(text, ' ')}\n {name} = False\nexcept Exception:\n {name} = True"
                variables[name] = True
            if failed or text in answers:
                asked.append(name if failed else text.partition(" ")[0])
            source += text + "\n"
    return Snippet(source, {name: variables[name] for name in asked})
