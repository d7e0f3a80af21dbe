from duelsampler.media import kind_of

__all__ = ["kind_of"]
