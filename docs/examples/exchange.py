"""A kernel: two random items exchange their blocks."""

import numba

import bnpl
from bnpl.kernels import begin, can_put, conclude, log_target, log_uniform, pick_up_one, put, random_below


@bnpl.register_kernel
@numba.njit  # without this line the kernel runs in plain Python
def exchange(partition, rng):
    i, j = random_below(partition.items, rng), random_below(partition.items, rng)
    first, second = partition.label[i], partition.label[j]
    # An exchange keeps all sizes, so these conditions hold for the way back too.
    if first == second or partition.blocks.size[first] == 1 or partition.blocks.size[second] == 1:
        return
    threshold, possible = log_target(partition) + log_uniform(rng), True
    begin(partition)
    for item, block in ((i, second), (j, first)):
        way_back = pick_up_one(partition, item)
        possible = possible and can_put(partition, block)
        put(partition, block if possible else way_back)
    conclude(partition, possible and log_target(partition) > threshold)
