"""How the interfaces of two variants differ: their parameters, results and accepted shapes."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Mapping, Sequence

from kernelkiln.abi.manifest import UNKNOWN_EXTENT, Json, spelled
from kernelkiln.ir.extent import ONE, Atom, Extent, Lead, Symbol
from kernelkiln.ir.parser import Parser

_SMALL_EXTENTS, _LONGEST_EXTENT, _TRIALS = 9, 1 << 20, 500
_LEAD = "..."


def same_parameters(first: Json, second: Json) -> bool:
    return _arrays(first, "parameters") == _arrays(second, "parameters")


def changes(was: Json, now: Json) -> Iterator[str]:
    """The manifests of release 0.1 lack `lead` and `requires`, which then go unchecked."""
    if not same_parameters(was, now) or _arrays(was, "results") != _arrays(now, "results"):
        yield f"{was['name']} was {spelled(was)}, and is now {spelled(now)}"
        return
    for old, new in zip(was["parameters"], now["parameters"], strict=True):
        if new.get("written") and not old.get("written"):
            yield f"{was['name']} now changes its argument {new['name']}"
        elif old.get("written") and not new.get("written"):
            yield f"{was['name']} no longer changes its argument {new['name']}"
    if now.get("sized_by") == "data" != was.get("sized_by"):
        yield f"the shapes of the results of {was['name']} now depend on its data"
    for number, (old, new) in enumerate(zip(was["results"], now["results"], strict=True)):
        if "lead" in old and "lead" in new and old["lead"] != new["lead"]:
            yield (
                f"the `...` axes of result {number} of {was['name']} were {_lead_text(old)},"
                f" and are now {_lead_text(new)}"
            )
    if "requires" in was and "requires" in now and (example := _newly_refused(was, now)):
        yield f"{was['name']} now refuses {example}"


def _lead_text(result: Json) -> str:
    sized, ranked = (" and ".join(result["lead"][part]) for part in ("sized", "ranked"))
    parts = [f"those of {sized}"] * bool(sized) + [f"a 1 for each of {ranked}'s"] * bool(ranked)
    return ", broadcast with ".join(parts)


def _extents(variant: Json) -> list[str]:
    axes = (axis for parameter in variant["parameters"] for axis in parameter["shape"] or ())
    return [axis for axis in dict.fromkeys(axes) if isinstance(axis, str) and axis != _LEAD]


def _formulas(variant: Json, texts: Sequence[object]) -> list[Extent | None]:
    """With each extent named by its position, since no caller sees its name. `...` is None."""
    names: dict[Atom, Extent] = {
        Symbol(name): Extent.of(Symbol(f"#{position}"))
        for position, name in enumerate(_extents(variant))
    }

    def formula(text: object) -> Extent:
        if text == UNKNOWN_EXTENT:
            return Extent.of(Symbol(UNKNOWN_EXTENT))
        return Parser(str(text), "manifest").extent().substitute(names.get)

    return [None if text == _LEAD else formula(text) for text in texts]


def _arrays(variant: Json, field: str) -> list[object]:
    """Python callers may pass parameters by name."""
    return [
        (array.get("name"), array["type"], array["shape"] and _formulas(variant, array["shape"]))
        for array in variant[field]
    ]


def _newly_refused(was: Json, now: Json) -> str:
    """One limit has many formulas, so only extents that show the difference count."""
    old, new = (set(filter(None, _formulas(v, v["requires"]))) for v in (was, now))
    if not (added := new - old):
        return ""
    names = {f"#{position}": name for position, name in enumerate(_extents(now))}
    if any(isinstance(atom, Lead) for margin in added for atom in margin.atoms()):
        names[_LEAD] = "the size of `...`"
    stated = map(int, re.findall(r"(?<!#)\b\d+", str(old | new)))
    near = {number + step for number in stated if number < _LONGEST_EXTENT for step in (0, 1)}
    lengths = sorted(near.union(range(_SMALL_EXTENTS)))
    groups, chance = _equal_groups([*names, _LEAD], old), random.Random(0)

    # A walk among the shapes that were accepted, from each one whose extents are all equal.
    trials = [dict.fromkeys([*names, _LEAD], length) for length in lengths]
    accepted = trials[-1]
    for number in range(len(trials) + _TRIALS):
        if number < len(trials):
            trial = trials[number]
        else:
            trial = dict(accepted)
            for group in chance.sample(groups, chance.randint(1, min(3, len(groups)))):
                trial |= dict.fromkeys(group, chance.choice(lengths))
        if _accepts(old, trial):
            if not _accepts(added, trial):
                return ", ".join(f"{name} = {trial[key]}" for key, name in names.items())
            accepted = trial
    return ""


def _equal_groups(keys: Sequence[str], margins: set[Extent]) -> list[frozenset[str]]:
    groups = {key: frozenset([key]) for key in keys}
    for margin in margins:
        pair = list(map(str, margin.atoms()))
        is_difference = sorted(factor for _, factor in margin.terms) == [-1, 1] and len(pair) == 2
        if is_difference and -margin in margins and set(pair) <= groups.keys():
            joined = groups[pair[0]] | groups[pair[1]]
            groups |= dict.fromkeys(joined, joined)
    return list(dict.fromkeys(groups.values()))


def _accepts(margins: set[Extent], lengths: Mapping[str, int]) -> bool:
    def length(atom: Atom) -> Extent:
        if isinstance(atom, Lead):
            return Extent.of(lengths[_LEAD]) if atom.sized else ONE
        return Extent.of(lengths.get(str(atom), 0))

    return all((margin.substitute(length).static or 0) >= 0 for margin in margins)
