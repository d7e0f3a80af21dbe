import json, os

_V = json.loads(os.environ.get("KNOBS", "{}"))


def K(name, default):
    return _V.get(name, default)
