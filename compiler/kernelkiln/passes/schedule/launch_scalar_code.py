"""Move the scalar code of a GPU program that touches memory into launches.

    %x = memref.load %a, %i
    %y = arith.mul %x, %x
    %is_large = arith.gt %y, %limit
    scf.if %is_large { seq.dispatch_nest %nest, %y {...} }
becomes
    gpu.launch %c1 {threads = 1} { <load, multiply, compare; store both results in the frame> }
    seqll.fetch %copy, <the slot of %is_large>, %c8
    scf.if <ptr.load %copy> { seq.dispatch_nest %nest, <gpu.load_at_launch of %y's slot> {...} }

All that lies between two pieces of the host's own work is one launch, whole loops included. A loop
whose turns are independent is a launch of its own, with a thread for each turn.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kernelkiln.dialects import builtin, scf, seq, shape
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.rewriter import substitute
from kernelkiln.ir.types import MemRef
from kernelkiln.passes.aliases import STRUCTURED
from kernelkiln.passes.effects import ops_within
from kernelkiln.passes.loops.analysis.nests import is_loop
from kernelkiln.passes.loops.remarks import note
from kernelkiln.passes.schedule.threads import thread_code
from kernelkiln.passes.schedule.threads.frame import Frame, Launch
from kernelkiln.passes.schedule.threads.placement import (
    Placement,
    carried_count,
    launch_operands,
)
from kernelkiln.passes.schedule.threads.shifts import shift_on_device
from kernelkiln.passes.schedule.threads.spread_loops import Spreading
from kernelkiln.passes.schedule.threads.thread_code import Thread
from kernelkiln.passes.schedule.threads.turns import launch_turns

Moves = Sequence[tuple[Value, Value]]
"""Values, each with the one whose slot it is copied to."""


def launch_scalar_code(module: builtin.Module) -> None:
    for function in module.functions:
        if function.device == "gpu" and thread_code.has_scalar_code(function.region):
            function.has_scalar_code = True
            frame = Frame(function, module.sym_name)
            shift_on_device(function.region)
            spreading = Spreading(function, module.options.fast_math)
            placement = Placement(function, spreading.nests)
            _explain(module, function.region, placement, spreading)
            _Sequence(function.region, placement, frame).run()
            frame.allocate()


def _explain(
    module: builtin.Module, region: Region, placement: Placement, spreading: Spreading
) -> None:
    """Note how each loop runs, for `kernelkiln inspect`."""

    def say(loop: Op, text: str, *ops: Op) -> None:
        if is_loop(loop) and not loop.attrs.get("fallback"):
            note(module, loop, "gpu", text, *ops)

    for op in region.ops:
        if op in placement.host_ops:
            say(op, "the host launches the work of each turn")
            for inner in op.regions if isinstance(op, STRUCTURED) else ():
                _explain(module, inner, placement, spreading)
        elif nest := placement.spread.get(op):
            for each in ops_within(op):
                is_spread = each in nest.loops
                say(each, "a thread for each turn" if is_spread else "within each thread")
        elif thread_code.touches_memory(op) or placement.on_device.intersection(op.results):
            for loop in filter(is_loop, ops_within(op)):
                obstacle = spreading.why_not(loop)
                say(loop, f"one thread, as {obstacle.text}", *obstacle.ops)
        else:
            for each in ops_within(op):
                say(each, "the host runs it")


class _Sequence:
    """Converts one region that runs on the host, in place."""

    def __init__(self, region: Region, placement: Placement, frame: Frame) -> None:
        self._region, self._placement, self._frame = region, placement, frame
        self._pending: list[Op] = []
        """The ops of the next launch."""
        self._unknown: set[Value] = set()
        """Their results."""
        self._has_effect = False
        self._afterwards: list[Op] = []
        self._last_use = {v: at for at, op in enumerate(region.ops) for v in placement.uses(op)}
        self._position = 0

    def run(self, destinations: Sequence[Value] = ()) -> None:
        """What the region yields goes to `destinations`, some of which are on the device."""
        *ops, terminator = self._region.ops
        self._region.ops = []
        with building(self._region) as cursor:
            for self._position, op in enumerate(ops):
                cursor.location = op.location
                self._place(op)
            self._position = len(ops)
            cursor.location = terminator.location or cursor.location
            terminator.operands = self._pass_on(terminator.operands, destinations)
            self._keep(terminator)

    def _place(self, op: Op) -> None:
        placement = self._placement
        is_ready = all(map(self._is_on_host, placement.uses(op)))
        if isinstance(op, shape.Bind):
            # A loop that is written out binds its variables again.
            self._afterwards = [each for each in self._afterwards if each.attrs != op.attrs]
            if op.operands[0] in self._unknown:
                self._afterwards.append(op)
            elif is_ready:
                self._keep(op)
        elif isinstance(op, seq.Dealloc) and self._pending:
            self._afterwards.append(op)
        elif op in placement.spread:
            self._launch()
            fetched = self._give_slots(op.results)
            launch_turns(placement.spread[op], placement.bindings[op], self._frame)
            self._finish(fetched)
        elif op in placement.host_ops and isinstance(op, STRUCTURED):
            self._control(op)
        elif op in placement.host_ops or self._is_wanted_view(op):
            is_first = op.pure or (isinstance(op, seq.AllocHeap) and not self._has_effect)
            if not (is_ready and is_first):
                self._launch()
            for inner in ops_within(op):
                staying = {v for v in launch_operands(inner) if not self._is_on_host(v)}
                inner.operands = [
                    self._frame.for_launch(v)[0].value if v in staying else v
                    for v in inner.operands
                ]
            self._keep(op)
        elif is_ready and not thread_code.touches_memory(op):
            if self._has_effect and thread_code.may_fail(op):
                self._launch()
            self._keep(op)
        else:
            self._pending.append(op)
            self._unknown.update(op.results)
            self._has_effect |= thread_code.has_effect(op)

    def _is_on_host(self, value: Value) -> bool:
        return value not in self._unknown and self._frame.is_on_host(value)

    def _is_wanted_view(self, op: Op) -> bool:
        return isinstance(op, seq.View | seq.Addresses) and op.result in self._placement.wanted

    def _keep(self, op: Op) -> None:
        substitute(op, self._frame.fetched)
        insert(op)

    def _control(self, op: Op) -> None:
        """A branch or a loop of the host. It no longer passes on what stays on the device."""
        results, on_device = op.results, self._placement.on_device
        loops = op.regions if carried_count(op) else []
        for back, result in enumerate(results, -len(results)):
            if result in on_device:
                self._frame.add([result, *(region.args[back] for region in loops)])
        own = len(op.operands) - carried_count(op)
        op.operands[own:] = self._pass_on(op.operands[own:], results if loops else ())
        for region in op.regions:
            is_test = isinstance(op, scf.While) and region is op.regions[0]
            inner = _Sequence(region, self._placement, self._frame)
            inner.run(() if is_test else results)
            region.args = [value for value in region.args if value not in on_device]
        op.results = [value for value in results if value not in on_device]
        self._keep(op)

    def _pass_on(self, sources: list[Value], destinations: Sequence[Value]) -> list[Value]:
        """End the next launch by filling the destinations' slots. Gives the other sources."""
        if not destinations:
            self._launch()
            return sources
        pairs, slots = list(zip(sources, destinations, strict=True)), self._frame.slots
        moves = [(source, to) for source, to in pairs if to in slots]
        self._launch([(source, to) for source, to in moves if slots.get(source) != slots[to]])
        return [source for source, to in pairs if to not in slots]

    def _launch(self, moves: Moves = ()) -> None:
        if not (self._pending or moves):
            return
        results = [value for op in self._pending for value in op.results]
        live = [value for value in results if self._last_use.get(value, -1) >= self._position]
        location = self._pending[0].location if self._pending else None
        launch = Launch(self._frame)
        with launch.building("scalar", 1, 1, location):
            thread = Thread(launch, launch.fail)
            for op in self._pending:
                thread.bind(self._placement.bindings[op])
                thread.run([op])
            fetched = self._give_slots(live)
            for source, destination in [*zip(live, live, strict=True), *moves]:
                launch.store(destination, thread[source])
        self._pending, self._unknown, self._has_effect = [], set(), False
        self._finish(fetched)

    def _give_slots(self, live: Iterable[Value]) -> list[Value]:
        """Gives those that the host will read. They lie together, so that one copy takes them."""
        placement, fetched, staying = self._placement, list[Value](), list[Value]()
        for value in live:
            is_array = isinstance(value.type, MemRef)
            is_read = value in placement.wanted if is_array else value not in placement.on_device
            (fetched if is_read else staying).append(value)
        for value in fetched + staying:
            self._frame.add([value])
        return fetched

    def _finish(self, fetched: list[Value]) -> None:
        if fetched:
            self._frame.fetch(fetched)
        for op in self._afterwards:
            if op.operands[0] in self._frame.fetched or isinstance(op, seq.Dealloc):
                self._keep(op)
        self._afterwards = []
