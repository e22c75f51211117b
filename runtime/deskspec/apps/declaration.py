"""Loads an app's folder into an `AppDefinition`, and checks it."""

import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import shlex
import stat
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from deskspec.apps import rules
from deskspec.apps.app import App, AppHost, Command
from deskspec.apps.catalog import find_app
from deskspec.apps.placeholders import fill_arguments, fill_variables, names_in
from deskspec.apps.settings import SettingError, SettingsLayer, checked_schema, deployed_settings, merged
from deskspec.apps.toml_file import config_error, read_toml, schema_error
from deskspec.contract import JsonObject, UsageError
from deskspec.contract.fitting import fault_of
from deskspec.generated.app_files import APP_FILE, APP_NAME_VARIABLE, APP_SETTINGS_VARIABLE, SCHEMAS, Declaration
from deskspec.process import User
from deskspec.skills import Skill

VENV = ".deskspec-venv"
INSTALLED_REQUIREMENTS = "deskspec-requirements.txt"
"""In the venv: a copy of the requirements, written once they are all in."""


@dataclass(frozen=True)
class AppDefinition:
    """An app with its settings. `declaration` has its placeholders unfilled, so its `launch` shows no secret."""

    name: str
    folder: Path
    declaration: Declaration = field(repr=False)
    settings: Mapping[str, Any] = field(repr=False)
    build_settings: Mapping[str, Any]
    skill: Skill | None = field(repr=False)
    layers: Sequence[SettingsLayer] = field(repr=False)
    boot_files: Sequence[str] = ()
    """What the computer's file has it open at each boot, relative to the home."""

    @property
    def label(self) -> str:
        return self.declaration.label or self.name

    @property
    def opens(self) -> Sequence[str]:
        """The MIME types that it declares."""
        return (self.declaration.launch and self.declaration.launch.opens) or ()

    @property
    def file_placeholder(self) -> str | None:
        """`file` or `files`, if its command has one."""
        words = self.declaration.launch.command if self.declaration.launch else ()
        return next((name for word in words for name in names_in(word) if name in rules.FILE_PLACEHOLDERS), None)

    @property
    def own_process(self) -> bool:
        return self.declaration.own_process or self.declaration.install.python is not None

    @property
    def python(self) -> Path | None:
        """The interpreter of the app's venv, if it has requirements."""
        if (requirements := self.declaration.install.python) is None:
            return None
        if not self.has_current_venv():
            cure = f"run `deskspec app install {shlex.quote(str(self.folder))}`"
            raise config_error(self.folder / APP_FILE, ("install", "python"), f"({requirements}) isn't installed", cure)
        return self.folder / VENV / "bin" / "python"

    def has_current_venv(self) -> bool:
        venv = self.folder / VENV
        try:
            wanted = (self.folder / (self.declaration.install.python or "")).read_bytes()
            return (venv / INSTALLED_REQUIREMENTS).read_bytes() == wanted and (venv / "bin" / "python").exists()
        except OSError:
            return False

    @property
    def variables(self) -> dict[str, str]:
        """What tells a process which app it is, and with which settings."""
        return {APP_NAME_VARIABLE: self.name, APP_SETTINGS_VARIABLE: json.dumps({self.name: dict(self.settings)})}

    def command(self, home: Path | str, argv: Sequence[str] | None = None, files: Sequence[str] = ()) -> Command:
        """The launch with its placeholders filled. `argv` is another declared command, such as the ready check's."""
        launch = self.declaration.launch
        if argv is None:
            if launch is None:
                raise UsageError(f"the app {self.name} declares no launch")
            argv = launch.command
        values = {
            "name": self.name,
            "folder": str(self.folder),
            "home": str(home),
            "files": list(files),
            "file": files[0] if files else None,
            **{f"settings.{name}": value for name, value in self.settings.items()},
            **{f"build_settings.{name}": value for name, value in self.build_settings.items()},
        }
        env = fill_variables(launch.env or {}, values) if launch else {}
        return Command(fill_arguments(argv, values), {**env, **self.variables})

    def load_class(self) -> type[App]:
        """Import the app's class. A file is a module of a package of its own, so it may `from . import sibling`."""
        if (reference := self.declaration.class_) is None:
            return App
        module, _, name = reference.partition(":")
        file = self.folder / APP_FILE
        if module.endswith(".py"):
            module = ".".join((_package_of(self.folder), *PurePosixPath(module).with_suffix("").parts))
        try:
            found = getattr(importlib.import_module(module), name)
        except Exception as error:
            raise config_error(file, ("class",), f"can't be loaded: {type(error).__name__}: {error}") from error
        if not (isinstance(found, type) and issubclass(found, App)):
            raise config_error(file, ("class",), "isn't an App", "name a subclass of deskspec.apps.App")
        for method, _ in inspect.getmembers(App, inspect.iscoroutinefunction):
            if not inspect.iscoroutinefunction(getattr(found, method)):
                raise config_error(file, ("class",), f"has a {method} that isn't async", f"write `async def {method}`")
        try:
            inspect.signature(found).bind(None)
        except TypeError:
            cure = "write `def __init__(self, host)`, and call `super().__init__(host)`"
            raise config_error(file, ("class",), "can't be given its host", cure) from None
        if self.skill and found.skill is not App.skill:
            raise config_error(file, ("skill",), f"is also a method of {name}", "remove one of the two")
        return found

    def build(self, make_app: Callable[[AppHost], App], host: AppHost) -> App:
        """The app's object. A setting that it refuses is blamed on the layer that gave it."""
        try:
            return make_app(host)
        except SettingError as error:
            raise self.blame(error) from None

    def blame(self, error: SettingError) -> UsageError:
        """The same error, at the place where the setting was written."""
        for layer in reversed(self.layers):
            if error.fault.path[0] in layer.values:
                return schema_error(error.fault, layer.source, layer.key)
        return error


def load_app(
    name_or_dir: str | Path,
    *,
    layers: Sequence[SettingsLayer | Mapping[str, Any]] = (),
    environ: Mapping[str, str] = os.environ,
    complete: bool = True,
) -> AppDefinition:
    """Read an app. Its settings are its own, then `layers`, then its entry of the variable in `environ`.

    Unless `complete`, a required setting may be missing, as it may at install.
    """
    folder = find_app(name_or_dir, environ)
    file = folder / APP_FILE
    content = read_toml(file, SCHEMAS["Declaration"])
    declaration = Declaration.from_wire(content)
    name = declaration.name or folder.name
    if fault_of(SCHEMAS["AppName"], name):
        raise config_error(
            file, ("name",), f"is missing, and the folder's name {name!r} won't do", 'add name = "my-app"'
        )

    def schema(key: str, *, allow_secrets: bool) -> JsonObject:
        return checked_schema(content.get(key, {}), file, key, allow_secrets=allow_secrets)

    settings_schema = schema("settings_schema", allow_secrets=True)
    build_schema = schema("build_settings_schema", allow_secrets=False)
    rules.check_paths(declaration, file)
    rules.check_launch(declaration, file)
    rules.check_services(declaration, file)
    rules.check_placeholders(declaration, file, settings_schema, build_schema)
    declaration.paths = [str(PurePosixPath(path)) for path in declaration.paths]

    all_layers = [
        SettingsLayer(declaration.settings, file, ("settings",)),
        *(layer if isinstance(layer, SettingsLayer) else SettingsLayer(layer, key=(name,)) for layer in layers),
        SettingsLayer(deployed_settings(environ).get(name, {}), APP_SETTINGS_VARIABLE, (name,)),
    ]
    cure = f"set it there, in the computer's file or in {APP_SETTINGS_VARIABLE}"
    settings = merged(settings_schema, all_layers, missing=cure if complete else None)
    built = merged(
        build_schema, [SettingsLayer(declaration.build_settings, file, ("build_settings",))], missing="add it"
    )
    skill = None
    if declaration.skill:
        description = f"How to use the app {declaration.label or name} on this computer."
        skill = Skill.from_file(folder / declaration.skill, default_description=description)
    return AppDefinition(name, folder, declaration, settings, built, skill, all_layers)


def _package_of(folder: Path) -> str:
    """The name of a package that stands for this folder alone."""
    name = f"deskspec_app_{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules.setdefault(name, importlib.util.module_from_spec(spec))
    return name


def check_readable(app: AppDefinition, user: User | None) -> None:
    """Refuse an app whose folder the session's user can't enter, as is common in root's checkout."""
    if user is None:
        return
    if closed := next(
        (place for place in (*reversed(app.folder.parents), app.folder) if _is_closed(place, user)), None
    ):
        raise UsageError(
            f"the session's user {user.name} can't read the app {app.folder}, since {closed} is closed to it; "
            f"run `deskspec app install --copy {shlex.quote(str(app.folder))}`, then name the app as {app.name}"
        )


def _is_closed(folder: Path, user: User) -> bool:
    status = folder.stat()
    if user.uid == 0:
        return False
    if status.st_uid == user.uid:
        return not status.st_mode & stat.S_IXUSR
    return not status.st_mode & (stat.S_IXGRP if status.st_gid in (user.gid, *user.groups) else stat.S_IXOTH)
