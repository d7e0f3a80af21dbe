"""An Optuna study, from the address of its storage."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
import sqlalchemy
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from duelsampler.integrations.optuna import DuelStudy
from duelsampler.service.runs import NoSuchRun, Runs
from duelsampler.verbs import Duels

_SQLITE, _JOURNAL = b"SQLite format 3", b'{"op_code"'


def without_password(address: str) -> str:
    return re.sub(r"(://[^:/@]*:).*@", r"\1***@", re.sub(r"(?i)(password=)[^&]*", r"\1***", address))


def parsed(address: str) -> sqlalchemy.URL:
    with naming(address):
        return sqlalchemy.make_url(address)


def existing(address: str) -> optuna.storages.BaseStorage:
    if "://" not in address:
        with open(address, "rb") as file:
            start = file.read(len(_SQLITE))
        if start.startswith(_JOURNAL):
            # The usual lock is a symbolic link, which Windows lets few users make. Each waits for the other.
            return optuna.storages.JournalStorage(JournalFileBackend(address, JournalFileOpenLock(address)))
        if start != _SQLITE:
            raise ValueError(f"{address} is not an Optuna storage. Leave out --study for any other run.")
        address = sqlalchemy.URL.create("sqlite", database=address).render_as_string()
    url = sqlalchemy.make_url(address)
    # Optuna would make the file, and its tables.
    if url.get_backend_name() == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
        raise ValueError(f"{address}: there is no file {url.database!r}.")
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    if not sqlalchemy.inspect(engine).has_table("studies"):
        raise ValueError(f"{without_password(address)} holds no Optuna study.")
    return optuna.storages.RDBStorage(address)


@contextmanager
def naming(address: str) -> Iterator[None]:
    """A storage's errors become mistakes that name it, without its password."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    shown = without_password(address)
    try:
        yield
    except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        raise ValueError(f"{shown}: {getattr(error, 'orig', error)}") from error


@contextmanager
def connecting(address: str) -> Iterator[None]:
    try:
        with naming(address):
            yield
    except ImportError as error:
        raise ImportError(f"{without_password(address)} needs its database's driver: {error}.") from error
    except RuntimeError as error:  # Optuna's, for a database of another version
        raise ValueError(f"{without_password(address)}: {error}") from error


def _run_in(storage: optuna.storages.BaseStorage, name: str) -> Duels:
    try:
        return Runs(storage).open(name)
    except NoSuchRun:
        return DuelStudy(optuna.load_study(study_name=name, storage=storage))


@contextmanager
def opened(address: str, name: str | None) -> Iterator[Duels]:
    """A study, or one run of the service."""
    with connecting(address):
        storage = existing(address)
    with naming(address):
        names = optuna.get_all_study_names(storage)
        if name not in names and (name is not None or len(names) != 1):
            problem = "needs --study NAME" if name is None else f"has no study {name!r}"
            listed = ", ".join(map(repr, names[:20])) or "none"
            raise ValueError(f"{without_password(address)} {problem}. Its studies are: {listed}.")
        yield _run_in(storage, name or names[0])
