"""Judge a network against a reference."""

from ._reference import auprc, auroc, calibration, early_precision, labelled_edges

__all__ = ["auprc", "auroc", "calibration", "early_precision", "labelled_edges"]
