"""The methods. A new one is a file here, a learner in `offline.learners`, and a line in each."""

from models.methods.base import Method
from models.methods.cvpdl import Cvpdl
from models.methods.ffn import Ffn
from models.methods.lomo import Lomo
from models.methods.rskiss import Rskiss

__all__ = ["METHODS", "Method"]

METHODS: dict[str, type[Method]] = {method.name: method for method in (Lomo, Cvpdl, Ffn, Rskiss)}
