"""What `render` returned, as something that a browser shows or plays as it was meant. For the page and the report."""

from duelsampler.media.capturing import DRAWING, Media, capture, check_file, kind_in, kind_of, side_by_side
from duelsampler.media.scales import Misread

__all__ = ["DRAWING", "Media", "Misread", "capture", "check_file", "kind_in", "kind_of", "side_by_side"]
