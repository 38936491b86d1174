"""Sphinx settings. The build executes the tutorials, and needs no network."""

import os
from pathlib import Path

project = "scdyngfn"
author = copyright = "The scdyngfn developers"
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]
exclude_patterns = ["_build", "**/.ipynb_checkpoints"]
templates_path = ["_templates"]
default_role = "literal"
autodoc_typehints = "none"
napoleon_use_rtype = False
myst_heading_anchors = 3
copybutton_prompt_text = ">>> "
html_theme, html_title = "furo", project

nb_execution_mode, nb_execution_timeout, nb_execution_raise_on_error = "cache", 600, True
nb_merge_streams = True
nb_output_stderr = "remove"  # other libraries' warnings and progress bars
os.environ.pop("MPLBACKEND", None)

_data = Path(os.environ.get("SCDYNGFN_DATA", Path(__file__).parents[2] / "shared" / "data"))
if (_data / "pancreas_counts.h5ad").exists():
    os.environ.setdefault("PANCREAS", str(_data / "pancreas_counts.h5ad"))
    os.environ.setdefault("MOUSE_TFS", str(_data / "networks" / "tfs_mouse.txt"))
if "PANCREAS" not in os.environ:
    nb_execution_excludepatterns = ["*pancreas*"]
