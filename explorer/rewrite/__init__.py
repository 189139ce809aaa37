"""The machinery of passes: the rewriter that edits programs, and the remarks that it keeps."""

from explorer.rewrite.passes import Outcome, Pass, builtin_pass, graph_pass
from explorer.rewrite.remarks import Reason, Remark
from explorer.rewrite.rewriter import Rewriter

__all__ = ["Outcome", "Pass", "Reason", "Remark", "Rewriter", "builtin_pass", "graph_pass"]
