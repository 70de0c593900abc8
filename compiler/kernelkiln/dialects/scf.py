"""Structured control flow."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from kernelkiln.dialects.num import Num, as_num, nums, values
from kernelkiln.ir.core import Attribute, Op, Region, building, types_of
from kernelkiln.ir.syntax import OpParser, OpPrinter
from kernelkiln.ir.types import BOOL, I64


class _Structured(Op):
    @property
    def pure(self) -> bool:  # type: ignore[override]
        return all(op.pure for region in self.regions for op in region.body)


class For(_Structured, name="scf.for"):
    """Operands: start, stop, a positive step, then the first values of what the loop carries."""

    terminator = "scf.yield"
    arity = (None, None, 1)

    unrolls = Attribute(False)
    """Its turns are so short that LLVM should put four of them in a row."""
    breaks = Attribute(False)
    """The first value that it carries is an i1 that starts unset. A turn that sets it is last."""
    independent = Attribute(False)
    """No turn touches an element that another turn writes."""
    after_vectors = Attribute(False)
    """It takes the turns that the vector loops before it have left."""
    reorders = Attribute(False)
    """Likewise, and what it carries are reductions whose terms may be regrouped."""
    is_array_statement = Attribute(False)
    """It was a dispatch, or a routine has declared it independent."""
    fails_in_order = Attribute(False)
    """It changes an argument and may fail, so no turn may run ahead of an earlier one's checks."""
    may_redo = Attribute(False)
    """Turns may run in lockstep, and leave no trace if abandoned at a failed check or a `break`."""
    stays_scalar = Attribute(False)
    """Its routine finds that vectors and a CPU's threads would not repay the time to build them."""
    is_brief = Attribute(False)
    """Its routine promises that it has few turns, and does not want them written out."""
    over_blocks = Attribute(False)
    """Its routine finds that its statements on arrays are too large to be worth inlining."""
    has_light_turns = Attribute(False)
    """Its dispatches are too small for threads of their own."""
    over_strips = Attribute(False)
    """Each of its turns has work enough for a thread, if there are several."""
    swaps = Attribute(0)
    """The last values that it carries are so many pairs of a state and a spare buffer."""
    wants_threads = Attribute(False)
    """Whoever built it has declared it independent, and leaves the vectors to a loop within it."""
    in_routine = Attribute(False)
    """It belongs to a library function, and has the position of the call."""
    fallback = Attribute(False)
    """It runs only if the test for a faster version fails, and so gets no vectors or threads."""

    def verify(self) -> None:
        counter, *carried = types_of(self.region.args)
        self.require(not self.breaks or carried[:1] == [BOOL], "must carry an i1 to break")
        self.require(types_of(self.operands) == [counter] * 3 + carried, "has the wrong operands")
        self.require(
            types_of(self.region.yielded) == carried == types_of(self.results),
            "must yield and give the types that it carries",
        )

    def print(self, printer: OpPrinter) -> None:
        start, stop, step, *first = map(printer.value, self.operands)
        counter, *carried = map(printer.define, self.region.args)
        printer.write(f" {counter} = {start} to {stop} step {step}")
        if carried:
            pairs = ", ".join(f"{a} = {b}" for a, b in zip(carried, first, strict=True))
            printer.write(f" iter_args({pairs}) -> {printer.result_types(types_of(self.results))}")
        printer.write(f" : {self.operands[0].type} ")
        printer.region(self.region, label=False)
        printer.write(printer.dictionary(self.attrs))

    @classmethod
    def parse(cls, parser: OpParser, name: str, result_count: int) -> Op:
        names, operands = [], []

        def binding() -> None:
            names.append(parser.value_name())
            parser.expect("=")
            operands.append(parser.value())

        binding()
        for keyword in ("to", "step"):
            parser.expect(keyword)
            operands.append(parser.value())
        results = []
        if parser.accept("iter_args"):
            parser.separated(binding, "(", ")")
            parser.expect("->")
            results = parser.result_types()
        parser.expect(":")
        types = [parser.type(), *types_of(operands[3:])]
        body = parser.region(list(zip(names, types, strict=True)))
        attrs = parser.dictionary() if parser.peek("{") else {}
        return cls(name, operands, results, attrs, [body], None)


class If(_Structured, name="scf.if"):
    terminator = "scf.yield"
    arity = (1, None, 2)
    rare = Attribute(False)
    """The condition almost never holds, so the first branch belongs out of the way."""
    is_shortcut = Attribute(False)
    """The first branch would give the same as the second, wherever that is taken."""

    def verify(self) -> None:
        self.require(self.operands[0].type is BOOL, "needs an i1 condition")
        for region in self.regions:
            self.require(types_of(region.yielded) == types_of(self.results), "yields other types")

    def print(self, printer: OpPrinter) -> None:
        printer.write(f" {printer.value(self.operands[0])} ")
        if self.results:
            printer.write(f"-> {printer.result_types(types_of(self.results))} ")
        printer.region(self.regions[0])
        printer.write(" else ")
        printer.region(self.regions[1])
        printer.write(printer.dictionary(self.attrs))

    @classmethod
    def parse(cls, parser: OpParser, name: str, result_count: int) -> Op:
        condition = parser.value()
        results = parser.result_types() if parser.accept("->") else []
        regions = [parser.region()]
        parser.expect("else")
        regions.append(parser.region())
        attrs = parser.dictionary() if parser.peek("{") else {}
        return cls(name, [condition], results, attrs, regions, None)


class While(Op, name="scf.while"):
    """Both regions take what the loop carries. The first yields an i1, the second what is next."""

    terminator = "scf.yield"
    arity = (None, None, 2)

    def verify(self) -> None:
        condition, body = self.regions
        self.require(types_of(condition.yielded) == [BOOL], "needs an i1 condition")
        carried = (self.results, condition.args, body.args, body.yielded)
        self.require(
            all(types_of(each) == types_of(self.operands) for each in carried),
            "must take, yield and give the types that it carries",
        )


class Parallel(Op, name="scf.parallel"):
    """Cuts a range into chunks, which threads may run in any order.

    Operands: start, stop, about how many simple instructions a turn takes, then the first values of
    the results. The first region takes a chunk's start and stop, and yields its partial results.
    The second takes the results so far and those of the next chunk, and yields the new results.
    If there are results, the chunks do not depend on the number of threads. A chunk may be empty.
    Of the chunks that fail the call, the lowest reports.
    """

    terminator = "scf.yield"
    arity = (None, None, 2)
    multiple = Attribute(1)
    """Every chunk but the last has a multiple of so many turns."""

    def verify(self) -> None:
        chunk, combine = self.regions
        results, partials = types_of(self.results), types_of(chunk.yielded)
        self.require(types_of(self.operands) == [I64] * 3 + results, "has the wrong operands")
        self.require(types_of(chunk.args) == [I64] * 2, "needs a chunk's start and stop")
        self.require(
            types_of(combine.args) == results + partials and types_of(combine.yielded) == results,
            "must combine its results with a chunk's",
        )


class Yield(Op, name="scf.yield"):
    arity = (None, 0, 0)


def fold(
    start: Num | int,
    stop: Num | int,
    step: Num | int,
    first: Sequence[Num],
    body: Callable[[Num, list[Num]], Sequence[Num]],
) -> list[Num]:
    """A loop that carries values: `body(counter, carried)` gives the next ones."""
    op = _for(start, stop, step, first)
    with building(op.region):
        counter, *carried = nums(op.region.args)
        Yield.build(values(body(counter, carried)))
    return nums(op.results)


def repeat(
    first: Sequence[Num],
    condition: Callable[[list[Num]], Num],
    body: Callable[[list[Num]], Sequence[Num]],
) -> list[Num]:
    """Apply `body` to the carried values for as long as `condition` holds for them."""
    carried = [number.type for number in first]
    test, turn = Region(carried), Region(carried)
    with building(test):
        Yield.build([condition(nums(test.args)).value])
    with building(turn):
        Yield.build(values(body(nums(turn.args))))
    return nums(While.build(values(first), carried, [test, turn]).results)


def parallel(
    start: Num,
    stop: Num,
    cost: Num,
    first: Sequence[Num],
    chunk: Callable[[Num, Num], Sequence[Num]],
    combine: Callable[[list[Num], list[Num]], Sequence[Num]] = lambda so_far, partial: (),
    *,
    multiple: int = 1,
) -> list[Num]:
    work, results = Region([I64, I64]), [number.type for number in first]
    with building(work):
        Yield.build(values(chunk(*nums(work.args))))
    merge = Region([*results, *types_of(work.yielded)])
    with building(merge):
        both = nums(merge.args)
        Yield.build(values(combine(both[: len(first)], both[len(first) :])))
    operands = values([start, stop, cost, *first])
    return nums(Parallel.build(operands, results, [work, merge], multiple=multiple).results)


@contextmanager
def loop(start: Num | int, stop: Num | int, step: Num | int = 1) -> Iterator[Num]:
    op = _for(start, stop, step, ())
    with building(op.region):
        yield Num(op.region.args[0])
        Yield.build()


def choose(
    condition: Num,
    then: Callable[[], Sequence[Num]],
    otherwise: Callable[[], Sequence[Num]],
    **hints: bool,
) -> list[Num]:
    """The values of one of two branches. Only that branch runs."""
    regions = [Region(), Region()]
    for region, branch in zip(regions, (then, otherwise), strict=True):
        with building(region):
            Yield.build(values(branch()))
    attrs = {name: True for name, holds in hints.items() if holds}
    return nums(If.build([condition.value], types_of(regions[0].yielded), regions, **attrs).results)


def either(
    condition: Num, then: Callable[[], None], otherwise: Callable[[], None], *, rare: bool = False
) -> None:
    """As `choose`, for branches that give no values."""

    def without_values(branch: Callable[[], None]) -> list[Num]:
        branch()
        return []

    choose(condition, lambda: without_values(then), lambda: without_values(otherwise), rare=rare)


@contextmanager
def when(condition: Num, *, rare: bool = False) -> Iterator[None]:
    op = If.build([condition.value], (), [Region(), Region()], **({"rare": True} if rare else {}))
    with building(op.regions[0]):
        yield
        Yield.build()
    with building(op.regions[1]):
        Yield.build()


def _for(start: Num | int, stop: Num | int, step: Num | int, first: Sequence[Num]) -> For:
    counter = next((n.type for n in (start, stop, step) if isinstance(n, Num)), I64)
    bounds = [as_num(number, counter) for number in (start, stop, step)]
    carried = [number.type for number in first]
    return For.build(values([*bounds, *first]), carried, [Region([counter, *carried])])
