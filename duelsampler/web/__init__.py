"""A blind test in the browser."""

from duelsampler.extras import needs_extra

with needs_extra("web", "duelsampler.web"):
    from duelsampler.web.server import serve

__all__ = ["serve"]
