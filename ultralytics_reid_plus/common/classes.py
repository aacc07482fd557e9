"""The detector's classes: their names, and which of them one object can be mistaken for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .arrays import Ints
from .settings import suggestion

# Embeddings are compared only within a family. There, detectors often waver, as between car and truck.
_FAMILIES = {
    "person": "person, people, pedestrian",
    "vehicle": "car, van, truck, bus, train, motorcycle, bicycle, boat, airplane, small vehicle, large vehicle",
    "animal": "cat, dog, bird, horse, sheep, cow, elephant, bear, zebra, giraffe, "
    "fish, pig, goat, cattle, chicken, deer, rabbit, rat, fox",
}
VEHICLE = -1 - list(_FAMILIES).index("vehicle")  # the family's number in `Classes.codes`
_FAMILY_OF = {name: family for family, names in _FAMILIES.items() for name in names.split(", ")}


def family_of(name: str, kinds: Mapping[str, str] | None = None) -> str:
    """The family of a class name, which the user's `kinds` may give. Any other class is a family of its own."""
    return (kinds or {}).get(name.lower()) or _FAMILY_OF.get(name.lower(), name.lower())


class Space(NamedTuple):
    """Embeddings are compared only within a space: one encoder, one family of classes."""

    encoder: str
    family: str


class Classes:
    def __init__(
        self,
        names: Mapping[int, str],
        kinds: Mapping[str, str] | None = None,
        aliases: Mapping[int | str, int | str] | None = None,
    ) -> None:
        self.names, self.kinds = dict(names), kinds or {}
        self._known = {family: -1 - code for code, family in enumerate(_FAMILIES)}
        self._codes = {n: self._known.get(family_of(name, kinds), n) for n, name in self.names.items()}
        self.aliases = self._resolved(aliases or {})  # by class number: the class that it counts as

    def _resolved(self, aliases: Mapping[int | str, int | str]) -> dict[int, int]:
        """The user's `class_aliases` as numbers, with each chain followed to its end."""
        steps = {self._listed(alias): self._listed(cls) for alias, cls in aliases.items()}
        steps = {alias: cls for alias, cls in steps.items() if alias != cls}
        ends = {}
        for alias in steps:
            chain = [alias]
            while chain[-1] in steps:
                chain.append(steps[chain[-1]])
                if chain[-1] in chain[:-1]:
                    circle = " to ".join(map(self.name, chain))
                    raise ValueError(f"'class_aliases' goes in a circle, from {circle}. Remove one of those entries.")
            ends[alias] = chain[-1]
        return ends

    def _listed(self, key: int | str) -> int:
        """The number of a class in `class_aliases`, which the detector must have a name for."""
        return self.number(key if key in self.names else str(key), "class_aliases")

    def counted_as(self, number: int) -> int:
        return self.aliases.get(number, number)

    def with_aliases(self, numbers: Iterable[int]) -> list[int]:
        """What to ask a detector for: some classes, and after them all that count as the same."""
        asked = list(numbers)
        wanted = [self.counted_as(number) for number in asked]
        return list(dict.fromkeys([*asked, *wanted, *(alias for alias, cls in self.aliases.items() if cls in wanted)]))

    def name(self, number: int) -> str:
        return self.names.get(number, str(number))

    def family(self, number: int) -> str:
        return family_of(self.name(number), self.kinds)

    def number(self, key: int | str, setting: str) -> int:
        """The class that the user means by `key` in `setting`."""
        if isinstance(key, int):
            return key
        numbers = {name.lower(): number for number, name in self.names.items()}
        if key.lower() not in numbers:
            hint = suggestion(key, list(numbers)) or f" Its classes are: {', '.join(numbers)}."
            raise ValueError(f"'{setting}' has '{key}', which is not a class of the detector.{hint}")
        return numbers[key.lower()]

    def typed(self, words: Iterable[str]) -> list[int]:
        """The classes that were given with --class, as names or numbers, and their aliases."""
        return self.with_aliases(self.number(int(word) if word.isdecimal() else word, "class") for word in words)

    def chosen(self, keys: tuple[int | str, ...] | bool | None, setting: str) -> set[str]:
        """The names of the classes in a setting, where true stands for all."""
        listed = keys if isinstance(keys, tuple) else self.names if keys else ()
        return {self.name(self.number(key, setting)) for key in listed}

    def codes(self, numbers: Ints) -> list[int]:
        """A number per class that is equal within a family, and negative for the known families."""
        return [self._codes.get(number, number) for number in numbers.tolist()]
