"""PyTorch on anymetal: its `mps` device without a Mac, and functors as its operators."""

from anymetal.torch._custom import custom_op as custom_op
from anymetal.torch._install import install as install
from anymetal.torch._operators import implement as implement
from anymetal.torch._samples import check as check
from anymetal.torch._shaders import SanitizerWarning as SanitizerWarning
