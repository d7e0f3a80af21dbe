"""Other versions of the package, each in a folder of its own that can lead Python's path."""

from __future__ import annotations

import hashlib
import io
import re
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
_NUMERICS = ("engine.py", "space", "model", "members", "posterior", "acquisition", "results")


def _sources(where: str) -> dict[str, bytes]:
    if (package := Path(where) / "duelsampler").is_dir():
        files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(where).as_posix(): path.read_bytes() for path in files}
    archive = subprocess.run(["git", "-C", ROOT, "archive", where, "duelsampler"], stdout=subprocess.PIPE, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def _set_constant(sources: dict[str, bytes], name: str, value: str) -> None:
    line = re.compile(rf"(?m)^{re.escape(name)} = .*".encode())
    if len(files := [path for path, code in sources.items() if line.search(code)]) != 1:
        raise ValueError(f"One file must set the constant {name}, but {len(files)} do: {files}.")
    sources[files[0]] = line.sub(f"{name} = {value}".encode(), sources[files[0]])


def copy_of(variant: str, output: Path) -> Path:
    """A variant is a folder or a git revision, and then any constants to change: `HEAD+_APPEAL=0+_FLOOR=0.2`.

    The copy is named after the code that decides a result, so runs are kept until that changes.
    """
    where, *changes = variant.split("+")
    sources = _sources(where)
    for change in changes:
        _set_constant(sources, *change.split("=", 1))
    numerics = [sources[path] for path in sorted(sources) if path.split("/")[1] in _NUMERICS]
    folder = output / "variants" / hashlib.sha256(b"".join(numerics)).hexdigest()[:12]
    for path, content in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if not (folder / path).exists() or (folder / path).read_bytes() != content:
            (folder / path).write_bytes(content)
    return folder.absolute()
