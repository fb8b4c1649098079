"""Results, laid out for people."""

from torchrec_gnn.reporting.summary import print_summary

__all__ = ["print_summary"]
