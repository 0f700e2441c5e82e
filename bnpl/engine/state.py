"""The state of one chain.

A block lives in a numbered *slot*. Slot 0 is the *hand*: the items that are being moved. While items are
in the hand or out, their observations are in no cell.
"""

from bnpl.native.structs import Floats, Floats2, Floats3, Ints, Ints2, Longs, Longs2, Struct

OUT = -1
HAND = 0
JOURNAL_DEPTH = 2

# The columns of `Term.combinations` and `Table.piece_places`.
ADDRESS, STRIDE, CLASH, KEY, BLANK, CHANGED = range(6)
ALWAYS = -1


class OutOfRoom(Exception):
    """A new block or fork needs more room than the chain has. The round is then run again with more."""


class Ledger(Struct):
    """Running totals, and the journal's clock."""

    target: float  # the log density that kernels sample
    work: int  # in units of about one cell scored
    tried: int
    accepted: int
    clock: int
    depth: int
    opened_at: Longs  # for each open journal, the clock
    saved_target: Floats


class Blocks(Struct):
    count: int
    order: Ints  # all slots but the hand; the first `count` are occupied
    position: Ints  # of each slot in `order`
    size: Ints
    changed_at: Longs  # the clock when each slot last gained or lost an item
    number: int  # of the partition, in its chain
    items: int


class SparseCells(Struct):
    """The cells of a matrix that have rows in their table. Any other cell holds only unlisted zeros."""

    sides: list[Blocks]
    mirrored: int  # the two sides are alike, and only the lists of side 0 are used
    background: Floats2  # by key, what one pair of items adds
    used: int
    saved_used: Longs
    # End `2 c + side` of cell `c` has a slot, and is in that slot's list.
    slot_of_end: Ints
    next_end: Ints
    first_end: Ints2
    # Scratch, by side and the other slot; -1 between uses.
    found: Ints2
    # Scratch, by side and the size of a block; 0 between uses. The last row is for the candidates.
    by_size: Ints2
    classes: Ints2
    gains: Floats


class Table(Struct):
    """The cells of some collapsed variables, with a row for each cell and key."""

    ledger: Ledger
    stats: Floats2
    score: Floats  # each row's log marginal
    prior_of: Ints
    priors: Floats2
    memo: Floats3
    prior_registers: Ints2
    lookup: Ints  # from the address of a combination of slots to its first row, or -1
    keys: int
    direct: int  # different combinations always have different cells
    fixed: int  # no sampled scalar enters the priors
    cost: int
    sparse: list[SparseCells]  # none, or what takes the place of `lookup`

    # For a family with a `rank_one` update: each row as `native_log_marginal` left it, if it is `factored`.
    factors: Floats2
    factored: Ints

    # The hand's observations, grouped by the labels of their other items. In slot `k` a piece belongs to
    # row `lookup[ADDRESS + k * STRIDE] + KEY`. It may share that row with another piece only if its CLASH
    # is `k` or ALWAYS.
    pieces: int
    piece_stats: Floats2
    piece_places: Longs2
    summed: Floats
    merged_stats: Floats2
    merged_rows: Longs
    merged_at: Ints  # each row's place in `merged_rows`, or -1
    first_clashing: Ints  # lists of pieces by their CLASH; ALWAYS is at 0
    next_clashing: Ints

    # In a sparse matrix most pieces of a single item are *blank*: only zeros, with one other block. Their
    # gains are the same for every item, and hold until either block changes. A piece's BLANK is its row
    # here, or -1, and CHANGED is when its other block last changed.
    blank_gains: Floats2
    blank_since: Longs
    last_weighed: int
    stale: Ints2
    new_gains: Floats
    blank_starts: Longs  # the rows of `blank_gains` to add up,
    ones: Floats
    by_slot: Floats  # and their sum

    saved_count: Longs
    saved_rows: Longs2
    saved_at: Longs2
    saved_stats: Floats3
    saved_score: Floats2

    natural: Floats2  # drawn parameters, as coefficients of the statistics
    drawn_at: Longs

    # The family's units.
    weigh: int
    shift: int
    rescore: int
    draw: int  # or 0, where the parameters cannot be drawn


class Term(Struct):
    """Entries listed under each of their items. Items are numbered across all partitions."""

    table: Table
    label: Ints
    slots: list[Blocks]
    strides: Longs
    mirrored: int  # slots 0 and 1 can be swapped, so their labels are kept in ascending order
    lookup_start: int

    start: Longs
    items: Ints2
    offsets: Ints
    amounts: Floats
    background: Floats
    has_background: int

    gathered: Floats2  # by address; all zero between uses
    seen: Ints
    combinations: Longs2
    multiplicity: Floats
    field_of: Ints  # by address
    fields: Floats3  # for a combination and an offset, the drawn coefficient in each block
    field_starts: Longs  # for each entry of one item


class Gaps(Struct):
    """Observations whose missing part is sampled."""

    term: Term
    rows: Floats2
    missing: Ints2
    items: Ints2
    keys: Ints
    listed_at: Longs2  # where each row's entries start in the term, or -1
    update: int


class CountEntries(Struct):
    """The entries of one term whose amounts are sampled counts. Those of count `c` start at `start[c]`."""

    term: Term
    start: Longs
    items: Ints2
    offsets: Ints
    listed_at: Longs  # all places in the term's own list,
    listed_count: Ints  # and the count at each


class Counts(Struct):
    """Missing counts that are sampled."""

    values: Floats
    log_exposures: Floats
    longest_step: float
    entries: list[CountEntries]
    update: int


class ForkTerm(Struct):
    """A table on the forks of a tree, with its entries listed under each of their two items.

    Cell 0 is always empty, and each leaf has the cell of its own number.
    """

    table: Table
    start: Longs
    others: Ints  # each entry's other item
    offsets: Ints
    amounts: Floats
    background: Floats
    layers: int
    reads_leaves: int
    reads_pairs: int

    toward: Floats2  # the hand's listed entries with the items under each node; row HAND has those with itself
    keys: Ints  # those in which the hand has anything
    key_count: int
    key_marks: Longs
    sum_cells: int  # the family's unit


class Tree(Struct):
    """What a tree's kernel works on.

    Leaves are numbered from 1, as the slots of its partition are, and inner nodes from `slots`. Node 0 is none.
    A *place* is a negative number: `edge_above(node)` or `under(node)`. The two halves of fork `f` are `2 f` and
    `2 f + 1`. Each belongs to one of the siblings.
    """

    ledger: Ledger
    items: int
    first_item: int  # where its parents start in a row of labels
    slots: int
    over_items: int
    layers: int
    label: Ints  # each item's leaf
    first_member: Ints
    next_member: Ints
    leaves: Ints  # those in the tree come first
    terms: list[ForkTerm]
    tables: list[Table]
    history: Ints2  # past trees, as parents

    # All that the journal saves lies in `memory`. The arrays after it are its slices.
    memory: Ints
    totals: Ints  # see ROOT
    parent: Ints
    first_child: Ints
    next_sibling: Ints
    previous_sibling: Ints
    children: Ints
    size: Ints  # leaves under each node
    held: Ints  # items under each node, by layer
    inner: Ints  # the inner nodes; those in use come first
    inner_position: Ints
    free_forks: Ints
    first_half: Ints
    next_half: Ints
    previous_half: Ints
    owner: Ints
    saved_count: Longs
    saved_places: Ints2
    saved_values: Ints2
    saved_at: Longs2

    parameters: Floats
    registers: Ints
    log_child: Floats  # by leaves
    log_inner: Floats  # by leaves: as a child, and its normaliser
    log_siblings: Floats  # by children

    in_hand: Ints  # items, by layer
    hand_leaves: int
    touched: Ints  # the nodes whose `toward` is not zero
    touched_count: int
    marks: Longs2
    path: Ints
    stack: Ints
    # A batch of sums: cell `cells[e]` with the hand's entries towards `sources[e]`, for `gains[targets[e]]`.
    cells: Ints
    sources: Ints
    targets: Ints
    gains: Floats
    growth: Floats

    offered: int
    candidates: Ints
    weights: Floats
    calls: Longs  # units, for the engine's other parts: see `tree_calls`


# The entries of `Tree.totals`.
ROOT, INNER_NODES, FORKS = range(3)


class Prior(Struct):
    parameters: Floats
    registers: Ints
    limit: int  # the number of labels, or 0
    labelled: int  # slot `k` is label `k - 1`, and the labels differ
    urn: int  # see `PartitionPrior`
    open_memo: Floats
    block_memo: Floats2
    log_open: int
    log_block: int


class Known(Struct):
    """Items whose class is given: one class makes one block, which no other class may enter."""

    of_item: Ints
    placed: Ints  # for each class, its items that are in a block
    home: Ints
    in_slot: Ints  # for each slot, its number of such items
    in_hand: int  # their class, or one of the two values below


NO_CLASS, SEVERAL_CLASSES = -1, -2


class History(Struct):
    """Past partitions. Block `k` of partition `h` is `members[h, starts[h, k] : starts[h, k + 1]]`."""

    labels: Ints2
    members: Ints2
    starts: Ints2


class Partition(Struct):
    """What a kernel works on."""

    items: int
    label: Ints
    blocks: Blocks
    history: History
    ledger: Ledger
    prior: Prior
    known: Known
    terms: list[Term]
    tables: list[Table]
    trees: list[Tree]  # none, or the one whose leaves are the blocks
    steps: int  # where blocks are runs of steps, the length of each sequence
    first_item: int

    first_member: Ints
    next_member: Ints
    previous_member: Ints
    hand: Ints

    offered: int
    offered_all: int
    candidates: Ints
    candidate_slots: Ints
    weights: Floats
    chances: Floats
    chosen_chance: float  # the probability of what `choose` last gave

    saved_count: Longs
    saved_items: Ints2
    saved_at: Longs2
    saved_label: Ints2
    saved_order: Ints2
    saved_blocks: Longs

    # Given drawn parameters: see `instantiate`.
    given_base: Floats
    given_join: Floats
    given_paired: int
    partly_collapsed: int  # some parameters are not drawn
    given_pair: Floats2  # what one item in a block adds to the weights of another, by position

    marks: Longs2  # for kernels: see `fresh_mark`
    scratch: Ints2


class Scalars(Struct):
    """The sampled numbers, and the tape that computes all that depends on them."""

    registers: Floats  # the first ones hold the numbers
    code: Ints2
    density_register: int
    scale: Ints
    width: Floats
    moves_structure: Ints2  # partitions, then trees
    moves_table: Ints2


class Chain(Struct):
    ledger: Ledger
    partitions: list[Partition]
    trees: list[Tree]
    tables: list[Table]
    terms: list[Term]
    gaps: list[Gaps]
    counts: list[Counts]
    scalars: Scalars
    constant: float
