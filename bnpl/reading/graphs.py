"""GML, GraphML and Pajek files, and NetworkX graphs."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from bnpl.errors import BnplError
from bnpl.reading.opening import opened, suffix
from bnpl.reading.options import ReadOptions
from bnpl.reading.table import Table, column_of

GRAPH_SUFFIXES = (".gml", ".graphml", ".net", ".paj", ".pajek")
MAX_PAJEK_VERTICES = 10_000_000


@dataclass(eq=False)
class Graph:
    origin: str
    vertices: Table  # their names come first, then their attributes
    ends: np.ndarray  # a row for each edge
    attributes: Table | None  # of the edges
    directed: bool


def from_networkx(origin: str, graph: Any, options: ReadOptions, labelled: bool = False) -> Graph:
    """With `labelled`, vertices are named by their labels, if all have one of their own."""
    names = [str(node) for node in graph]
    labels = [str(own.get("label", own.get("name", ""))) for own in graph.nodes.values()]
    if labelled and all(labels) and len(set(labels)) == len(labels):
        names = labels
    if not names:
        raise BnplError(f"{origin} has no vertices")
    number = {node: place for place, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([(number[first], number[second]) for first, second, _ in edges], np.int64).reshape(-1, 2)

    def attributes(rows: list[dict[Hashable, Any]]) -> list[Any]:
        keys = dict.fromkeys(key for row in rows for key in row)
        cells = {key: [row.get(key) for row in rows] for key in keys}
        simple = {key: own for key, own in cells.items() if not any(isinstance(each, dict | list) for each in own)}
        return [column_of(str(key), own, options) for key, own in simple.items()]

    vertices = Table(origin, [column_of("vertex", names, options), *attributes(list(graph.nodes.values()))])
    of_edges = attributes([own for _, _, own in edges])
    return Graph(origin, vertices, ends, Table(origin, of_edges) if of_edges else None, graph.is_directed())


def read_graph(path: str, options: ReadOptions) -> Graph:
    import networkx as nx

    kind = {".gml": "GML", ".graphml": "GraphML"}.get(suffix(path), "Pajek")
    with opened(path, text=kind != "GraphML") as stream:
        content = stream.read()
    try:
        if kind == "GML":
            # Files repeat arcs without saying so, which NetworkX would refuse.
            declared = re.sub(r"(?m)^\s*multigraph\s+[01]\s*$", "", content)
            graph = nx.parse_gml(re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", declared, count=1), label=None)
        else:
            graph = nx.parse_graphml(content) if kind == "GraphML" else _pajek(content)
    except RecursionError:
        raise BnplError(f"{path} is nested too deeply to be a graph") from None
    except (nx.NetworkXError, ParseError, ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        raise BnplError(f"{path} cannot be read as {kind}: {str(error)[:200]}") from None
    return from_networkx(path, graph, options, labelled=True)


def _pajek(text: str) -> Any:
    """NetworkX reads one section of links, and only where every vertex has a line with a label of its own."""
    import shlex

    import networkx as nx

    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("%")]
    starts = [place for place, line in enumerate(lines) if line.startswith("*")]
    sections = [(lines[a].lower().split(), lines[a + 1 : b]) for a, b in zip(starts, [*starts[1:], len(lines)])]
    heading, listed = next((each for each in sections if each[0][0] == "*vertices"), ([], []))
    if len(heading) < 2 or not 0 < int(heading[1]) <= MAX_PAJEK_VERTICES:
        raise ValueError(f"it needs a line '*Vertices n', with n from 1 to {MAX_PAJEK_VERTICES:,}")
    labels = {str(vertex + 1): str(vertex + 1) for vertex in range(int(heading[1]))}
    vertices = [f"*vertices {len(labels)}", *(f"{each} {each}" for each in labels)]
    for words in map(shlex.split, (line if '"' in line else line.replace("'", "\\'") for line in listed)):
        labels[words[0]] = words[1] if len(words) > 1 else words[0]
    parts = []
    for (name, *_), body in sections:
        if name in ("*arcslist", "*edgeslist"):
            name, body = name[:-4], [f"{row[0]} {other}" for row in map(str.split, body) for other in row[1:]]
        if name in ("*arcs", "*edges", "*matrix") and body:
            parts.append(nx.parse_pajek([*vertices, name, *body]))
    graph: Any = nx.MultiDiGraph() if any(each.is_directed() for each in parts) else nx.MultiGraph()
    graph.add_nodes_from((vertex, {"label": label}) for vertex, label in labels.items())
    for part in parts:
        edges = (part.to_directed() if graph.is_directed() else part).edges(data="weight", default=1.0)
        graph.add_weighted_edges_from(edges)
    if len(graph) > int(heading[1]):
        raise ValueError(f"it has {heading[1]} vertices, but names vertex {list(graph)[-1]}")
    return graph
