"""Spells out the plans of `audit.plans` for a reader."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernelkiln.abi.manifest import Json
from kernelkiln.audit.plans import Report


def machine_line(machine: Json) -> str:
    caches = ", ".join(map(_bytes, machine["cache_bytes"]))
    return (
        f"planned for {machine['target']} with the tuning of {machine['processor']}: "
        f"{_counted(machine['threads'], 'thread')}; caches of {caches}"
    )


def plan_lines(report: Report) -> Iterator[str]:
    if not report.plans:
        yield "  no plan: the call has no elements to work on"
    kinds = {"product": _of_product, "contraction": _of_contraction, "attention": _of_attention}
    kinds["prologue"] = _of_prologue
    for number, plan in enumerate(report.plans, 1):
        subject, facts = kinds.get(plan["kind"], _of_tiles)(plan)
        repeats = f", {plan['uses']:,} times" if plan["uses"] > 1 else ""
        yield f"  {number}. {subject}, on {_counted(plan['threads'], 'thread')}{repeats}"
        facts["scratch"] = _bytes(plan["scratch_bytes"]) if plan["scratch_bytes"] else "none"
        yield from (f"       {name:10} {fact}" for name, fact in facts.items())


def _of_tiles(plan: Json) -> tuple[str, dict[str, str]]:
    blocks, pieces = plan["blocks"], plan.get("pieces")
    shape = _shape(blocks["sizes"])
    facts = {"layout": _layout(plan)}
    if pieces:
        rows = "row" if shape == "1" else "rows"
        subject = f"reduction of {shape} {rows} of {_shape(pieces['sizes'])}"
        facts["blocks"] = f"{blocks['count']:,} of {_counted(blocks['extents'][0], 'row')}"
        facts["pieces"] = _pieces(plan)
    else:
        subject = f"{plan['kind']} over {shape}"
        extents = list(map(min, blocks["extents"], blocks["sizes"]))
        facts["blocks"] = f"{blocks['count']:,} of {_shape(extents)}"
    if plan["kind"] == "procedure":  # It finds its own elements.
        return subject, facts
    arrays = [array for array in plan["arrays"] if array["access"] != "position"]
    packed = _kinds_of([array for array in arrays if array["is_packed"]])
    ahead = [
        f"{_kinds_of([a for a in arrays if a['bytes_ahead'] == distance])} {_bytes(distance)} ahead"
        for distance in sorted({array["bytes_ahead"] for array in arrays} - {0})
    ]
    share = plan["streamed_percent"]
    return subject, facts | {
        "arrays": _kinds_of(arrays),
        "packed": packed or "nothing",
        "prefetched": _listed(ahead),
        "streamed": f"{share}% of the results, where alignment allows" if share else "nothing",
    }


def _of_contraction(plan: Json) -> tuple[str, dict[str, str]]:
    groups = f"{plan['groups']:,} groups of " * (plan["groups"] > 1)
    taps = f", in {plan['taps']:,} taps" * (plan["taps"] > 1)
    copies = ["the rows"] * plan["packs_rows"] + ["the weights, as f32"] * plan["widens"]
    parts = plan["parts_down"] * plan["parts_across"] * plan["groups"]
    return (
        f"product of {groups}{plan['m']:,} rows with {plan['depth']:,} x {plan['n']:,} weights",
        {
            "weights": f"{_bytes(plan['weight_bytes'])}, packed as {plan['format']}",
            "depth": f"blocks of {plan['block_depth']:,}{taps}",
            "parts": f"{parts:,} of {plan['part_rows']:,} x {plan['part_columns']:,}",
            "packed": _listed(copies),
        },
    )


def _of_prologue(plan: Json) -> tuple[str, dict[str, str]]:
    sides = f"{plan['m']:,} rows with {plan['depth']:,} x {plan['n']:,} narrow numbers"
    tile = f"{plan['tile_depth']:,} x {plan['tile_columns']:,} at a time"
    return f"product of {sides}, in a batch of {plan['batch']:,}", {"widened": tile}


def _of_attention(plan: Json) -> tuple[str, dict[str, str]]:
    subject = (
        f"attention of {plan['queries']:,} to {plan['keys']:,}, in a batch of {plan['batch']:,}"
    )
    rows = "heads that share their keys" if plan["joins_heads"] else "queries"
    return subject, {
        "tiles": f"{plan['tile_queries']:,} {rows}",
        "skipped": "what the mask hides, if that is safe" if plan["has_ranges"] else "nothing",
    }


def _layout(plan: Json) -> str:
    layout = plan["layout"]
    if plan["kind"] == "procedure":
        return "points side by side"
    if plan["kind"] == "elementwise":
        if layout["has_channels"]:
            return "interleaved channels, sorted in registers"
        return "rows laid end to end" if layout["is_flat"] else "lanes along a row"
    if not layout["is_along"]:
        return "a row in each lane" + (", transposed in registers" if layout["transposes"] else "")
    abreast = layout["rows_abreast"]
    return f"lanes along up to {abreast} rows abreast" if abreast > 1 else "lanes along a row"


def _pieces(plan: Json) -> str:
    pieces = plan["pieces"]
    if pieces["count"] <= 1:
        return "each row is whole"
    spread = " far-apart elements" if pieces["are_spread"] else ""
    shared = f"; threads share a block in {plan['parts']:,} parts" if plan["parts"] > 1 else ""
    return f"{pieces['count']:,} of {pieces['extents'][0]:,}{spread} in each row{shared}"


def _kinds_of(arrays: Sequence[Json]) -> str:
    """A plan's arrays may be views and temporaries, so they have no names of the user's."""
    accesses = [array["access"] for array in arrays]
    counts = {"input": accesses.count("read"), "output": accesses.count("write")}
    return " and ".join(_counted(count, noun) for noun, count in counts.items() if count)


def _of_product(plan: Json) -> tuple[str, dict[str, str]]:
    m, n, depth = plan["m"], plan["n"], plan["depth"]
    subject = f"product of a ({m:,} x {depth:,}) and b ({depth:,} x {n:,})"
    if plan["batch"] > 1:
        subject += f" in a batch of {plan['batch']:,}"
    method = [plan["method"], f"{min(depth, plan['block_depth']):,} deep"]
    method += ["as the transposed product"] * plan["is_transposed"]
    method += ["with an epilogue"] * plan["has_epilogue"]
    parts = plan["parts_down"] * plan["parts_across"] * plan["batch"]
    ahead = plan["b_bytes_ahead"]
    return subject, {
        "method": ", ".join(method),
        "parts": f"{parts:,} of {min(m, plan['part_rows']):,} x {min(n, plan['part_columns']):,}",
        "packed": _listed([name.replace("c", "the result") for name in plan["packed"]]),
        "prefetched": f"b {_bytes(ahead)} ahead" if ahead else "nothing",
    }


def _shape(innermost_first: Sequence[int]) -> str:
    return " x ".join(f"{size:,}" for size in reversed(innermost_first))


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items) or "nothing"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _bytes(count: int) -> str:
    for shift, unit in ((20, "MiB"), (10, "KiB")):
        if abs(count) >= 1 << shift:
            return f"{count / (1 << shift):.1f}".removesuffix(".0") + f" {unit}"
    return f"{count} bytes"
