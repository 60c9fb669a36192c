"""The methods. A new one is a file here, a learner in `offline.learners`, and a line in each."""

from models.methods.base import BuiltIn, Method
from models.methods.cvpdl import Cvpdl
from models.methods.ffn import Ffn
from models.methods.lomo import Lomo
from models.methods.rskiss import Rskiss
from models.methods.vit import Vit
from models.metric import Metric

__all__ = ["METHODS", "Method", "make_method"]

METHODS: dict[str, type[BuiltIn]] = {
    method.name: method for method in (Lomo, Cvpdl, Ffn, Rskiss, Vit)
}


def make_method(name: str, metrics: list[Metric], *, own: bool = False) -> Method:
    """A built-in method, or a plain one for a user's `own` network, whatever that is called."""
    return Method(metrics) if own else METHODS[name](metrics)
