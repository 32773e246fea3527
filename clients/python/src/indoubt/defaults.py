"""Tells what a caller gave from what a default filled in. Both are in their JSON form here."""

import copy
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

Path = tuple[str | int, ...]

_MOST_EARLIER_FORMS = 16


def filled_in(given: Any, full: Any) -> list[Path]:
    """The places of the members that only `full` has."""
    if isinstance(given, list) and isinstance(full, list) and len(given) == len(full):
        return [(index, *path) for index, item in enumerate(full) for path in filled_in(given[index], item)]
    paths: list[Path] = []
    if isinstance(given, dict) and isinstance(full, dict):
        for name, item in full.items():
            paths += [(name, *path) for path in filled_in(given[name], item)] if name in given else [(name,)]
    return paths


def generated(given: Any, full: Any, full_again: Any) -> list[Path]:
    """The places of the defaults that differ each time, such as a new UUID."""
    in_both = set(filled_in(given, full)) & set(filled_in(given, full_again))
    return [path for path in in_both if _at(full, path) != _at(full_again, path)]


def without(value: Any, paths: Iterable[Path]) -> Any:
    rest = copy.deepcopy(value)
    for path in paths:
        del _at(rest, path[:-1])[path[-1]]
    return rest


def earlier_forms(given: Any, full: Any) -> Iterator[Any]:
    """What the same call looked like before some of its defaults existed. The last ones are most likely new."""
    paths = filled_in(given, full)[::-1]
    some = (chosen for count in range(1, len(paths)) for chosen in itertools.combinations(paths, count))
    for chosen in itertools.islice(some, _MOST_EARLIER_FORMS - 1):
        yield without(full, chosen)
    if paths:
        yield without(full, paths)


def _at(value: Any, path: Path) -> Any:
    for part in path:
        value = value[part]
    return value
