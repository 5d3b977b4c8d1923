"""Turns jsonargparse's long complaints into one line, with the nearest right word."""

import re
from collections.abc import Iterable
from pkgutil import resolve_name

from jsonargparse import ArgumentParser

from lit_bwe.errors import UserError, unknown

DETAIL = (
    r"(- )?Does not validate against any of the Union subtypes Subtypes: \[.*?\] Errors: - "
    r"| - Expected a <class 'NoneType'>| Given value type: <.*?>| Given value: (NestedArg|Namespace).*|^Parser key "
)


def explained(error: Exception, options: Iterable[str] = ()) -> UserError:
    """`options` are the dotted keys that the command takes."""
    if isinstance(cause := error.__cause__ or error, UserError):  # jsonargparse wraps what a constructor raises
        return cause
    text = re.sub(DETAIL, "", " ".join(str(error).split()))
    if found := re.search(r"class_path '([\w.]+)': No module named '(?!lit_bwe\b)([\w.]+)'", text):
        return UserError(f"cannot import {found[1]}; pass --plugin FILE with the module {found[2]}, or install that")
    if re.search(r"class_path '[\w.]+\.Loss': Option", text):
        return UserError("only a term's weight can be set alone; for its other options, first name its class")
    if found := re.search(r"(?:unrecognized arguments: --|does not accept option ')([\w.]+)", text):
        return unknown("option", found[1], [*options, "extends"])
    if found := re.search(r".*class_path '([\w.]+)': Option '(\w+)' is not accepted", text):
        accepted = ArgumentParser().add_class_arguments(resolve_name(found[1]), fail_untyped=False)
        return unknown(f"{found[1].rpartition('.')[2]} option", found[2], accepted)
    if re.search(r"Optimizer\] expects .* Option 'lr' is not accepted", text):
        return UserError("set the optimiser's rate with model.lr, not among its own arguments")
    if found := re.search(r"'muon'\] - Expected a dot import path string: (\S+)", text):
        if found[1] in ("adam", "muon"):
            return UserError(f"{found[1]} takes no options; first name a class, as in --model.optimizer SGD")
        return unknown("optimizer", found[1], ["adam", "muon", "torch.optim.SGD", "torch.optim.AdamW"])
    if found := re.search(r'.*"(\w+)": .*expects a function or a callable class: (.*?)(\. Got value|$)', text):
        return UserError(f"{found[1]}: {found[2]}")
    if found := re.search(r'.*"([\w.]+)": (Expected a typing\.Literal.*) (?:Got|Given) value: (\S+)', text):
        return unknown(found[1], found[3], re.findall(r"'([\w-]+)'", found[2]))
    if found := re.search(r"module '(lit_bwe|lit_bwe\.losses)' has no attribute '(\w+)'", text):
        return unknown("class", f"{found[1]}.{found[2]}", (f"{found[1]}.{x}" for x in resolve_name(found[1]).__all__))
    return UserError(text)
