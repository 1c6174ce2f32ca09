"""Circle STARK commitments. stark.pyi types and documents them."""

from anymetal._core import stark as _stark

__all__ = [name for name in vars(_stark) if not name.startswith("_")]
globals().update({name: getattr(_stark, name) for name in __all__})
