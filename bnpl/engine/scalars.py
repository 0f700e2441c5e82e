"""Slice sampling of scalars (Neal 2003, stepping out and shrinking), with all else collapsed."""

import math

import numpy as np

from bnpl.binding import tape
from bnpl.engine import tree_calls
from bnpl.engine.cells import rescore_cells
from bnpl.engine.prior import log_prior
from bnpl.engine.state import Chain, Scalars
from bnpl.native.units import helper, unit

# The scale on which a scalar is sampled.
LINEAR, LOGARITHMIC, LOGISTIC = range(3)
EVERYTHING = -1

_MAX_STEPS = 32


@helper
def _replay(scalars: Scalars) -> None:
    registers, code = scalars.registers, scalars.code
    for line in range(len(code)):
        operation, first, second = code[line, 0], registers[code[line, 2]], registers[code[line, 3]]
        if operation == tape.ADD:
            result = first + second
        elif operation == tape.SUBTRACT:
            result = first - second
        elif operation == tape.MULTIPLY:
            result = first * second
        elif operation == tape.DIVIDE:
            result = first / second
        elif operation == tape.POWER:
            result = first**second
        elif operation == tape.REMAINDER:
            result = first % second
        elif operation == tape.LESS:
            result = 1.0 if first < second else 0.0
        elif operation == tape.AT_MOST:
            result = 1.0 if first <= second else 0.0
        elif operation == tape.EQUAL:
            result = 1.0 if first == second else 0.0
        elif operation == tape.LOG:
            result = math.log(first)
        elif operation == tape.EXP:
            result = math.exp(first)
        elif operation == tape.ABS:
            result = abs(first)
        elif operation == tape.LGAMMA:
            result = math.lgamma(first)
        else:
            result = second if first != 0 else registers[code[line, 4]]
        registers[code[line, 1]] = result


@unit
def refresh(chain: Chain, scalar: int) -> float:
    """Pass the scalars' values on to what one of them moves, and give the log density of those parts."""
    scalars = chain.scalars
    _replay(scalars)
    chain.ledger.work += len(scalars.code)
    total = scalars.registers[scalars.density_register]
    if not abs(total) < np.inf:
        return -np.inf
    for number in range(len(chain.partitions)):
        if scalar == EVERYTHING or scalars.moves_structure[scalar, number]:
            prior = chain.partitions[number].prior
            for column in range(len(prior.parameters)):
                prior.parameters[column] = scalars.registers[prior.registers[column]]
            total += log_prior(chain.partitions[number])
    for number in range(len(chain.trees)):
        if scalar == EVERYTHING or scalars.moves_structure[scalar, len(chain.partitions) + number]:
            tree = chain.trees[number]
            for column in range(len(tree.parameters)):
                tree.parameters[column] = scalars.registers[tree.registers[column]]
            total += tree_calls.refresh_tree(tree.calls[tree_calls.REFRESH], tree)
    for number in range(len(chain.tables)):
        if scalar == EVERYTHING or scalars.moves_table[scalar, number]:
            table = chain.tables[number]
            for row in range(len(table.priors)):
                for column in range(table.priors.shape[1]):
                    table.priors[row, column] = scalars.registers[table.prior_registers[row, column]]
            if scalar != EVERYTHING or not table.fixed:
                table.memo.fill(np.nan)
            total += rescore_cells(table.rescore, table)
    return total if abs(total) < np.inf else -np.inf


@helper
def forget_priors(chain: Chain, scalar: int) -> None:
    for number in range(len(chain.partitions)):
        if scalar == EVERYTHING or chain.scalars.moves_structure[scalar, number]:
            chain.partitions[number].prior.open_memo.fill(np.nan)
            chain.partitions[number].prior.block_memo.fill(np.nan)


@helper
def _log_jacobian(scale: int, value: float) -> float:
    return 0.0 if scale == LINEAR else math.log(value if scale == LOGARITHMIC else value * (1 - value))


@helper
def _height(chain: Chain, scalar: int, point: float) -> float:
    scale = chain.scalars.scale[scalar]
    value = point if scale == LINEAR else math.exp(point) if scale == LOGARITHMIC else 1 / (1 + math.exp(-point))
    chain.scalars.registers[scalar] = value
    return refresh(chain, scalar) + _log_jacobian(scale, value)


@unit
def slice_sample(chain: Chain, scalar: int, adapt: bool, rng: np.random.Generator) -> None:
    scalars = chain.scalars
    scale, value, width = scalars.scale[scalar], scalars.registers[scalar], scalars.width[scalar]
    start = value if scale == LINEAR else math.log(value if scale == LOGARITHMIC else value / (1 - value))
    before = refresh(chain, scalar)
    level = before + _log_jacobian(scale, value) + math.log(1 - rng.random())
    left = start - width * rng.random()
    right, leftwards = left + width, int(_MAX_STEPS * rng.random())
    for _ in range(leftwards):
        if not _height(chain, scalar, left) > level:
            break
        left -= width
    for _ in range(_MAX_STEPS - 1 - leftwards):
        if not _height(chain, scalar, right) > level:
            break
        right += width
    while True:
        point = left + (right - left) * rng.random()
        height = _height(chain, scalar, point)
        if height > level:
            after = height - _log_jacobian(scale, scalars.registers[scalar])
            break
        if not right - left > 1e-14 * (abs(start) + width):
            # Only rounding can shrink the slice to nothing.
            scalars.registers[scalar], point = value, start
            after = refresh(chain, scalar)
            break
        left, right = (point, right) if point < start else (left, point)
    chain.ledger.target += after - before
    forget_priors(chain, scalar)
    if adapt:
        scalars.width[scalar] = 0.9 * width + 0.3 * abs(point - start)
