"""The decisions that make one kernel, as a tree that can be replayed and simplified.

Any tree gives a well-defined kernel, and zero is always the plainest decision. So a failure is shrunk by editing the
tree, with no knowledge of the language.
"""

import copy
import random
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Node:
    label: str = ""
    numbers: list = field(default_factory=list)
    parts: list = field(default_factory=list)

    def walk(self):
        yield self
        for part in self.parts:
            yield from part.walk()

    def weight(self):
        nodes = list(self.walk())
        return len(nodes), sum(number != 0 for node in nodes for number in node.numbers)


class Choices:
    """Draws from a seed, or replays a tree. Either way `tree` records what was decided."""

    def __init__(self, origin):
        is_replay = isinstance(origin, Node)
        self._random = None if is_replay else random.Random(origin)
        self._script = origin if is_replay else Node()
        self.tree = self._node = Node()

    def _index(self, weights):
        if self._random:
            index = self._random.choices(range(len(weights)), weights)[0]
        else:
            place = len(self._node.numbers)
            index = self._script.numbers[place] % len(weights) if place < len(self._script.numbers) else 0
        self._node.numbers.append(index)
        return index

    def pick(self, *options):
        return options[self._index([1] * len(options))]

    def weighted(self, weights):
        return list(weights)[self._index(list(weights.values()))]

    def chance(self, probability):
        return self._index([1 - probability, probability]) == 1 and probability > 0

    def shuffled(self, items):
        rest = list(items)
        return [rest.pop(self._index([1] * len(rest))) for _ in range(len(rest))]

    @contextmanager
    def part(self, label=""):
        """Decisions inside do not shift those outside when their number changes."""
        node, script = self._node, self._script
        self._script = script.parts[len(node.parts)] if len(node.parts) < len(script.parts) else Node()
        self._node = Node(label)
        node.parts.append(self._node)
        try:
            yield
        finally:
            self._node, self._script = node, script

    def repeat(self, *counts):
        """Yields one of `counts` times; an item that is taken out of the tree takes its turn with it."""
        with self.part("list"):
            least = min(counts)
            for turn in range(least + self._index([counts.count(n) for n in range(least, max(counts) + 1)])):
                with self.part("item"):
                    yield turn


def _simplifications(node):
    """What might stand for a node, boldest first."""
    yield Node(node.label)
    if node.label == "list" and node.numbers[0] > 0:
        for place in range(len(node.parts)):
            yield Node("list", [node.numbers[0] - 1], node.parts[:place] + node.parts[place + 1 :])
    if node.label == "tile":
        yield from (inner for inner in list(node.walk())[1:] if inner.label == "tile")
    for place, number in enumerate(node.numbers):
        if number != 0:
            yield Node(node.label, [*node.numbers[:place], 0, *node.numbers[place + 1 :]], node.parts)


def _replaced(tree, position, node):
    tree = copy.deepcopy(tree)
    vars(list(tree.walk())[position]).update(vars(copy.deepcopy(node)))
    return tree


def shrink(tree, generate, still_fails, most_trials=600):
    """The smallest case found that still fails. `generate` turns `Choices` into a case."""
    best = generate(Choices(tree))
    verdicts = {repr(best): True}
    has_improved = True
    while has_improved:
        has_improved, position = False, 0
        while position < len(nodes := list(tree.walk())) and len(verdicts) < most_trials:
            for simpler in _simplifications(nodes[position]):
                choices = Choices(_replaced(tree, position, simpler))
                case = generate(choices)
                if choices.tree.weight() >= tree.weight():
                    continue
                if repr(case) not in verdicts:
                    verdicts[repr(case)] = still_fails(case)
                if verdicts[repr(case)]:
                    tree, best, has_improved = choices.tree, case, True
                    break
            else:
                position += 1
    return best
