"""A summary as plain text."""

import textwrap

from bnpl.errors import plural
from bnpl.results.summary import Findings, PartitionSummary, RunsSummary, TreeSummary

_WIDTH = 100
_MOST_ROWS = 20
_BAR = 30


class Summary(Findings):
    """Prints as text; `to_dict()` gives the same for programs."""

    def __repr__(self) -> str:
        every = f" (1 in {self.thin:,})" if self.thin > 1 else ""
        lines = [
            f"{self.model}: {plural(self.chains, 'chain')} of {plural(self.draws, 'draw')}{every} after "
            f"{plural(self.warmup, 'warm-up iteration')}; seed {self.seed}; {self.seconds:.1f} s",
            *([f"Integrated out: {', '.join(self.collapsed)}"] if self.collapsed else []),
            "",
            self.verdict,
            "",
            *self._quantities(),
        ]
        for partition in self.structures:
            lines += ["", *_block_counts(partition), "", *_best_draw(partition)]
        for runs in self.runs:
            lines += ["", *_changes(runs)]
        for tree in self.trees:
            lines += ["", *_consensus(tree)]
        return "\n".join(lines + self._kernels())

    @property
    def verdict(self) -> str:
        if self.converged:
            return "No sign of failure to converge." + " With one chain, that is a weak test." * (self.chains == 1)
        problems = [f"  - {problem}" for problem in self.problems[:6]]
        return "\n".join(["WARNING: this run has not converged. Do not rely on its results.", *problems, self.advice])

    def _quantities(self) -> list[str]:
        rows = [["", "mean", "sd", "2.5%", "97.5%", "R-hat", "ESS"]]
        for each in self.quantities[: 2 * _MOST_ROWS]:
            numbers = (_number(value, each.sd) for value in (each.mean, each.sd, each.low, each.high))
            rows.append([each.name, *numbers, _optional(each.rhat, ".2f"), _optional(each.ess, ",.0f")])
        structures: list[PartitionSummary | RunsSummary | TreeSummary] = [*self.structures, *self.runs, *self.trees]
        ratios = [
            f"Distance ratio of {each.name} between the groups of chains: {each.distance_ratio:.2f} (1 at convergence)"
            for each in structures
            if each.distance_ratio is not None
        ]
        return _table(rows) + _more(len(self.quantities) - 2 * _MOST_ROWS, "number") + ratios

    def _kernels(self) -> list[str]:
        rows = [["Kernel", "calls an iteration", "accepted", "share of work"]]
        for each in self.kernels:
            numbers = (
                f"{each.calls_per_iteration:.2f}",
                _optional(each.acceptance, ".1%"),
                f"{each.share_of_work:.0%}",
            )
            rows.append([f"{each.latent} by {each.kernel}", *numbers])
        return ["", *_table(rows)] if self.kernels else []


def _number(value: float, sd: float) -> str:
    """With enough digits to show the spread."""
    if value and not 1e-3 <= abs(value) < 1e12:
        return f"{value:.2e}"
    decimals = next((places for places in (0, 1, 2, 3, 4) if sd >= 10 ** (1 - places)), 5) if sd > 1e-9 else 2
    return f"{value:,.{decimals}f}"


def _optional(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        row[0].ljust(widths[0]) + "".join(cell.rjust(width + 2) for cell, width in zip(row[1:], widths[1:]))
        for row in rows
    ]


def _more(count: int, noun: str) -> list[str]:
    return [f"  and {plural(count, 'more ' + noun)}; --json lists all"] if count > 0 else []


def _block_counts(partition: PartitionSummary) -> list[str]:
    likeliest = sorted(partition.block_counts.items(), key=lambda pair: -pair[1])[:12]
    shown = sorted(pair for pair in likeliest if pair[1] >= min(0.005, likeliest[0][1]))
    lines = [
        f"{count:>6}  {share:6.1%}  {'#' * round(_BAR * share / likeliest[0][1])}".rstrip() for count, share in shown
    ]
    rest = 1 - sum(share for _, share in shown)
    return [f"Number of blocks in {partition.name}", *lines, *([f" other  {rest:6.1%}"] if rest >= 0.0005 else [])]


def _best_draw(partition: PartitionSummary) -> list[str]:
    lines = [f"Blocks of {partition.name} in the draw of highest density"]
    for label, items in sorted(partition.best_draw.items(), key=lambda pair: -len(pair[1]))[:_MOST_ROWS]:
        head = f"{label:>6}  {plural(len(items), 'item'):>11}  "
        lines.append(_with_names(head, items))
    return lines + _more(len(partition.best_draw) - _MOST_ROWS, "block")


def _printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _with_names(head: str, names: list[str]) -> str:
    listed = ", ".join(map(_printable, names[:_WIDTH]))
    return (head + textwrap.shorten(listed, max(20, _WIDTH - len(head)), placeholder=" ...")).rstrip()


def _changes(runs: RunsSummary) -> list[str]:
    rows = [
        [_printable(each.sequence), str(each.step), f"{each.probability:.0%}"] for each in runs.changes[:_MOST_ROWS]
    ]
    if not rows:
        return [f"No change in {runs.name} has probability 10% or more"]
    table = _table([["sequence", "new run from step", "probability"], *rows])
    return [f"Likeliest changes in {runs.name}", *table, *_more(len(runs.changes) - _MOST_ROWS, "change")]


def _consensus(tree: TreeSummary) -> list[str]:
    """The clades come largest first, so the first ones always make a tree."""
    found, most = tree.consensus, 2 * _MOST_ROWS
    lines = [f"Consensus tree of {tree.name}, with the share of the draws that have each clade"]
    for place, depth in found.walk():
        if place < most:
            clade = found.clades[place]
            hidden = [item for each in clade.clades if each >= most for item in found.members(each)]
            head = f"{clade.support:6.0%}  {'| ' * depth}{plural(clade.size, 'item')}  "
            lines.append(_with_names(head, [found.names[item] for item in sorted(clade.items + hidden)]))
    return lines + _more(len(found.clades) - most, "clade")
