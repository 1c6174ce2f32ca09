"""NumPy's names beyond the array API standard. Import them from `anymetal`.

All of it is composed of the compiled functions, so it runs on the device of its operands.
"""

from anymetal._numpy import methods

methods.install()
