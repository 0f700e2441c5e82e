"""The command line."""

import json
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bnpl
from bnpl.errors import AuditError, BnplError, suggest
from bnpl.resources import standard_models

if TYPE_CHECKING:
    from bnpl.results.text import Summary

app = typer.Typer(
    help="Exact posteriors for Bayesian nonparametric models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A .bnp file, or a name from 'bnpl models'.")]
Data = Annotated[
    list[str] | None, typer.Argument(metavar="DATA...", help="FILE.npz, NAME=FILE.npz or NAME=FILE.npz:ARRAY.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a param, or fix a random scalar.")
]
Infer = Annotated[list[str] | None, typer.Option(metavar="'z by gibbs'", help="Choose the kernels for a latent.")]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="Run a file that registers kernels or families."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]


def _version(wanted: bool) -> None:
    if wanted:
        print(f"bnpl {bnpl.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def run(
    model: ModelName,
    data: Data = None,
    out: Annotated[Path, typer.Option(help="Where to save the run.")] = Path("run.nc"),
    chains: Annotated[int, typer.Option(help="Chains, in two independent groups.")] = 4,
    warmup: Annotated[int | None, typer.Option(help="Warm-up iterations a chain.  [default: 1000]")] = None,
    draws: Annotated[int | None, typer.Option(help="Draws kept a chain.  [default: 1000]")] = None,
    thin: Annotated[int | None, typer.Option(help="Iterations for each draw kept.  [default: 1]")] = None,
    seconds: Annotated[float | None, typer.Option(help="A time budget, in place of --warmup and --draws.")] = None,
    seed: Annotated[int | None, typer.Option(help="Random seed.  [default: a new one]")] = None,
    workers: Annotated[int | None, typer.Option(help="Threads.  [default: one for each core]")] = None,
    settings: Settings = None,
    infer: Infer = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Sample a model's posterior, print a summary and save the run."""
    from bnpl.results.runfile import check_writable

    check_writable(out)
    if out.exists() and out.suffix.lower() != ".nc":
        raise BnplError(f"--out would replace {out}, which may not be a run file; choose a new name, or end it in .nc")
    _load_plugins(plugins)
    posterior = _bind(bnpl.load(model), data, _settings(settings))
    result = posterior.sample(
        chains=chains,
        warmup=warmup,
        draws=draws,
        thin=thin,
        seconds=seconds,
        seed=seed,
        workers=workers,
        infer=_mixes(infer),
    )
    try:
        result.save(out)
    finally:
        _show([result.summary()], as_json)
    print(f"Saved the run to {out}", file=sys.stderr)


@app.command()
def check(
    model: ModelName, data: Data = None, settings: Settings = None, infer: Infer = None, plugins: Plugins = None
) -> None:
    """Say what is integrated out, what is sampled and by which kernels."""
    from bnpl.explain import explain
    from bnpl.sampling.mixes import choose_moves

    _load_plugins(plugins)
    loaded, params = bnpl.load(model), _settings(settings)
    bound = _bind(loaded, data, params).bound if data else None
    plan = bound.plan if bound else loaded.plan(params)
    print(explain(plan, choose_moves(plan, _mixes(infer)), bound))


@app.command()
def summary(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run files.")],
    var: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Show this latent only.")] = None,
    newick: Annotated[Path | None, typer.Option(metavar="FILE", help="Write each consensus tree on a line.")] = None,
    as_json: AsJson = False,
) -> None:
    """Summarise saved runs."""
    found = [bnpl.open_run(path).summary(var or ()) for path in runs]
    if newick:
        if not any(each.trees for each in found):
            raise BnplError("--newick needs a run with a tree")
        newick.write_text("".join(f"{tree.newick}\n" for each in found for tree in each.trees), encoding="utf-8")
    _show(found, as_json)


@app.command()
def models(name: Annotated[str | None, typer.Argument(help="Print this model.")] = None) -> None:
    """List the standard library, or print one of its models."""
    texts = {each: path.read_text(encoding="utf-8") for each, path in standard_models().items()}
    if name is None:
        for each, text in texts.items():
            print(f"{each:{max(map(len, texts))}}  {text.splitlines()[0].removeprefix('# ')}")
    elif name in texts:
        print(texts[name], end="")
    else:
        raise BnplError(f"there is no standard model '{name}'; {suggest(name, texts, 'run bnpl models to list them')}")


def _bind(model: "bnpl.Model", sources: list[str] | None, params: dict[str, Any]) -> "bnpl.Posterior":
    from bnpl.data.files import read_sources

    posterior = model.bind(read_sources(sources or [], model.data), params)
    for note in posterior.notes:
        print(f"note: {note}", file=sys.stderr)
    return posterior


def _settings(texts: list[str] | None) -> dict[str, Any]:
    settings = {}
    for text in texts or []:
        name, _, value = (part.strip() for part in text.partition("="))
        if name in settings:
            raise BnplError(f"--set gives '{name}' twice")
        try:
            settings[name] = json.loads(value) if value.startswith("[") else float(value)
        except (ValueError, RecursionError):
            raise BnplError(
                f"cannot read --set {text}; write NAME=NUMBER, as in a=0.5, or a list, as in 'm=[0, 1]'"
            ) from None
    return settings


def _mixes(texts: list[str] | None) -> dict[str, str]:
    mixes = {}
    for text in texts or []:
        words = text.split(maxsplit=2)
        if len(words) < 3 or words[1] != "by":
            raise BnplError(f"cannot read --infer '{text}'; write it as 'z by gibbs + 10 * split_merge'")
        if words[0] in mixes:
            raise BnplError(f"--infer names '{words[0]}' twice; join its kernels with '+'")
        mixes[words[0]] = words[2]
    return mixes


def _load_plugins(paths: list[Path] | None) -> None:
    for path in paths or []:
        try:
            _PLUGINS.append(runpy.run_path(str(path), run_name=f"bnpl_plugin_{len(_PLUGINS)}"))
        except Exception as error:
            raise BnplError(f"the plugin {path} failed: {type(error).__name__}: {error}") from None


_PLUGINS: list[dict[str, Any]] = []


def _show(summaries: list["Summary"], as_json: bool) -> None:
    if as_json:
        found = [each.to_dict() for each in summaries]
        print(json.dumps(found if len(found) > 1 else found[0], indent=2))
    else:
        print("\n\n\n".join(map(str, summaries)))
    for each in summaries:
        if not each.converged and (as_json or not sys.stdout.isatty()):
            print(each.verdict, file=sys.stderr)


def main() -> None:
    try:
        app(prog_name="bnpl")
    except BnplError as error:
        print(error if isinstance(error, bnpl.ModelError) else f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, AuditError) else 2)
