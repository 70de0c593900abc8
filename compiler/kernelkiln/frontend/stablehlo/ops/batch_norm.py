"""Batch normalisation: each feature is scaled by its statistics over all the other axes."""

from __future__ import annotations

from kernelkiln.compose.movement import filled
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.arith import cast
from kernelkiln.dialects.num import Num, apply
from kernelkiln.frontend.stablehlo.importer import Step
from kernelkiln.frontend.stablehlo.ops.elementwise import of_one_type
from kernelkiln.frontend.stablehlo.registry import imports
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import axis, product


class _Features:
    """The first operand's features. 16-bit floats are computed in f32."""

    def __init__(self, step: Step) -> None:
        self._step, self._shape = step, step.operands[0].shaped.shape
        (self._along,) = step.axes("feature_index", len(self._shape))
        self._wide = arith.computed_in(step.element)

    def whole(self, *tensors: Value) -> list[Num]:
        """Operands with the first one's shape."""
        checked = of_one_type(self._step, [self._step.operands[0], *tensors], "f")[1:]
        return [Num(cast(each.value, self._wide)) for each in checked]

    def each(self, *tensors: Value) -> list[Num]:
        """Operands with a value for each feature."""
        line = (self._shape[self._along],)
        return [Num(cast(self._step.facts.conform(t, line), self._wide)) for t in tensors]

    def spread(self, line: Num) -> Num:
        return Num(hlo.view(line.value, self._shape, [axis(self._along)]))

    def sum(self, x: Num) -> Num:
        others = [number for number in range(len(self._shape)) if number != self._along]
        return Num(hlo.reduce_by("arith.add", x.value, others, 0))

    def average(self, total: Num) -> Num:
        count = product(hlo.without_axes(self._shape, [self._along]))
        return total / filled(total.value.shaped.shape, count).to(self._wide)

    def deviation(self, variance: Num) -> Num:
        return apply("arith.sqrt", variance + float(self._step.attribute("epsilon")))

    def normalized(self, x: Num, mean: Num, variance: Num) -> Num:
        return (x - self.spread(mean)) / self.spread(self.deviation(variance))

    def results(self, *numbers: Num) -> list[Value]:
        return [cast(number.value, self._step.element) for number in numbers]


@imports("batch_norm_inference")
def _inference(step: Step) -> list[Value]:
    features = _Features(step)
    (x,) = features.whole(step.operands[0])
    scale, offset, mean, variance = features.each(*step.operands[1:])
    normal = features.normalized(x, mean, variance)
    return features.results(normal * features.spread(scale) + features.spread(offset))


@imports("batch_norm_training")
def _training(step: Step) -> list[Value]:
    features = _Features(step)
    (x,) = features.whole(step.operands[0])
    scale, offset = map(features.spread, features.each(*step.operands[1:]))
    mean = features.average(features.sum(x))
    centred = x - features.spread(mean)
    variance = features.average(features.sum(centred * centred))
    return features.results(features.normalized(x, mean, variance) * scale + offset, mean, variance)


@imports("batch_norm_grad")
def _gradient(step: Step) -> list[Value]:
    features = _Features(step)
    x, slope = features.whole(step.operands[0], step.operands[-1])
    scale, mean, variance = features.each(*step.operands[1:-1])
    normal = features.normalized(x, mean, variance)
    of_scale, of_offset = features.sum(slope * normal), features.sum(slope)
    along, level = (features.spread(features.average(total)) for total in (of_scale, of_offset))
    of_x = (slope - level - normal * along) * features.spread(scale / features.deviation(variance))
    return features.results(of_x, of_scale, of_offset)
