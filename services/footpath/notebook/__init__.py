"""footpath in a notebook: frames in, and frames and charts out."""

from footpath.notebook.analysis import analyse
from footpath.notebook.results import Results

__all__ = ["Results", "analyse"]
