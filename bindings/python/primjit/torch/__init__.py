"""The back end of `torch.compile(model, backend="primjit")`, for inference on the CPU."""

from .graphs import backend
from .reports import Entry, Report, report

__all__ = ["Entry", "Report", "backend", "report"]
