"""A back end's options as a dataclass, whose fields tell libraries which keywords a launch takes."""

import dataclasses
from typing import Any

from tegula.compiler.options import Options


def options_class(name: str, module: str, without: set[str]) -> type:
    names = [option for option in vars(Options({})) if option not in without]

    def settle(options: Any) -> None:
        settled = Options(vars(options))
        vars(options).update({option: getattr(settled, option) for option in names})

    fields = [(option, Any, dataclasses.field(default=None)) for option in names]
    made = dataclasses.make_dataclass(name, fields, namespace={"__post_init__": settle, "hash": Options.hash})
    made.__module__ = module
    return made
