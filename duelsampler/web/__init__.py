"""A blind test in the browser."""

from duelsampler.extras import needs_extra

with needs_extra("web", "duelsampler.web"):
    from duelsampler.web.jupyter import notebook
    from duelsampler.web.server import serve

__all__ = ["notebook", "serve"]
