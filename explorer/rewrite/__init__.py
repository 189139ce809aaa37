"""The machinery of passes: the rewriter that edits programs, and the remarks that it keeps."""

from explorer.rewrite.passes import Outcome, Pass, builtin_pass, graph_pass
from explorer.rewrite.remarks import Reason, Remark, Why
from explorer.rewrite.rewriter import Rewriter

__all__ = ["Outcome", "Pass", "Reason", "Remark", "Rewriter", "Why", "builtin_pass", "graph_pass"]
