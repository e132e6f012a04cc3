"""Which solver and training budget a run uses. Methods are comparable only when they share both."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sertool.errors import SertoolError
from sertool.methods.catalogue import METHODS
from sertool.methods.neural_settings import BACKBONES
from sertool.methods.recipe import Recipe, make_recipe

_CLOSED_FORM = "closed form"
_SOLVER_SETTINGS = ("optimizer", "rate", "warmup", "final_rate", "batch")


def share_solver(recipes: dict[str, list[Recipe]]) -> dict[str, list[Recipe]]:
    """If any recipe is trained by gradient steps, train the closed-form ones by their default `steps` too."""
    if not any(recipe.family == "neural" for candidates in recipes.values() for recipe in candidates):
        return recipes

    def use_gradient_steps(recipe: Recipe) -> Recipe:
        changed = recipe.changed | {"steps": recipe.settings.steps}
        return replace(recipe, changed=changed)

    return {
        method: [use_gradient_steps(recipe) if recipe.family == "ridge" else recipe for recipe in candidates]
        for method, candidates in recipes.items()
    }


def describe_solver(run: Mapping[str, Any]) -> str | None:
    """The solver and budget of a prediction row's `run`. None if unknown, or if the method defines its own."""
    method = METHODS.get(run["method"])
    if method and method.family == "selftrain":
        return _CLOSED_FORM
    feature_kind = next((kind for kind, backbones in BACKBONES.items() if run["backbone"] in backbones), None)
    if not (method and feature_kind):
        return None
    # `sweep` also records options that are not settings of the method, such as cut_target.
    changes = {
        name: value for name, value in (run["settings"] | run["chosen"]).items() if hasattr(method.settings, name)
    }
    init = (run["pretrained"] or "random") if feature_kind == "logmel" else None
    try:
        recipe = make_recipe(
            run["method"], changes, holds=feature_kind, backbone=run["backbone"], init=init, preset=run["preset"]
        )
    except SertoolError:
        return None
    if recipe.family == "ridge":
        return _CLOSED_FORM
    names = (*_SOLVER_SETTINGS, "epochs" if recipe.settings.epochs else "steps")
    # A grid searched for each method is one budget, whichever value wins.
    values = {name: "grid" if name in run["chosen"] else getattr(recipe.settings, name) for name in names}
    return " ".join(f"{name}={value if isinstance(value, str) else f'{value:g}'}" for name, value in values.items())
