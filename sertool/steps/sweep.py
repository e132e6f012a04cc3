"""`sweep`: many runs in one process, on features that are loaded once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from sertool.errors import SertoolError, UsageError, unknown_name
from sertool.experiments.protocols import PROTOCOLS, SHOTS, Scenario, scenarios
from sertool.experiments.trials import Trial, best_recipe, choose_recipe, read_results, run_trial
from sertool.formats.atomic import PathLike
from sertool.formats.cache import cache_folder
from sertool.formats.emotions import canonical_emotion
from sertool.formats.jsonlines import Row
from sertool.formats.manifest import Clip
from sertool.formats.predictions import clip_fields
from sertool.formats.shards import Shard
from sertool.formats.store import read_stores
from sertool.methods.catalogue import find_method
from sertool.methods.recipe import Recipe, make_recipe
from sertool.methods.solvers import share_solver
from sertool.progress import bar, log
from sertool.training.classes import default_classes


def sweep(
    stores: PathLike | Sequence[PathLike],
    protocol: str = "corpus",
    methods: Sequence[str] = ("erm",),
    seeds: int = 1,
    *,
    only: Sequence[str] = (),
    classes: Sequence[str] = (),
    cut_target: bool | None = None,
    folds: str | None = None,
    backbone: str | None = None,
    init: str | None = None,
    normalize: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    grid: Mapping[str, Sequence[object]] | None = None,
    oracle: bool = False,
    context: bool = False,
    shots: Sequence[int] = (),
    name: str | None = None,
    work_folder: PathLike | None = None,
    shard: str | None = None,
    device: str = "auto",
) -> Iterator[Row]:
    """Finish every run, then yield the prediction rows of all. A failed sweep therefore yields none."""
    if protocol not in PROTOCOLS:
        raise unknown_name("protocol", protocol, PROTOCOLS)
    if (shots and protocol != "shots") or (oracle and not grid):
        raise UsageError("--shots is for --protocol shots, and --oracle chooses among the values of a --grid")
    shots = sorted({0, *(shots or SHOTS)}) if protocol == "shots" else ()
    methods, settings, grid = list(dict.fromkeys(methods)), settings or {}, grid or {}
    _check_names([*settings, *grid], methods)
    store, classes = read_stores(stores), [canonical_emotion(name) for name in classes or PROTOCOLS[protocol]]
    if cut_target and not classes:
        raise UsageError("--cut-target needs --classes")
    as_in_papers = bool(PROTOCOLS[protocol])
    if as_in_papers if cut_target is None else cut_target:
        store = store.where(lambda clip: clip.emotion is None or clip.emotion in classes)
    marks = {} if cut_target in (None, as_in_papers) else {"cut_target": cut_target}

    neural = {"backbone": backbone, "init": init, "preset": preset}
    any_neural = any(find_method(method).family == "neural" for method in methods)
    points: dict[str, list[dict[str, object]]] = {}
    recipes: dict[str, list[Recipe]] = {}
    for method in methods:
        axes = _for_method(grid, method)
        points[method] = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        options: dict[str, Any] = neural if find_method(method).family == "neural" or not any_neural else {}
        options = options | {"holds": store.holds, "normalize": normalize, "context": context}
        recipes[method] = [
            make_recipe(method, _for_method(settings, method) | point, **options) for point in points[method]
        ]
    recipes = share_solver(recipes)

    planned = scenarios(protocol, store, folds, only)
    corpora = {corpus for scenario in planned for corpus in (scenario.target, *scenario.sources)}
    if not classes and (labelled := [clip for clip in store.clips if clip.corpus in corpora and clip.emotion]):
        classes = default_classes(labelled, shared_only=True)  # one table holds one task
    runs, stamp = list(product(planned, methods, range(seeds))), {}
    if shard:
        names = [f"{scenario.name} {scenario.fold} {method} {seed}" for scenario, method, seed in runs]
        runs, stamp["shard"] = Shard.parse(shard).take(runs, names)
    folder, finished = Path(work_folder or cache_folder() / "sweeps"), []
    folder.mkdir(parents=True, exist_ok=True)

    def trial_of(scenario: Scenario, recipe: Recipe, seed: int) -> Trial:
        source, target, test = scenario.split(store, seed)
        mapped = seed == 0 and (scenario.fold or 1) == 1 and not (oracle or shots)
        return Trial(recipe, source, classes, scenario.target, target, test, seed, mapped, shots)

    for scenario, method, seed in bar(runs, "sweep", unit="run"):
        candidates = recipes[method]
        try:
            trial = trial_of(scenario, candidates[0], seed)
            if oracle:
                best = best_recipe(
                    candidates, [trial_of(scenario, trial.recipe, each) for each in range(seeds)], folder, device
                )
            else:
                best = choose_recipe(candidates, trial.source, classes, folder, device)
            path = run_trial(replace(trial, recipe=candidates[best]), folder, device)
        except SertoolError as error:
            raise type(error)(f"{method} on {scenario.name}: {error}") from None
        recipe, gridded = candidates[best], points[method][best]
        place = {"protocol": protocol, "scenario": scenario.name, "reduced": scenario.reduced, "fold": scenario.fold}
        place["settings"] = {key: value for key, value in recipe.changed.items() if key not in gridded}
        place["settings"] |= marks if recipe.method.reads_target or recipe.normalize != "none" else {}
        place |= {"name": name} | ({"oracle": True, "used_target_labels": True} if oracle else {})
        finished.append((path, place | {"chosen": {key: recipe.changed[key] for key in gridded}}))
    log.info("%d runs, kept in %s", len(finished), folder)
    return _rows(finished, {clip.id: clip for clip in store.clips}, stamp)


def _rows(finished: list[tuple[Path, Row]], clips: dict[str, Clip], stamp: Row) -> Iterator[Row]:
    for path, place in finished:
        for result in read_results(path):
            run = result["run"] | place
            yield from (clip_fields(clips[name]) | row | {"run": run} | stamp for name, row in result["rows"].items())


def _setting_names(method: str) -> list[str]:
    return [entry.name for entry in fields(find_method(method).settings)]


def _check_names(names: list[str], methods: list[str]) -> None:
    """A setting goes to every method that has it or, written METHOD.NAME, to one."""
    plain = dict.fromkeys(name for method in methods for name in _setting_names(method))
    qualified = [f"{method}.{name}" for method in methods for name in _setting_names(method)]
    for name in names:
        if name not in plain and name not in qualified:
            raise unknown_name("setting", name, qualified if "." in name else plain)


def _for_method(values: Mapping[str, Any], method: str) -> dict[str, Any]:
    keys = [(name, key) for name in _setting_names(method) for key in (name, f"{method}.{name}")]
    return {name: values[key] for name, key in keys if key in values}
