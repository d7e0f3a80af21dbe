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

_SQLITE, _JOURNAL = b"SQLite format 3", b'{"op_code"'


def without_password(address: str) -> str:
    return re.sub(r"(://[^:/@]*:).*@", r"\1***@", re.sub(r"(?i)(password=)[^&]*", r"\1***", address))


def _storage(address: str) -> optuna.storages.BaseStorage:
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
def opened(address: str, name: str | None) -> Iterator[DuelStudy]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    shown = without_password(address)
    try:
        try:
            storage = _storage(address)
        except ImportError as error:
            raise ImportError(f"{shown} needs its database's driver: {error}.") from error
        except RuntimeError as error:  # Optuna's, for a database of another version
            raise ValueError(f"{shown}: {error}") from error
        names = optuna.get_all_study_names(storage)
        if name not in names and (name is not None or len(names) != 1):
            problem = "needs --study NAME" if name is None else f"has no study {name!r}"
            raise ValueError(f"{shown} {problem}. Its studies are: {', '.join(map(repr, names[:20])) or 'none'}.")
        yield DuelStudy(optuna.load_study(study_name=name or names[0], storage=storage))
    except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        raise ValueError(f"{shown}: {getattr(error, 'orig', error)}") from error
