"""The rewrite rules, by family. For one operation, the rule that is declared first is tried first."""

# isort: off
from partita.plan.rules import transposes, products, summaries, cells, sparse

__all__ = ["cells", "products", "sparse", "summaries", "transposes"]
